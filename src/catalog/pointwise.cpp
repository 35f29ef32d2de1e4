// Operators that treat each element alone, casts, and those that make a tensor from nothing.
#include "catalog/draft.h"

namespace opcliff::catalog {
namespace {

/// Offers `y` under `word`, and returns the shape that it and `x` broadcast to.
Shape offer_partner(Draft& d, const Value& x, std::string_view word) {
  const Domain domain = d.entry().row->second;
  if (domain == Domain::any && d.wants(Aim::same_operand)) {
    d.reach(Aim::same_operand);
    d.let(word, x.ref);
    return x.shape;
  }
  if (const Value* earlier = domain == Domain::any ? d.earlier(x) : nullptr) {
    d.let(word, earlier->ref);
    return x.shape;
  }
  Shape result = x.shape;
  if (d.wants(Aim::broadcast) && !d.in_place() && !d.entry().has(kKeepsShape)) {
    for (int64_t& size : result) {
      if (size == 1) size = d.between(2, 5);
    }
    if (result != x.shape) d.reach(Aim::broadcast);
  }
  const bool paired = result != x.shape || d.wants(Aim::integer_limits);
  const Shape shape = paired ? result : d.broadcastable(result);
  d.offer({"y", d.partner_dtype(x.dtype), shape, Role::data, domain}, word);
  return result;
}

/// `other` is `y` or a Python number.
Shape pointwise(Draft& d, const Value& x) {
  Shape result = x.shape;
  if (d.mentions("other") && d.chance(d.wants(Aim::scalar) ? 0.8 : 0.25)) {
    d.let("other", d.number());
  } else if (d.mentions("other") || d.mentions("y")) {
    result = offer_partner(d, x, d.mentions("y") ? "y" : "other");
  }
  if (d.mentions("z")) {
    const Domain domain = d.entry().named("addcdiv") ? Domain::divisor : Domain::any;
    d.offer({"z", x.dtype, d.broadcastable(x.shape), Role::data, domain});
  }
  if (d.mentions("mask")) d.offer({"mask", Dtype::boolean, d.broadcastable(x.shape), Role::helper});
  d.offer({"value", x.dtype, {}});
  return result;
}

/// `low` and `high` are bounds in the right order.
Shape bounded(Draft& d, const Value& x) {
  const bool floats = is_float(x.dtype);
  const int64_t low = d.between(floats || lowest_integer(x.dtype) < 0 ? -2 : 0, 1);
  const int64_t high = low + d.pick({1, 2, 3, 6});
  const double scale = d.pick({1.0, 0.5});
  d.let("low", floats ? Arg(static_cast<double>(low) * scale) : Arg(low));
  d.let("high", floats ? Arg(static_cast<double>(high) * scale) : Arg(high));
  return x.shape;
}

Shape per_channel(Draft& d, const Value& x) {
  const int64_t count = x.rank() < 2 || d.plain(0.3) ? 1 : x.shape[1];
  require(count > 0);
  d.let("count", count);
  d.offer({"weight", x.dtype, {count}, Role::weight});
  return x.shape;
}

Shape factory(Draft& d, const Value& x) {
  const int64_t length = x.size(0);
  const int64_t step = d.pick({1, 2, 3, -1});
  const int64_t start = d.between(-3, 3);
  if (d.mentions("length") || d.mentions("end")) {
    // Every value of a range must fit its dtype.
    require(length <= (item_size(x.dtype) <= 2 ? 40 : two_to(25)));
  }
  d.let("length", length);
  d.let("columns", x.rank() == 2 ? x.shape[1] : 1);
  d.let("start", start);
  d.let("end", start + length * step);
  d.let("step", step);
  Shape strides(x.rank());
  for (size_t axis = 0; axis < x.rank(); ++axis) strides[axis] = numel(part(x.shape, 0, axis));
  d.let("strides", strides);
  return x.shape;
}

constexpr Traits kMath = kToFloat | kInPlace;
constexpr Traits kMixes = kPromotes | kInPlace;

constexpr Row kUnary[] = {
    {"abs", "x", kArithmetic},
    {"neg", "x", kArithmetic, kInPlace},
    {"sign", "x", kReal, kInPlace},
    {"sgn", "x", kAll, kInPlace},
    {"square", "x", kArithmetic, kInPlace},
    {"ceil floor round trunc", "x", kNumbers, kInPlace},
    {"round.decimals", "x decimals=0|1|2|-1", kFloats, kInPlace},
    {"frac", "x", kFloats, kInPlace},
    {"sin cos atan asinh sinh cosh exp exp2 expm1 sinc", "x", kAll, kMath},
    {"erf erfc deg2rad rad2deg i0", "x", kReal, kMath},
    {"tan asin acos atanh", "x", kAll, kMath, {}, Domain::unit},
    {"erfinv", "x", kReal, kMath, {}, Domain::unit},
    {"acosh", "x", kAll, kMath, {}, Domain::above_one},
    {"log log2 log10 log1p sqrt rsqrt", "x", kAll, kMath, {}, Domain::positive},
    {"lgamma digamma", "x", kReal, kMath, {}, Domain::positive},
    {"reciprocal", "x", kAll, kMath, {}, Domain::divisor},
    {"logit", "x none|0.1|0.000001", kFloats, kInPlace, {}, Domain::probability},
    {"special_entr", "x", kReal, kToFloat, {}, Domain::positive},
    {"special_ndtr special_i0e special_i1", "x", kFloats},
    {"special_erfcx special_log_ndtr", "x", kFull},
    {"isnan isinf isfinite logical_not", "x", kAll, kToBool},
    {"isposinf isneginf signbit", "x", kReal, kToBool},
    {"bitwise_not", "x", kInts | kBool, kInPlace},
    {"nan_to_num", "x none|1.5 none|100.0 none|-100.0", kReal, kInPlace},
    {"frexp.Tensor", "x", kFloats, kSeveral},
    {"angle conj_physical", "x", kInexact},
    {"real imag view_as_real", "x", kComplex},
};

constexpr Row kActivations[] = {
    {"relu", "x", kNumbers, kInPlace},
    {"sigmoid tanh", "x", kAll, kMath},
    {"relu6 silu mish selu hardsigmoid hardswish", "x", kFloats, kInPlace},
    {"log_sigmoid", "x"},
    {"gelu", "x approximate=_|'tanh", kFloats, kInPlace},
    {"leaky_relu", "x _|0.2|scalar", kFloats, kInPlace},
    {"elu", "x _|0.5|2|scalar _|1.5 _|0.5|2", kFloats, kInPlace},
    {"celu", "x _|0.5|2", kFloats, kInPlace},
    {"softplus", "x _|0.5|2 _|1|5"},
    {"hardshrink softshrink", "x _|0|0.25|1"},
    {"threshold", "x scalar scalar", kNumbers, kInPlace},
    {"rrelu", "x _|0.1 _|0.5"},
    {"dropout", "x 0.5|0.0|1.0 false"},
    {"native_dropout", "x 0.5|0.0|0.1 false|true", kFloats, kSeveral},
    {"nn.ReLU nn.ReLU6 nn.SiLU nn.Mish nn.SELU nn.Hardswish nn.Hardsigmoid", "_|true / x", kFloats,
     kWrites},
    {"nn.Sigmoid nn.Tanh nn.LogSigmoid nn.Softsign nn.Tanhshrink nn.Identity", "/ x"},
    {"nn.GELU", "_|'tanh / x"},
    {"nn.LeakyReLU nn.ELU nn.CELU nn.Hardshrink nn.Softshrink nn.Dropout", "_|0.2|1.0 / x"},
    {"nn.Softplus", "_|0.5|2.0 _|1.0 / x"},
    {"nn.Threshold", "scalar scalar / x"},
};

constexpr Row kBounded[] = {
    {"clamp", "x low|scalar high|none", kNumbers, kInPlace},
    {"clip", "x none|low high", kNumbers, kInPlace},
    {"clamp_min clamp_max", "x scalar", kNumbers, kInPlace},
    {"hardtanh", "x low high", kNumbers, kInPlace},
    {"nn.Hardtanh", "low high / x"},
};

constexpr Row kPerChannel[] = {
    {"prelu", "x weight"},
    {"nn.PReLU", "count _|0.1|-0.5 / x", kSingle},
};

constexpr Row kBinary[] = {
    {"add.Tensor", "x other alpha=_|_|scalar", kAll, kMixes},
    {"sub.Tensor", "x other alpha=_|_|scalar", kArithmetic, kMixes},
    {"mul.Tensor", "x other", kAll, kMixes},
    {"add.Scalar sub.Scalar", "x number _|scalar", kArithmetic, kMixes},
    {"rsub.Scalar", "x number _|scalar", kArithmetic, kPromotes},
    {"rsub.Tensor", "x y alpha=_|scalar", kArithmetic, kPromotes},
    {"mul.Scalar", "x number", kAll, kMixes},
    {"maximum minimum fmax fmin", "x y", kReal, kPromotes},
    {"atan2", "x y", kReal, kMath | kPromotes},
    {"atan2.out", "buffer: empty_like x; x y out=buffer", kFloats, kKeepsShape},
    {"copysign.Tensor", "x y", kReal, kMath | kPromotes},
    {"hypot", "x y", kFloats, kMixes},
    {"logaddexp logaddexp2 nextafter", "x y"},
    {"heaviside", "x y", kReal},
    {"xlogy.Tensor special_xlog1py", "x y", kReal, kToFloat, {}, Domain::any, Domain::positive},
    {"pow.Tensor_Tensor", "x y", kArithmetic, kMixes, {}, Domain::positive, Domain::exponent},
    {"pow.Tensor_Scalar", "x number", kArithmetic, kMixes, {}, Domain::positive, Domain::exponent},
    {"pow.Scalar", "2|0.5|1|10|2.5 x", kNumbers, 0, {}, Domain::exponent},
    {"float_power.Tensor_Tensor", "x y", kNumbers, 0, {}, Domain::positive, Domain::exponent},
    {"ldexp.Tensor", "x y", kFloats, 0, {}, Domain::any, Domain::exponent},
    {"gcd lcm", "x y", kInts, kTame},
    {"complex", "x y", kFull},
    {"polar", "x y", kFull, kTame, {}, Domain::positive},
};

constexpr Row kDivision[] = {
    {"div.Tensor", "x other", kAll, kMath | kPromotes, {}, Domain::any, Domain::divisor},
    {"div.Scalar", "x number", kAll, kMath | kPromotes, {}, Domain::any, Domain::divisor},
    {"div.Tensor_mode",
     "x other rounding_mode='floor|'trunc",
     kNumbers,
     kMixes | kNoMinimum,
     {},
     Domain::any,
     Domain::divisor},
    {"div.Scalar_mode",
     "x number rounding_mode='floor|'trunc|none",
     kNumbers,
     kPromotes | kNoMinimum,
     {},
     Domain::any,
     Domain::divisor},
    {"floor_divide remainder.Tensor", "x y", kNumbers, kMixes, {}, Domain::any, Domain::divisor},
    {"remainder.Scalar", "x number", kNumbers, kMixes, {}, Domain::any, Domain::divisor},
    {"fmod.Tensor", "x y", kNumbers, kMixes, {}, Domain::any, Domain::divisor},
    {"fmod.Scalar", "x number", kNumbers, kMixes, {}, Domain::any, Domain::divisor},
};

constexpr Row kComparisons[] = {
    {"eq.Tensor ne.Tensor", "x y", kAll, kToBool | kPromotes},
    {"lt.Tensor le.Tensor gt.Tensor ge.Tensor", "x y", kReal, kToBool | kPromotes},
    {"eq.Scalar ne.Scalar", "x number", kAll, kToBool | kPromotes},
    {"lt.Scalar le.Scalar gt.Scalar ge.Scalar", "x number", kReal, kToBool | kPromotes},
    {"isclose", "x y _|0.1 _|0.5 flag", kReal, kToBool},
};

constexpr Row kBits[] = {
    {"logical_and logical_or logical_xor", "x y", kAll, kToBool | kPromotes},
    {"bitwise_and.Tensor bitwise_or.Tensor bitwise_xor.Tensor", "x y", kInts | kBool, kMixes},
    {"bitwise_and.Scalar bitwise_or.Scalar bitwise_xor.Scalar", "x number", kInts | kBool,
     kInPlace},
    {"bitwise_left_shift.Tensor bitwise_right_shift.Tensor",
     "x y",
     kInts,
     kInPlace,
     {},
     Domain::any,
     Domain::shift},
    {"bitwise_left_shift.Tensor_Scalar bitwise_right_shift.Tensor_Scalar",
     "x number",
     kInts,
     kInPlace,
     {},
     Domain::any,
     Domain::shift},
};

constexpr Row kTernary[] = {
    {"where.self", "mask x y", kAll, kPromotes},
    {"where.ScalarOther", "mask x fill", kReal},
    {"where.ScalarSelf", "mask fill x", kReal},
    {"masked_fill.Scalar", "x mask fill", kAll, kInPlace},
    {"masked_fill.Tensor", "x mask value", kAll, kInPlace},
    {"clamp.Tensor", "x y z|none", kNumbers, kMixes},
    {"addcmul", "x y z value=_|scalar", kArithmetic, kInPlace},
    {"addcdiv", "x y z value=_|scalar", kInexact, kInPlace},
    {"lerp.Tensor", "x y z", kInexact, kInPlace},
    {"lerp.Scalar", "x y scalar", kInexact, kInPlace},
};

constexpr Row kCopies[] = {
    {"_to_copy", "x dtype=cast", kAll},
    {"to.dtype", "x cast", kAll},
    {"clone", "x memory_format=_|contiguous_format|preserve_format", kEvery},
    {"alias detach contiguous", "x", kEvery, kView},
    {"copy", "x y", kAll, kInPlace | kKeepsShape | kWrites},
    {"fill.Scalar", "x fill", kAll, kInPlace},
    {"fill.Tensor", "x value", kAll, kInPlace},
    {"zero", "x", kAll, kInPlace},
    {"full_like", "x 0|1|3 dtype=_|cast", kAll},
    {"zeros_like ones_like", "x dtype=_|cast", kAll},
    {"new_zeros new_ones", "x shape dtype=_|cast", kAll},
    {"new_full", "x shape fill", kAll},
};

constexpr Row kFactories[] = {
    {"zeros ones", "shape dtype=type", kEvery},
    {"full", "shape fill dtype=type", kAll},
    {"scalar_tensor", "fill dtype=type", kAll, 0, {0, 0}},
    // What a new tensor holds is undefined until it is filled.
    {"empty.memory_format", "shape dtype=type; filled: fill.Scalar out scalar", kAll},
    {"empty_strided", "shape strides dtype=type; filled: fill.Scalar out scalar", kAll},
    {"arange", "length dtype=type", kNumbers, 0, {1, 1}},
    {"arange.start_step", "start end step dtype=type", kSigned | kFloats, 0, {1, 1}},
    {"linspace", "start end length dtype=type", kFloats, 0, {1, 1}},
    {"logspace", "0|-1 2|0.5 length 10.0|2.0 dtype=type", kFloats, 0, {1, 1}},
    {"hann_window.periodic hamming_window.periodic", "length flag dtype=type", kFull, 0, {1, 1}},
    {"eye.m", "length columns dtype=type", kAll, 0, {2, 2}},
    {"tril_indices triu_indices", "length columns 0|1|-1", kLong, kSmall, {2, 2}},
    {"rand randn", "shape dtype=type", kFloats},
    {"randperm", "length dtype=type", kLong | only(Dtype::int32), 0, {1, 1}},
};

constexpr Family kPointwiseFamilies[] = {
    {"unary", pointwise, kUnary, kRows},
    {"activation", pointwise, kActivations, kRows},
    {"clamp", bounded, kBounded, kRows},
    {"activation", per_channel, kPerChannel, kRows},
    {"binary", pointwise, kBinary, kRows},
    {"division", pointwise, kDivision, kRows},
    {"comparison", pointwise, kComparisons, kRows},
    {"bits", pointwise, kBits, kRows},
    {"ternary", pointwise, kTernary, kRows},
    {"copy", pointwise, kCopies, kRows},
    {"factory", factory, kFactories, kFactory},
};

}  // namespace

std::span<const Family> pointwise_families() { return kPointwiseFamilies; }

}  // namespace opcliff::catalog
