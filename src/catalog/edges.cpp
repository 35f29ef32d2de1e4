#include "catalog/edges.h"

namespace opcliff::catalog {
namespace {

constexpr Rule count(std::string_view name, Aim aim, unsigned power) {
  const int64_t amount = two_to(power);
  return {name, aim, kSome, kEvery, amount, amount};
}

/// `room` is the most that the other axes multiply to.
constexpr Rule axis(std::string_view name, Aim aim, unsigned power, int64_t room) {
  const int64_t amount = two_to(power);
  return {name, aim, kSome, kEvery, amount, amount * room};
}

constexpr Rule giant(std::string_view name, Aim aim, unsigned power) {
  const int64_t amount = two_to(power);
  constexpr Dtypes kNarrow = kHalves | kSingle | only(Dtype::int16) | only(Dtype::int32);
  return {name, aim, {aim == Aim::many_rows ? 2 : 1, 5}, kNarrow, amount, amount};
}

constexpr Rule dtype(std::string_view name, Dtype which) {
  return {name, Aim::dtype, {}, only(which)};
}

constexpr Rule kRules[] = {
    {"ordinary"},
    {"size/empty_first", Aim::empty_first, kSome},
    {"size/empty_middle", Aim::empty_middle, {3, 6}},
    {"size/empty_last", Aim::empty_last, kMatrix},
    {"size/empty_operand", Aim::empty_operand},
    {"size/one", Aim::one, kSome},
    {"size/single", Aim::single, kSome},
    {"size/vector_tail", Aim::vector_tail, kSome},
    {"size/equal_axes", Aim::equal_axes, kMatrix},
    count("size/below_2^8", Aim::count_below, 8),
    count("size/above_2^8", Aim::count_above, 8),
    count("size/below_2^11", Aim::count_below, 11),
    count("size/above_2^11", Aim::count_above, 11),
    count("size/below_2^14", Aim::count_below, 14),
    count("size/above_2^14", Aim::count_above, 14),
    count("size/below_2^16", Aim::count_below, 16),
    count("size/above_2^16", Aim::count_above, 16),
    count("size/below_2^24", Aim::count_below, 24),
    count("size/above_2^24", Aim::count_above, 24),
    axis("size/axis_below_2^8", Aim::axis_below, 8, 16),
    axis("size/axis_above_2^8", Aim::axis_above, 8, 16),
    axis("size/axis_below_2^11", Aim::axis_below, 11, 12),
    axis("size/axis_above_2^11", Aim::axis_above, 11, 12),
    axis("size/axis_below_2^14", Aim::axis_below, 14, 6),
    axis("size/axis_above_2^14", Aim::axis_above, 14, 6),
    axis("size/axis_below_2^16", Aim::axis_below, 16, 4),
    axis("size/axis_above_2^16", Aim::axis_above, 16, 4),
    axis("size/axis_below_2^24", Aim::axis_below, 24, 2),
    axis("size/axis_above_2^24", Aim::axis_above, 24, 2),
    {"size/long_by_short", Aim::long_by_short, kMatrix, kEvery, two_to(16), two_to(17)},
    {"size/short_by_long", Aim::short_by_long, kMatrix, kEvery, two_to(16), two_to(17)},
    giant("size/above_2^31", Aim::many_rows, 31),
    giant("size/above_2^32", Aim::many_rows, 32),
    giant("size/axis_above_2^31", Aim::axis_above, 31),
    giant("size/axis_above_2^32", Aim::axis_above, 32),
    {"rank/0", Aim::rank, {0, 0}},
    {"rank/1", Aim::rank, {1, 1}},
    {"rank/2", Aim::rank, {2, 2}},
    {"rank/3", Aim::rank, {3, 3}},
    {"rank/4", Aim::rank, {4, 4}},
    {"rank/5", Aim::rank, {5, 5}},
    {"rank/6", Aim::rank, {6, 6}},
    {"layout/broadcast", Aim::broadcast, kSome},
    {"layout/channels_last", Aim::channels_last, {4, 5}},
    {"layout/transposed", Aim::transposed, kMatrix},
    {"layout/sliced", Aim::sliced, kSome},
    {"layout/expanded", Aim::expanded, kSome},
    {"values/nan", Aim::nan, {}, kFloats},
    {"values/infinity", Aim::infinity, {}, kFloats},
    {"values/signed_zero", Aim::signed_zero, {}, kFloats},
    {"values/denormal", Aim::denormal, {}, kFloats},
    {"values/huge", Aim::huge, {}, kFloats},
    {"values/spread", Aim::spread, {}, kFloats},
    {"values/integer_limits", Aim::integer_limits, {}, kInts},
    {"values/wide_integers", Aim::wide_integers, {}, kLong | only(Dtype::int32)},
    {"values/zero_divisor", Aim::zero_divisor, {}, kNumbers},
    {"values/ties", Aim::ties, {}, kNumbers},
    {"values/constant", Aim::constant, {}, kReal},
    {"values/negative", Aim::negative, {}, kFloats | kSigned},
    {"values/fractions", Aim::fractions, {}, kFloats},
    {"values/offset", Aim::offset, {}, kFull},
    dtype("dtype/bool", Dtype::boolean),
    dtype("dtype/uint8", Dtype::uint8),
    dtype("dtype/int8", Dtype::int8),
    dtype("dtype/int16", Dtype::int16),
    dtype("dtype/int32", Dtype::int32),
    dtype("dtype/int64", Dtype::int64),
    dtype("dtype/uint16", Dtype::uint16),
    dtype("dtype/uint32", Dtype::uint32),
    dtype("dtype/uint64", Dtype::uint64),
    dtype("dtype/float16", Dtype::float16),
    dtype("dtype/bfloat16", Dtype::bfloat16),
    dtype("dtype/float64", Dtype::float64),
    dtype("dtype/complex64", Dtype::complex64),
    dtype("dtype/complex128", Dtype::complex128),
    {"dtype/mixed", Aim::mixed, {}, kReal},
    {"dtype/argument", Aim::dtype_argument, {}, kReal},
    {"attributes/non_default", Aim::non_default},
    {"attributes/mode_2", Aim::mode, {}, kEvery, 1},
    {"attributes/mode_3", Aim::mode, {}, kEvery, 2},
    {"attributes/mode_4", Aim::mode, {}, kEvery, 3},
    {"attributes/mode_5", Aim::mode, {}, kEvery, 4},
    {"attributes/negative_axis", Aim::negative_axis},
    {"attributes/scalar_0", Aim::scalar, {}, kNumbers, 0},
    {"attributes/scalar_1", Aim::scalar, {}, kNumbers, 1},
    {"attributes/scalar_minus_1", Aim::scalar, {}, kFloats | kSigned, -1},
    {"weights/constant", Aim::constant_weights},
    {"weights/input", Aim::input_weights},
    {"structure/in_place", Aim::in_place},
    {"structure/same_operand", Aim::same_operand},
    {"structure/shared_step", Aim::shared_step},
};

bool mentions_any(const Entry& entry, std::string_view words) {
  return std::ranges::any_of(pieces(words), [&](auto word) { return entry.mentions(word); });
}

/// For the edges that any one stage of a chain can supply.
bool supplies(const Entry& entry, const Rule& rule) {
  const Domain second = entry.row->second;
  switch (rule.aim) {
    case Aim::broadcast: return mentions_any(entry, "y other mask addend");
    case Aim::zero_divisor: return second == Domain::divisor;
    case Aim::dtype_argument: return mentions_any(entry, "wider cast");
    case Aim::negative_axis: return mentions_any(entry, "dim dims dim_or_none dims_or_none order");
    case Aim::in_place: return entry.has(kInPlace);
    case Aim::same_operand: return second == Domain::any && mentions_any(entry, "y other");
    case Aim::non_default:
      return entry.row->call.find('|') != std::string_view::npos ||
             mentions_any(entry, "flag keepdim stride dilation reduction");
    case Aim::scalar:
      if (rule.amount == 0 && second == Domain::divisor) return false;
      if (rule.amount < 0 && second == Domain::shift) return false;
      return mentions_any(entry, "scalar number other fill");
    default:
      return mentions_any(
          entry, "y z other addend mask weight bias index indices source right target key");
  }
}

bool size_applies(const Rule& rule, Traits traits) {
  if ((traits & kSmall) != 0 && rule.elements > 4096) return false;
  if (rule.is_giant()) return (traits & kRows) != 0;
  switch (rule.aim) {
    case Aim::empty_first: return (traits & kNoEmpty) == 0;
    case Aim::empty_middle:
    case Aim::empty_last: return (traits & (kNoEmpty | kEmptyBatch)) == 0;
    case Aim::empty_operand: return (traits & kEmptyOperand) != 0;
    case Aim::single: return (traits & kNoSingle) == 0;
    default: return true;
  }
}

/// Where huge terms are added or multiplied on, what overflows is up to their order.
bool takes_huge_values(const Plan& plan) {
  constexpr std::string_view kOrdered =
      "sum moment scan norm product convolution attention sequence distance loss fourier pool "
      "resize fold embedding scatter_gather index ternary";
  return !plan.name.starts_with("chain:") && std::ranges::count(pieces(kOrdered), plan.family) == 0;
}

bool values_apply(const Rule& rule, Traits traits, Domain domain) {
  if ((traits & kFactory) != 0) return false;
  if (rule.aim == Aim::constant || rule.aim == Aim::ties) return true;
  if ((traits & kTame) != 0) return false;
  if (rule.aim == Aim::fractions || rule.aim == Aim::offset || rule.aim == Aim::spread) {
    return domain == Domain::any || domain == Domain::positive;
  }
  return true;
}

}  // namespace

std::span<const Rule> rules() { return kRules; }

bool applies(const Rule& rule, const Plan& plan) {
  if ((rule.dtypes & plan.dtypes) == 0 || (rule.ranks & plan.ranks).empty()) return false;
  const Entry& first = *plan.stages[0].entries[0];
  switch (rule.aim) {
    case Aim::ordinary:
    case Aim::dtype: return true;
    case Aim::rank: return plan.ranks.low != plan.ranks.high;
    case Aim::channels_last:
    case Aim::transposed:
    case Aim::sliced: return (plan.traits & (kContiguous | kFactory)) == 0;
    case Aim::expanded: return (plan.traits & (kContiguous | kFactory | kWrites)) == 0;
    case Aim::mixed: return (plan.traits & kPromotes) != 0;
    case Aim::shared_step: return plan.stages.size() > 1;
    case Aim::mode:
      return plan.stages.size() == 1 && !plan.name.starts_with("torch.nn.") &&
             std::ranges::any_of(pieces(first.row->call), [&](std::string_view word) {
               return word.find('\'') != std::string_view::npos &&
                      std::ssize(pieces(word, "|")) > rule.amount;
             });
    case Aim::zero_divisor: return plan.stages.size() == 1 && supplies(first, rule);
    default: break;
  }
  if (rule.axis() == "size") return size_applies(rule, plan.traits);
  if (rule.aim == Aim::huge && !takes_huge_values(plan)) return false;
  // Whether a weight of zero meets the infinity is up to the kernel.
  const bool weighs = plan.family == "resize" || plan.family == "fourier";
  if (rule.aim == Aim::infinity && (weighs || plan.family.find("conv") != std::string_view::npos))
    return false;
  if (rule.axis() == "values") return values_apply(rule, plan.traits, first.row->domain);
  return std::ranges::any_of(plan.stages, [&](const Plan::Stage& stage) {
    return std::ranges::any_of(stage.entries, [&](const Entry* e) { return supplies(*e, rule); });
  });
}

bool combines(const Rule& first, const Rule& second) {
  if (first.aim == Aim::ordinary || first.is_giant()) return false;
  if (second.aim == Aim::ordinary || second.aim == Aim::zero_divisor) return false;
  if (first.axis() == second.axis() || second.elements > kOrdinaryElements) return false;
  if ((first.dtypes & second.dtypes) == 0 || (first.ranks & second.ranks).empty()) return false;
  // A view's input has another shape than the one that a size edge asks for.
  const auto hides = [](const Rule& view, const Rule& size) {
    return (view.aim == Aim::sliced || view.aim == Aim::expanded) && size.axis() == "size";
  };
  if (hides(first, second) || hides(second, first)) return false;
  return first.axis() != "values" || !second.name.starts_with("size/empty");
}

bool are_partners(const Rule& first, const Rule& second) {
  const Aim aim = second.aim;
  // Rounding errors pile up only where terms share a sign.
  if (first.elements > kOrdinaryElements) return aim == Aim::fractions || aim == Aim::constant;
  if (first.aim == Aim::scalar) return aim == Aim::nan || aim == Aim::infinity;
  if (first.aim == Aim::dtype) return aim == Aim::vector_tail;
  if (first.name.starts_with("size/empty")) return aim == Aim::non_default;
  return first.aim == Aim::transposed && aim == Aim::ties;
}

}  // namespace opcliff::catalog
