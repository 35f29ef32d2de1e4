// Operators that treat each element by itself, casts, and operators that make a tensor.

#include "ops/operator.h"

namespace opcliff::ops {
namespace {

constexpr Siblings kLikeMul{"mul add sub div maximum minimum"};
constexpr Siblings kLikeRemainder{"remainder fmod floor_divide"};
constexpr Siblings kLikePow{"pow atan2 hypot logaddexp"};
constexpr Siblings kLikeEq{"eq ne lt le gt ge"};
constexpr Siblings kLikeRelu{"relu abs neg sign"};
constexpr Siblings kLikeFloor{"floor ceil round trunc"};
constexpr Siblings kLikeSigmoid{"sigmoid tanh erf erfc"};
constexpr Siblings kLikeGelu{"gelu silu mish hardswish log_sigmoid softplus"};
constexpr Siblings kLikeExp{"exp expm1 exp2 sinh cosh"};
constexpr Siblings kLikeSqrt{"sqrt rsqrt reciprocal square"};

constexpr std::tuple kAdds{Kind::rounded, kFewTerms};
constexpr std::tuple kMultiplies{Kind::rounded, kOneFunction, kProportional};
constexpr std::tuple kTrueDivision{kOneFunction, kProportional, Namesake{"div"}, Relative{"div"}};
constexpr std::tuple kClamps{Kind::selects, kKinks, Relative{"clamp"}, Cousin{"clamp"}};
constexpr std::tuple kLogical{Kind::selects, kTestsZero, Cousin{"any"}};
constexpr std::tuple kUnwritten{Kind::selects, kUninitialised};

// clang-format off
constexpr Operator kPointwiseRows[] = {
    // Arithmetic.
    {"add", kAdds, kLikeMul, kInPlaceSiblings},
    {"sub", kAdds, kLikeMul, kInPlaceSiblings, Namesake{"sub"}, Relative{"sub"}},
    {"subtract", kAdds, Namesake{"sub"}, Relative{"sub"}},
    {"rsub", kAdds, Relative{"sub"}},
    {"mul", kMultiplies, kLikeMul, kInPlaceSiblings},
    {"multiply", kMultiplies},
    {"div", kTrueDivision, kDivides, kLikeMul, kInPlaceSiblings},
    {"divide", kTrueDivision, kDivides},
    {"true_divide", kTrueDivision},
    {"div.Tensor_mode div.Scalar_mode div.out_mode div.Scalar_mode_out divide.Tensor_mode "
     "divide.Scalar_mode divide.out_mode",
     Kind::quotient, kOneFunction, kDivides, Nonfinite::rounded_division},
    {"floor_divide", Kind::quotient, Nonfinite::floor_division, kLikeRemainder, Relative{"div"}},
    {"remainder fmod", Kind::quotient, kKinks, kLikeRemainder},
    {"addcmul addcdiv lerp", kFewTerms},
    {"neg", Kind::moves, kLikeRelu},
    {"negative positive", Kind::moves},
    {"abs", Kind::selects, kKinks, kLikeRelu},
    {"sign", Kind::selects, Nonfinite::sign, kLikeRelu, Relative{"sign"}},
    {"sgn", Kind::selects, Nonfinite::sign, Relative{"sign"}},
    {"heaviside", Kind::selects, Nonfinite::sign},
    {"floor ceil round trunc", Kind::selects, kLikeFloor},
    {"round.decimals round.decimals_out", Kind::quotient},
    {"absolute copysign", Kind::selects, kKinks},
    {"fix frac nan_to_num signbit", Kind::selects},
    {"frexp", Kind::selects, Nonfinite::exponent},
    {"nextafter", Kind::selects, kNextFloat},

    // Functions.
    {"square", Kind::rounded, kProportional, kLikeSqrt},
    {"sqrt rsqrt reciprocal", kProportional, kLikeSqrt},
    {"pow atan2", kOneFunction, kLikePow},
    {"float_power arctan2", kOneFunction},
    {"hypot", kKinks, kLikePow},
    {"logaddexp", kLikePow, Cousin{"exp"}},
    {"logaddexp2", Cousin{"exp"}},
    {"exp exp2", kExponential, kLikeExp, Cousin{"exp"}},
    {"expm1 sinh cosh", kLikeExp, Cousin{"exp"}},
    {"log log2 log10 log1p", Siblings{"log log2 log10 log1p"}},
    {"sin cos tan asin acos atan", Siblings{"sin cos tan asin acos atan"}},
    {"i0 special_i0 special_i0e special_i1 special_i1e special_bessel_j0 special_bessel_j1 "
     "special_bessel_y0 special_bessel_y1 special_modified_bessel_i0 special_modified_bessel_i1 "
     "special_modified_bessel_k0 special_modified_bessel_k1 special_scaled_modified_bessel_k0 "
     "special_scaled_modified_bessel_k1 special_spherical_bessel_j0",
     Nonfinite::bessel},

    // Activations.
    {"sigmoid erfc", Kind::saturating, kLikeSigmoid},
    {"tanh erf", kLikeSigmoid},
    {"gelu silu mish softplus", Kind::saturating, kLikeGelu},
    {"hardswish", Kind::saturating, kKinks, kLikeGelu, Cousin{"clamp"}},
    {"log_sigmoid", kLikeGelu},
    {"celu hardsigmoid", Kind::saturating, kKinks, Cousin{"clamp"}},
    {"elu selu", Kind::saturating, kKinks},
    {"leaky_relu prelu _prelu_kernel rrelu rrelu_with_noise softshrink logit special_logit", kKinks},
    {"glu special_erfc special_expit special_ndtr", Kind::saturating},
    {"relu", Kind::selects, kKinks, kLikeRelu, Cousin{"clamp"}},
    {"relu6 hardtanh", Kind::selects, kKinks, Cousin{"clamp"}},
    {"hardshrink threshold", Kind::selects, kKinks},
    {"dropout native_dropout", Namesake{"dropout"}},

    // Bounds, comparisons and logic.
    {"clamp clip", kClamps, Namesake{"clamp"}},
    {"clamp_min clamp_max", kClamps},
    {"maximum minimum", Kind::selects, kKinks, Siblings{"mul add sub div maximum minimum fmax fmin"},
     Cousin{"clamp"}},
    {"fmax fmin", Kind::selects, kKinks, Siblings{"maximum minimum fmax fmin"}},
    {"eq ne", Kind::selects, kTestsEquality, kLikeEq},
    {"not_equal", Kind::selects, kTestsEquality},
    {"lt le gt ge", Kind::selects, kLikeEq},
    {"equal less less_equal greater greater_equal isneginf isposinf", Kind::selects},
    {"isnan isinf isfinite", Kind::selects, Siblings{"isnan isinf isfinite"}},
    {"logical_and logical_or logical_xor", kLogical, Siblings{"logical_and logical_or logical_xor"}},
    {"logical_not", kLogical},
    {"bitwise_and bitwise_or bitwise_xor", Siblings{"bitwise_and bitwise_or bitwise_xor"}},
    {"bitwise_left_shift bitwise_right_shift", Siblings{"bitwise_left_shift bitwise_right_shift"}},

    // Casts.
    {"to _to_copy", Kind::casts, Namesake{"to"}, Cousin{"any"}},
    {"type_as", Kind::casts, Namesake{"to"}},
    {"copy", Kind::casts, kCastsLast},
    {"prims::convert_element_type", Kind::casts},

    // New tensors.
    {"zeros ones", Kind::moves, Sizes{0}},
    {"new_zeros new_ones", Kind::moves, Sizes{1}},
    {"zero zeros_like ones_like eye", Kind::moves},
    {"full", Kind::selects, Sizes{0}},
    {"new_full", Kind::selects, Sizes{1}},
    {"fill full_like scalar_tensor", Kind::selects},
    {"empty", kUnwritten, Sizes{0}},
    {"new_empty", kUnwritten, Sizes{1}},
    {"empty_like empty_permuted empty_quantized empty_strided", kUnwritten},
    {"new_empty_strided", kUnwritten, kReadsStrides},
    {"arange", kCounts},

    // Random numbers.
    {"rand rand_like", Support::unit},
    {"uniform", Support::from_to},
    {"exponential log_normal geometric poisson binomial _standard_gamma", Support::not_negative},
    {"bernoulli.default", Support::coin},
    {"randperm", Support::permutation},
    {"multinomial", Support::category},
};
// clang-format on

}  // namespace

std::span<const Operator> pointwise_rows() { return kPointwiseRows; }

}  // namespace opcliff::ops
