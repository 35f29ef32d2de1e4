#include "oracle/traits.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "ops/operator.h"

namespace opcliff {
namespace {

const ops::Operator& row_for(const Call& call) { return ops::row_of(call.op); }

bool any_is(const std::vector<TensorType>& types, bool (*test)(Dtype)) {
  return std::ranges::any_of(types, [&](const TensorType& type) { return test(type.dtype); });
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
  return row_for(call).has(ops::kDivides) && call.number &&
         std::fabs(std::frexp(*call.number, &exponent)) == 0.5;
}

/// Whether it counts in steps that have few bits, so that every method gives the same values.
bool counts_exactly(const Call& call) {
  return row_for(call).has(ops::kCounts) &&
         std::ranges::all_of(call.reals, [](double real) { return std::fmod(real, 0x1p-4) == 0; });
}

/// Whether a sum of two terms first scales one of them, which is a rounding of its own.
bool scales_a_term(const Call& call) {
  const auto is_one = [](auto number) { return number == 1 || number == -1; };
  return row_for(call).has(ops::kFewTerms) &&
         call.operands.size() + call.integers.size() + call.reals.size() > 2 &&
         std::ranges::none_of(call.integers, is_one) && std::ranges::none_of(call.reals, is_one);
}

/// How many elements a norm takes its statistics over; 0 if that is not known.
int64_t norm_length(const Call& call, ops::Length length) {
  const Shape& input = call.operands[0].shape;
  if (input.empty() || numel(input) == 0) return 0;
  if (length == ops::Length::layer_norm) return numel(call.integers);
  if (input.size() < 2) return 0;
  if (length == ops::Length::batch_norm) return numel(input) / input[1];
  if (length == ops::Length::instance_norm) return numel(input) / input[0] / input[1];
  if (length != ops::Length::group_norm || call.integers.empty()) return 0;
  return numel(input) / input[0] / std::max<int64_t>(call.integers.back(), 1);
}

/// The length of a sum whose operator says no more than that it has one.
int64_t reduced_length(const Shape& input, int64_t outputs, bool is_norm) {
  if (numel(input) > outputs) return (numel(input) + outputs - 1) / outputs;
  // A scan, a softmax or a norm: as many results as inputs, each from a row or more.
  if (input.empty()) return 1;
  const int64_t longest = std::max<int64_t>(*std::ranges::max_element(input), 1);
  return is_norm ? std::max(longest, outputs / std::max<int64_t>(input[0], 1)) : longest;
}

int64_t last_size(const Shape& shape) {
  return shape.empty() ? 1 : std::max<int64_t>(shape.back(), 1);
}

}  // namespace

Rounding rounding_of(const Call& call) {
  if (!any_is(call.operands, is_inexact) && !any_is(call.results, is_inexact))
    return Rounding::exact;
  const ops::Kind kind = row_for(call).kind;
  if (call.random || kind == ops::Kind::moves) return Rounding::exact;
  if (kind == ops::Kind::casts) {
    const bool exact = !any_is(call.results, is_inexact) || loses_no_bits(call);
    return exact ? Rounding::exact : Rounding::rounded;
  }
  if (any_is(call.operands, is_complex)) return Rounding::smooth;
  if (kind == ops::Kind::quotient) return Rounding::quotient;
  if (kind == ops::Kind::selects) return Rounding::exact;
  if ((kind == ops::Kind::rounded && !scales_a_term(call)) || counts_exactly(call))
    return Rounding::rounded;
  return kind == ops::Kind::saturating ? Rounding::saturating : Rounding::smooth;
}

Freedom freedom_of(const Call& call) {
  const ops::Operator& row = row_for(call);
  if (call.random) return Freedom::random;
  if (row.has(ops::kUninitialised)) return Freedom::uninitialised;
  if (row.ties == ops::Ties::max ? gives_first_index(call) : row.ties != ops::Ties::none)
    return Freedom::ties;
  if (row.writes != ops::Writes::none) return Freedom::overwrites;
  const bool reads_floats = any_is(call.operands, is_float);
  if (is_cast(call) && reads_floats && any_is(call.results, is_integer)) return Freedom::cast;
  const bool to_bool =
      is_cast(call) && any_is(call.results, [](Dtype d) { return d == Dtype::boolean; });
  if (reads_floats && (row.has(ops::kTestsEquality) || row.has(ops::kTestsZero) || to_bool))
    return Freedom::equality;
  if (row.nonfinite != ops::Nonfinite::defined) return Freedom::method;
  return row.basis != ops::Basis::none ? Freedom::basis : Freedom::none;
}

Support support_of(const Call& call) { return row_for(call).support; }

int64_t terms_of(const Call& call) {
  if (call.operands.empty() || call.results.empty()) return 1;
  const ops::Operator& row = row_for(call);
  const int64_t outputs = std::max<int64_t>(numel(call.results[0].shape), 1);
  const Shape& input = call.operands[0].shape;
  const bool has_second = call.operands.size() > 1;
  const Shape& second = call.operands[has_second ? 1 : 0].shape;
  switch (row.sum.length) {
    case ops::Length::none: return 1;
    case ops::Length::reduced: break;
    case ops::Length::product: return last_size(input);
    case ops::Length::biased_product: return last_size(second);
    case ops::Length::convolution:
      if (!has_second || second.size() <= 2) break;
      return numel(second) / std::max<int64_t>(std::min(second[0], second[1]), 1) + 1;
    case ops::Length::window: {
      if (call.integers.empty()) break;
      const auto axes = std::min<ptrdiff_t>(row.pools.axes, std::ssize(call.integers));
      const Shape window(call.integers.begin(), call.integers.begin() + axes);
      // Windows may overlap.
      return std::max<int64_t>({numel(window), numel(input) / outputs, 1});
    }
    case ops::Length::classes:
      if (input.size() < 2 || input[1] <= 0) break;
      return std::max(input[1], numel(input) / input[1] / outputs);
    case ops::Length::attention:
      if (!has_second || input.size() < 2) break;
      return std::max(second.size() > 1 ? second[second.size() - 2] : 1, last_size(input));
    case ops::Length::norm:
    case ops::Length::layer_norm:
    case ops::Length::batch_norm:
    case ops::Length::instance_norm:
    case ops::Length::group_norm: {
      const int64_t length = norm_length(call, row.sum.length);
      return length > 0 ? length : reduced_length(input, outputs, true);
    }
  }
  return reduced_length(input, outputs, false);
}

int64_t scores_of(const Call& call) {
  if (ops::row_of(call.op).sum.length != ops::Length::attention || call.operands.size() < 2)
    return 0;
  Shape scores = call.operands[0].shape;
  const Shape& keys = call.operands[1].shape;
  if (scores.size() < 2 || keys.size() < 2) return 0;
  scores.back() = keys.end()[-2];
  return numel(scores);
}

Arithmetic arithmetic_of(const Call& call) {
  Arithmetic arithmetic{.rounding = rounding_of(call), .kinks = has_kinks(call)};
  if (arithmetic.rounding == Rounding::exact) return arithmetic;
  if (arithmetic.rounding == Rounding::smooth && halves(call))
    arithmetic.rounding = Rounding::rounded;
  const ops::Operator& row = row_for(call);
  const auto floats =
      std::ranges::count_if(call.operands, [](const auto& each) { return is_inexact(each.dtype); });
  if (row.sums()) {
    arithmetic.length = terms_of(call);
    arithmetic.terms = row.sum.terms;
    arithmetic.root = row.has(ops::kRoot);
    arithmetic.undivided = row.has(ops::kMultilinear);
  }
  const bool linear = arithmetic.terms == Terms::values || arithmetic.terms == Terms::products;
  const bool function =
      is_cast(call) || row.has(ops::kOneFunction) || (call.pointwise && floats <= 1);
  if ((row.sums() && linear) || row.has(ops::kFewTerms) || interpolates(call)) {
    arithmetic.inner = Inner::terms;
  } else if (row.sums() || !function || any_is(call.operands, is_complex)) {
    arithmetic.inner = Inner::steps;
  }
  return arithmetic;
}

bool keeps_integers_exact(const Call& call) {
  const ops::Operator& row = row_for(call);
  return !call.random && (row.kind == ops::Kind::moves || row.kind == ops::Kind::rounded ||
                          row.has(ops::kMultilinear));
}

bool has_kinks(const Call& call) {
  return row_for(call).has(ops::kKinks) || is_custom({.op = call.op});
}

bool quantises(const Call& call) { return row_for(call).has(ops::kQuantises); }

bool is_cast(const Call& call) { return row_for(call).kind == ops::Kind::casts; }

bool errs_in_proportion(const Call& call) {
  return (row_for(call).has(ops::kProportional) || is_cast(call)) &&
         !any_is(call.operands, is_complex) && !any_is(call.results, is_complex);
}

bool is_exponential(const Call& call) {
  return row_for(call).has(ops::kExponential) && !any_is(call.operands, is_complex);
}

bool depends_on_representation(const Call& call) {
  const ops::Operator& row = row_for(call);
  return row.has(ops::kNextFloat) ||
         (row.has(ops::kBitCast) && !call.operands.empty() && !call.results.empty() &&
          call.operands[0].dtype != call.results[0].dtype);
}

bool interpolates(const Call& call) {
  return row_for(call).nonfinite == ops::Nonfinite::interpolation;
}

bool centres(const Call& call) { return row_for(call).sum.terms == Terms::deviations; }

bool saves_statistics(const Call& call) { return row_for(call).has(ops::kSavesStatistics); }

bool has_data_dependent_shape(const Call& call) {
  switch (row_for(call).varies) {
    case ops::Varies::never: return false;
    case ops::Varies::always: return true;
    case ops::Varies::with_mask:
      return any_is(call.operands, [](Dtype d) { return d == Dtype::boolean; });
    case ops::Varies::with_one_operand: return call.operands.size() == 1;
    case ops::Varies::if_tagged: break;
  }
  return call.data_dependent;
}

bool compares_for_equality(const Call& call) { return row_for(call).has(ops::kTestsEquality); }

bool gives_first_index(const Call& call) {
  const ops::Ties ties = row_for(call).ties;
  return ties == ops::Ties::argmax || (ties == ops::Ties::max && call.results.size() > 1);
}

bool counts_rows(const Call& call) {
  if (call.operands.empty()) return false;
  const auto rank = std::ssize(call.operands[0].shape);
  if (!row_for(call).has(ops::kRolls)) return row_for(call).has(ops::kDiagonal) && rank <= 2;
  // As many axes as shifts; or one shift, of the flattened tensor.
  const auto axes = std::span(call.integers).subspan(call.integers.size() / 2);
  return call.integers.size() % 2 == 1 ||
         std::ranges::any_of(axes, [&](int64_t axis) { return axis == 0 || axis == -rank; });
}

}  // namespace opcliff
