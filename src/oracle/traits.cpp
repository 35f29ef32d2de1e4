#include "oracle/traits.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <span>

#include "support/text.h"

namespace opcliff {
namespace {

/// Operator names, with `*` as a wildcard.
class Names {
 public:
  explicit Names(std::string_view words) {
    for (std::string& word : split(words, ' ')) {
      if (contains(word, "*")) {
        patterns_.push_back(std::move(word));
      } else {
        plain_.insert(std::move(word));
      }
    }
  }

  /// The in-place and `_copy` forms of a name count as that name.
  bool has(const Call& call) const {
    std::string_view base = base_name(call.op);
    if (base.ends_with('_') && !base.ends_with("__")) base.remove_suffix(1);
    return has(base) || (base.ends_with("_copy") && has(base.substr(0, base.size() - 5)));
  }

 private:
  bool has(std::string_view base) const {
    return plain_.contains(base) ||
           std::ranges::any_of(patterns_, [&](const auto& glob) { return glob_match(glob, base); });
  }

  std::set<std::string, std::less<>> plain_;
  std::vector<std::string> patterns_;
};

const Names kMoves(
    "alias as_strided atleast_* block_diag broadcast_* cat channel_shuffle chunk clone "
    "column_stack concat concatenate conj _conj conj_physical constant_pad_nd contiguous detach "
    "diag diag_embed diagflat diagonal diagonal_scatter dsplit dstack embedding expand expand_as "
    "flatten flip fliplr flipud gather hsplit hstack im2col imag index index_copy index_fill "
    "index_select lift_fresh masked_fill masked_scatter masked_select meshgrid moveaxis movedim "
    "mT narrow numpy_T pad permute pixel_shuffle pixel_unshuffle ravel real reflection_pad* "
    "repeat repeat_interleave replication_pad* reshape reshape_as resolve_conj resolve_neg roll "
    "rot90 select select_scatter slice slice_scatter split split_with_sizes squeeze stack "
    "swapaxes swapdims t take take_along_dim tensor_split tile transpose tril triu unbind "
    "unflatten unfold _unsafe_index _unsafe_view unsqueeze upsample_nearest* "
    "_upsample_nearest_exact* view view_as view_as_complex view_as_real vsplit vstack where "
    "zero zeros zeros_like new_zeros ones ones_like new_ones eye neg negative positive "
    "fft_fftshift fft_ifftshift complex");
const Names kSelects(
    "abs absolute adaptive_max_pool* all amax amin aminmax any argmax argmin argsort argwhere "
    "bucketize ceil clamp clamp_max clamp_min clip copysign count_nonzero cummax cummin empty* "
    "eq equal fill fix floor fmax fmin frac frexp full full_like ge greater* gt hardshrink "
    "hardtanh heaviside isfinite isin isinf isnan isneginf isposinf item kthvalue le less* "
    "_local_scalar_dense logical_* lt max max_pool* max_unpool* maximum median min minimum mode "
    "msort nan_to_num nanmedian ne new_empty* new_full nextafter nonzero nonzero_* not_equal relu "
    "relu6 scalar_tensor searchsorted sgn sign signbit sort threshold topk trunc *unique*");
const Names kCasts("_to_copy to type_as copy prims::convert_element_type");
const Names kRounded("add sub subtract rsub mul multiply square");
const Names kProportional("mul multiply square div divide true_divide reciprocal sqrt rsqrt");
const Names kExponentials("exp exp2 softmax _softmax _safe_softmax");
const Names kQuotients("floor_divide remainder fmod");
const Names kSaturating(
    "sigmoid special_expit silu gelu mish softplus elu selu celu erfc special_erfc special_ndtr "
    "hardsigmoid hardswish glu tanhshrink");
const Names kWrites("scatter index_put _index_put_impl index_copy put max_unpool*");
const Names kTies(
    "topk sort argsort kthvalue median nanmedian mode cummax cummin max_pool*_with_indices "
    "adaptive_max_pool*");
const Names kBases("svd *linalg_svd *linalg_eigh linalg_eig linalg_eigvals qr linalg_qr geqrf");
const Names kInterpolates("*upsample_*linear* *upsample_bicubic* grid_sampler*");
/// For a NaN or an infinity, eager PyTorch departs from these operators' documented formulas, or
/// the formulas have no case for it.
const Names kOpenAtNonfinite(
    "sign sgn heaviside *scaled_dot_product* addmm addmv addbmm baddbmm addr floor_divide "
    "frexp i0 special_i0 special_i0e special_i1* special_*bessel* *cdist* *pdist* softmax _softmax "
    "log_softmax _log_softmax");
const Names kEqualities("eq ne not_equal");
const Names kTruths("logical_* any all count_nonzero");
const Names kFirstIndex("argmax argmin max min");
const Names kDiagonals("triu tril fill_diagonal diagonal_scatter");
const Names kDrawsFromUnit("rand rand_like");
const Names kDrawsNoNegative("exponential log_normal geometric poisson binomial _standard_gamma");
const Names kUninitialised("empty* new_empty*");
const Names kDataDependent("nonzero nonzero_numpy argwhere masked_select *unique* bincount item");

const Names kCentres(
    "*layer_norm *batch_norm* *group_norm instance_norm var var_mean std std_mean");
const Names kSavesStatistics(
    "native_layer_norm native_group_norm *native_batch_norm* _batch_norm_*");

const Names kProducts("mm bmm mv dot vdot matmul addmm addmv addbmm baddbmm linear inner");
const Names kLinear(
    "sum nansum cumsum trace col2im outer scatter_add index_add conv1d conv2d conv3d convolution "
    "conv_transpose* einsum tensordot");
const Names kAccumulates(
    "*sum* *mean* *prod* *norm* *softmax* *pool* *var* std* *loss* *attention* *conv* fft_* "
    "_fft_* stft istft linalg_* _linalg_* *dist* einsum tensordot trace col2im bilinear "
    "_trilinear cosine_similarity scatter_* index_add index_reduce *embedding_bag* *_aa lstm* "
    "gru* rnn_* mkldnn_rnn* cov corrcoef trapezoid *cross_entropy* kl_div");

const Names kPlainSums("*sum* *mean* *pool* trace col2im scatter_* index_* *embedding_bag* *_aa");
const Names kProductSums("*conv* einsum tensordot fft_* _fft_* stft istft bilinear _trilinear");
const Names kShortSums("add sub subtract rsub addcmul addcdiv addr lerp linalg_cross cross diff");
const Names kFunctions("mul multiply div divide true_divide pow float_power atan2 arctan2");

bool any_is(const std::vector<TensorType>& types, bool (*test)(Dtype)) {
  return std::ranges::any_of(types, [&](const TensorType& type) { return test(type.dtype); });
}

bool has_overload(const Call& call, std::string_view part) {
  const size_t dot = call.op.find('.');
  return dot != std::string::npos && contains(call.op.substr(dot), part);
}

/// Whether every float operand fits the result's dtype without rounding.
bool loses_no_bits(const Call& call) {
  return std::ranges::all_of(call.operands, [&](const TensorType& operand) {
    const Dtype to = call.results.at(0).dtype;
    return operand.dtype == to || (is_inexact(operand.dtype) && significand_bits(to) >= 24 &&
                                   coarser(operand.dtype, to) == operand.dtype);
  });
}

/// Whether it divides by a power of two, which is exact even by way of the reciprocal.
bool halves(const Call& call) {
  int exponent = 0;
  return base_name(call.op).starts_with("div") && call.number &&
         std::fabs(std::frexp(*call.number, &exponent)) == 0.5;
}

/// Whether it counts in steps that have few bits, so that every method gives the same values.
bool counts_exactly(const Call& call) {
  return base_name(call.op) == "arange" &&
         std::ranges::all_of(call.reals, [](double real) { return std::fmod(real, 0x1p-4) == 0; });
}

Terms kind_of_terms(const Call& call) {
  const std::string_view base = base_name(call.op);
  if (contains(base, "log") || contains(base, "cross_entropy")) return Terms::logarithms;
  if (contains(base, "softmax") || contains(base, "attention")) return Terms::exponentials;
  if (kCentres.has(call)) return Terms::deviations;
  if (kProducts.has(call) || kProductSums.has(call)) return Terms::products;
  return kPlainSums.has(call) || contains(base, "nll_loss") ? Terms::values : Terms::squares;
}

/// How many elements a norm takes its statistics over; 0 if that is not known.
int64_t norm_length(const Call& call) {
  const std::string_view base = base_name(call.op);
  const Shape& input = call.operands[0].shape;
  if (input.empty() || numel(input) == 0) return 0;
  if (contains(base, "layer_norm") || contains(base, "rms_norm")) return numel(call.integers);
  if (input.size() < 2) return 0;
  if (contains(base, "batch_norm")) return numel(input) / input[1];
  if (base == "instance_norm") return numel(input) / input[0] / input[1];
  if (!contains(base, "group_norm") || call.integers.empty()) return 0;
  return numel(input) / input[0] / std::max<int64_t>(call.integers.back(), 1);
}

}  // namespace

Rounding rounding_of(const Call& call) {
  if (!any_is(call.operands, is_inexact) && !any_is(call.results, is_inexact))
    return Rounding::exact;
  if (call.random || kMoves.has(call)) return Rounding::exact;
  if (kCasts.has(call)) {
    const bool exact = !any_is(call.results, is_inexact) || loses_no_bits(call);
    return exact ? Rounding::exact : Rounding::rounded;
  }
  if (any_is(call.operands, is_complex)) return Rounding::smooth;
  if (kQuotients.has(call) || has_overload(call, "_mode") || has_overload(call, "decimals")) {
    return Rounding::quotient;
  }
  if (kSelects.has(call) || base_name(call.op) == "round" || base_name(call.op) == "round_") {
    return Rounding::exact;
  }
  if (kRounded.has(call) || counts_exactly(call)) return Rounding::rounded;
  return kSaturating.has(call) ? Rounding::saturating : Rounding::smooth;
}

Freedom freedom_of(const Call& call) {
  if (call.random) return Freedom::random;
  if (kUninitialised.has(call)) return Freedom::uninitialised;
  if (kTies.has(call) || gives_first_index(call)) return Freedom::ties;
  if (kWrites.has(call) && !has_overload(call, "reduce") && !has_overload(call, "value")) {
    return Freedom::overwrites;
  }
  if (kCasts.has(call) && any_is(call.operands, is_float) && any_is(call.results, is_integer)) {
    return Freedom::cast;
  }
  const bool to_bool =
      kCasts.has(call) && any_is(call.results, [](Dtype d) { return d == Dtype::boolean; });
  if ((kEqualities.has(call) || kTruths.has(call) || to_bool) && any_is(call.operands, is_float)) {
    return Freedom::equality;
  }
  if (kInterpolates.has(call) || kOpenAtNonfinite.has(call) || has_overload(call, "_mode"))
    return Freedom::method;
  return kBases.has(call) ? Freedom::basis : Freedom::none;
}

Support support_of(const Call& call) {
  if (kDrawsFromUnit.has(call)) return Support::unit;
  if (kDrawsNoNegative.has(call)) return Support::not_negative;
  if (call.op == "aten::bernoulli.default") return Support::coin;
  const std::string_view base = base_name(call.op);
  if (base == "uniform" || base == "uniform_") return Support::from_to;
  if (base == "randperm") return Support::permutation;
  return base == "multinomial" ? Support::category : Support::any;
}

int64_t terms_of(const Call& call) {
  if (call.operands.empty() || call.results.empty()) return 1;
  if (!kProducts.has(call) && !kAccumulates.has(call)) return 1;
  const std::string_view base = base_name(call.op);
  const int64_t outputs = std::max<int64_t>(numel(call.results[0].shape), 1);
  if (kProducts.has(call)) {
    const bool biased = contains(base, "add") && call.operands.size() > 1;
    const Shape& left = call.operands[biased ? 1 : 0].shape;
    return left.empty() ? 1 : std::max<int64_t>(left.back(), 1);
  }
  if (contains(base, "conv") && call.operands.size() > 1 && call.operands[1].shape.size() > 2) {
    const Shape& weight = call.operands[1].shape;
    return numel(weight) / std::max<int64_t>(std::min(weight[0], weight[1]), 1) + 1;
  }
  const Shape& input = call.operands[0].shape;
  if (const int64_t length = norm_length(call); length > 0) return length;
  // A sum over the classes, and then one over the batch.
  if (base == "cross_entropy_loss" && input.size() > 1 && input[1] > 0) {
    return std::max(input[1], numel(input) / input[1] / outputs);
  }
  if (contains(base, "attention") && call.operands.size() > 1 && input.size() > 1) {
    const Shape& keys = call.operands[1].shape;
    return std::max<int64_t>({keys.size() > 1 ? keys[keys.size() - 2] : 1, input.back(), 1});
  }
  // Windows may overlap.
  if (contains(base, "avg_pool") && !contains(base, "adaptive") && !call.integers.empty()) {
    const auto axes = std::min<size_t>(static_cast<size_t>(base[base.find("pool") + 4] - '0'),
                                       call.integers.size());
    const Shape window(call.integers.begin(), call.integers.begin() + static_cast<ptrdiff_t>(axes));
    return std::max<int64_t>({numel(window), numel(input) / outputs, 1});
  }
  if (numel(input) > outputs) return (numel(input) + outputs - 1) / outputs;
  // A scan, a softmax or a norm: as many results as inputs, each from a row or more.
  if (input.empty()) return 1;
  const int64_t longest = std::max<int64_t>(*std::ranges::max_element(input), 1);
  return contains(base, "norm") ? std::max(longest, outputs / std::max<int64_t>(input[0], 1))
                                : longest;
}

Arithmetic arithmetic_of(const Call& call) {
  Arithmetic arithmetic{rounding_of(call)};
  if (arithmetic.rounding == Rounding::exact) return arithmetic;
  if (arithmetic.rounding == Rounding::smooth && halves(call))
    arithmetic.rounding = Rounding::rounded;
  const std::string_view base = base_name(call.op);
  const bool sums = kProducts.has(call) || kAccumulates.has(call);
  const auto floats =
      std::ranges::count_if(call.operands, [](const auto& each) { return is_inexact(each.dtype); });
  if (sums) {
    arithmetic.length = terms_of(call);
    arithmetic.terms = kind_of_terms(call);
    arithmetic.root = contains(base, "norm") || contains(base, "std") || contains(base, "dist");
    arithmetic.undivided = kProducts.has(call) || kLinear.has(call);
  }
  const bool linear = arithmetic.terms == Terms::values || arithmetic.terms == Terms::products;
  const bool function = kCasts.has(call) || kFunctions.has(call) || (call.pointwise && floats <= 1);
  if ((sums && linear) || kShortSums.has(call) || kInterpolates.has(call)) {
    arithmetic.inner = Inner::terms;
  } else if (sums || !function || any_is(call.operands, is_complex)) {
    arithmetic.inner = Inner::steps;
  }
  return arithmetic;
}

bool keeps_integers_exact(const Call& call) {
  return !call.random &&
         (kMoves.has(call) || kRounded.has(call) || kProducts.has(call) || kLinear.has(call));
}

bool is_cast(const Call& call) { return kCasts.has(call); }

bool errs_in_proportion(const Call& call) {
  return (kProportional.has(call) || kCasts.has(call)) && !has_overload(call, "_mode") &&
         !any_is(call.operands, is_complex) && !any_is(call.results, is_complex);
}

bool is_exponential(const Call& call) {
  return kExponentials.has(call) && !any_is(call.operands, is_complex);
}

bool depends_on_representation(const Call& call) {
  const std::string_view base = base_name(call.op);
  return base.starts_with("nextafter") ||
         (base.starts_with("view") && !base.starts_with("view_as") && !call.operands.empty() &&
          !call.results.empty() && call.operands[0].dtype != call.results[0].dtype);
}

bool interpolates(const Call& call) { return kInterpolates.has(call); }

bool centres(const Call& call) { return kCentres.has(call); }

bool saves_statistics(const Call& call) { return kSavesStatistics.has(call); }

bool has_data_dependent_shape(const Call& call) {
  const std::string_view base = base_name(call.op);
  if (base == "index") return any_is(call.operands, [](Dtype d) { return d == Dtype::boolean; });
  if (base == "where") return call.operands.size() == 1 && !has_overload(call, "Scalar");
  if (base == "repeat_interleave") return !has_overload(call, "self_int");
  return call.data_dependent || kDataDependent.has(call);
}

bool compares_for_equality(const Call& call) { return kEqualities.has(call); }

bool gives_first_index(const Call& call) {
  return kFirstIndex.has(call) &&
         (base_name(call.op).starts_with("arg") || call.results.size() > 1);
}

bool counts_rows(const Call& call) {
  if (call.operands.empty()) return false;
  const auto rank = std::ssize(call.operands[0].shape);
  if (base_name(call.op) != "roll") return kDiagonals.has(call) && rank <= 2;
  // As many axes as shifts; or one shift, of the flattened tensor.
  const auto axes = std::span(call.integers).subspan(call.integers.size() / 2);
  return call.integers.size() % 2 == 1 ||
         std::ranges::any_of(axes, [&](int64_t axis) { return axis == 0 || axis == -rank; });
}

}  // namespace opcliff
