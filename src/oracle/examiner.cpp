#include "oracle/examiner.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "oracle/derivatives.h"
#include "oracle/quantised.h"
#include "oracle/sampling.h"
#include "oracle/scan.h"
#include "oracle/traits.h"
#include "support/text.h"
#include "tensor/range.h"

namespace opcliff {
namespace {

/// Within this many ULP, a float32 or float64 result needs no float64 run.
constexpr double kFewUlps = 4;
/// An error beyond this, in noise units, passes only because a long sum explains it.
constexpr double kPlainRounding = 9;

Evidence wrong_type(Mismatch::Kind kind, const Evaluation& eager, size_t output, const Tensor& got,
                    const Tensor& expected) {
  Mismatch mismatch{kind, static_cast<int>(output), got.type(), expected.type()};
  mismatch.where = where_of(eager, output);
  return {.mismatch = mismatch, .wrong = true, .message = describe(mismatch)};
}

Evidence not_compared(std::string_view why, std::string_view remedy) {
  return {.message = fmt::format("the result is not unique: {}; {}", why, remedy)};
}

bool may_substitute(const Rules& rules, Dtype expected, Dtype got) {
  const auto listed = rules.substitutes.find(expected);
  return listed != rules.substitutes.end() && std::ranges::count(listed->second, got) > 0;
}

bool is_all(const Tensor& tensor, double value) {
  for (int64_t i = 0; i < tensor.numel(); ++i) {
    if (!is_close(std::abs(to_complex(tensor.at(i))), value, {})) return false;
  }
  return tensor.numel() > 0;
}

Evidence powerless(std::string_view why, std::string_view remedy) {
  return {.compared = true,
          .message = fmt::format("the check has no power: {}; {}", why, remedy),
          .worth_trying = {OtherValues::normal, OtherValues::positive, OtherValues::sparse}};
}

/// For an output in which nothing is beyond rounding.
Evidence agreement(const Tensor& expected, const Lineage& lineage, const Grade& grade = {}) {
  if (lineage.roundings > 1 && is_all(expected, std::nan(""))) {
    return powerless("every value is NaN in eager mode too, as it would be after any mistake",
                     "use values and sizes for which the program is defined");
  }
  Evidence evidence{.compared = true, .had_power = true, .units = grade.units};
  if (grade.units > kPlainRounding) evidence.worth_trying.push_back(OtherValues::exact);
  if (lineage.deep() && is_all(expected, 0)) evidence.worth_trying.push_back(OtherValues::normal);
  if (!is_16_bit(lineage.precision) || grade.units == 0) return evidence;
  if (grade.pooled.by_allowance) evidence.worth_trying.push_back(OtherValues::sparse);
  if (lineage.deep() || grade.pooled.by_allowance || grade.pooled.leans) {
    evidence.worth_trying.push_back(OtherValues::float32);
  }
  return evidence;
}

/// For an output that is further off than a careful kernel's.
Evidence disagreement(Grade grade, const Dispute& dispute) {
  const Lineage& lineage = dispute.lineage;
  grade.mismatch.output = static_cast<int>(dispute.output);
  grade.mismatch.where = where_of(dispute.eager, dispute.output);
  Evidence evidence{.mismatch = grade.mismatch,
                    .wrong = grade.wrong,
                    .message = describe(grade.mismatch),
                    .units = grade.units};
  // An element that stands far out speaks for itself.
  if (grade.unexplained > 0) return evidence;
  const bool several = numel(grade.mismatch.shape) > 1;
  if (several && grade.pooled.biased) {
    evidence.message +=
        fmt::format("; on the whole {:.3g}% too {}", 100 * std::fabs(grade.pooled.bias),
                    grade.pooled.bias > 0 ? "large" : "small");
  } else if (several && grade.pooled.noisy) {
    evidence.message += fmt::format("; {:.3g} times the usual RMS error", grade.pooled.rms);
  }
  if (grade.wrong) return evidence;
  evidence.worth_trying = {OtherValues::exact};
  if (grade.severe) {
    evidence.message +=
        fmt::format("; a kernel that keeps every step and sum in {} may be as far off",
                    name(lineage.precision));
    evidence.worth_trying.insert(evidence.worth_trying.end(),
                                 {OtherValues::sparse, OtherValues::normal});
  }
  if (is_16_bit(lineage.precision)) evidence.worth_trying.push_back(OtherValues::float32);
  return evidence;
}

}  // namespace

Where where_of(const Evaluation& eager, size_t output) {
  if (eager.places.empty()) return {};
  const Place& place = eager.places.at(output);
  const bool several = std::ranges::any_of(eager.places, &Place::call);
  Where where{.call = several ? place.call + 1 : 0};
  switch (place.role) {
    case Place::Role::result: where.result = place.index; break;
    case Place::Role::written: where.written = place.of; break;
    case Place::Role::gradient: where.gradient_of = place.of; where.upstream = name(eager.upstream);
  }
  return where;
}

bool OutputExaminer::is_saved_statistic(size_t index) const {
  const Ref& source = eager_.sources[index];
  const auto step = eager_.steps.find(source.name);
  return eager_.place_of(index).role != Place::Role::gradient && source.index > 0 &&
         step != eager_.steps.end() && step->second.calls.size() == 1 &&
         saves_statistics(step->second.calls[0]);
}

Evidence OutputExaminer::examine(size_t index, const Tensor& expected, bool against_eager) {
  Evidence evidence = compare(index, expected, against_eager);
  const Dtype held = real_dtype(got_[index].dtype());
  const bool narrowed = real_dtype(expected.dtype()) == Dtype::float64 && held != Dtype::float64;
  if (evidence.mismatch || !narrowed || fits_range_of(held, expected)) return evidence;
  return {.message = fmt::format("the backend holds float64 as {}, in whose range the result does "
                                 "not lie; scale the values",
                                 name(held))};
}

Evidence OutputExaminer::compare(size_t index, Tensor expected, bool against_eager) {
  Tensor got = got_[index];
  if (rules_.scalars_as_vectors && got.numel() == 1 && expected.numel() == 1 &&
      got.shape().size() + expected.shape().size() == 1) {
    got = got.reshaped(expected.shape());
  }
  const Lineage& lineage = lineages_.of(eager_.sources[index]);
  const bool statistic = is_saved_statistic(index);
  if (statistic && expected.numel() == 0) return agreement(expected, lineage);
  if (statistic && is_float(got.dtype())) got = got.to(expected.dtype());
  if (got.shape() != expected.shape()) return examine_shape(index, lineage, got, expected);
  if (got.dtype() != expected.dtype()) {
    if (!may_substitute(rules_, expected.dtype(), got.dtype())) {
      return wrong_type(Mismatch::Kind::dtype, eager_, index, got, expected);
    }
    const bool floats = is_inexact(got.dtype()) && is_inexact(expected.dtype());
    if (floats) expected = expected.to(coarser(expected.dtype(), got.dtype()));
    got = got.to(expected.dtype());
  }
  // In 16 bits, a few ULP are a whole percent.
  const bool rounds = is_inexact(got.dtype()) && !lineage.exact && !rules_.tolerance;
  const bool wide = rounds && !is_16_bit(rules_.working(got.dtype()));
  const Tolerance few_ulps{wide ? kFewUlps * epsilon(rules_.working(got.dtype())) : 0, 0};
  if (all_close(got, expected, few_ulps) && (!lineage.random || got.numel() == 0)) {
    return agreement(expected, lineage);
  }
  Noise noise(got, expected, against_eager ? expected : eager_.outputs[index], lineage, rules_);
  const Dispute dispute{case_, eager_, index, lineage, got, got_, reference_, meter_};
  if (lineage.random) return examine_random(dispute, noise);
  if (lineage.quantised == 0 || rules_.tolerance) return examine_values(dispute, noise);
  Evidence evidence = examine_steps(dispute, expected);
  if (lineage.requantised > 1) evidence.worth_trying = {OtherValues::layerwise};
  return evidence;
}

Evidence OutputExaminer::examine_steps(const Dispute& dispute, const Tensor& expected) {
  Evidence evidence = examine_quantised(dispute, expected, {}, meter_);
  if (!evidence.mismatch) return evidence;
  Nondeterminism choices = find_nondeterminism(dispute);
  if (!choices.right.empty())
    evidence = examine_quantised(dispute, expected, choices.right, meter_);
  if (!evidence.mismatch || choices.why.empty()) return evidence;
  choices.merge({.right = choices.open});
  evidence = examine_quantised(dispute, expected, choices.right, meter_);
  return evidence.mismatch ? evidence
                           : not_compared(choices.why, "use values on which that does not happen");
}

/// Some of eager PyTorch's kernels leave early on an empty tensor, with the wrong shape.
bool OutputExaminer::is_other_empty_shape(size_t index, const Tensor& got) {
  if (samples_of(case_) > 1 || got.numel() > 0 || eager_.outputs[index].numel() > 0) return false;
  const auto meta = reference_.shapes();
  const Ref& source = eager_.sources[index];
  if (!meta || !meta->steps.contains(source.name)) return false;
  const auto& results = meta->steps.at(source.name).results;
  const auto place = static_cast<size_t>(std::max(source.index, 0));
  return place < results.size() && results[place].shape == got.shape();
}

Evidence OutputExaminer::examine_shape(size_t index, const Lineage& lineage, const Tensor& got,
                                       const Tensor& expected) {
  constexpr int kShapeDraws = 16;
  if (is_other_empty_shape(index, got)) {
    return not_compared("PyTorch's kernel and its shape function give different empty shapes",
                        "use a tensor that is not empty");
  }
  std::vector<Shape> shapes;
  if (lineage.chained && !lineage.random) shapes = meter_.shapes_within_reach(index, lineage);
  for (int draw = 0; lineage.random && draw < kShapeDraws; ++draw) {
    if (const auto outputs = reference_.eager(case_)) shapes.push_back(outputs->at(index).shape());
  }
  // Each size must be near those that rounding or chance gives.
  bool near = got.shape().size() == expected.shape().size();
  for (size_t axis = 0; near && axis < got.shape().size(); ++axis) {
    int64_t least = expected.shape()[axis];
    int64_t most = least;
    for (const Shape& shape : shapes) {
      if (axis >= shape.size()) continue;
      least = std::min(least, shape[axis]);
      most = std::max(most, shape[axis]);
    }
    near = got.shape()[axis] >= 2 * least - most - (most > least ? 2 : 0) &&
           got.shape()[axis] <= 2 * most - least + (most > least ? 2 : 0);
  }
  if (!near) return wrong_type(Mismatch::Kind::shape, eager_, index, got, expected);
  return not_compared("its shape depends on rounding or chance",
                      "use values that are not at the edge of the condition");
}

Evidence OutputExaminer::examine_random(const Dispute& dispute, Noise& noise) const {
  const Likeness likeness = check_random(dispute);
  if (likeness.fault.empty()) {
    return {.compared = likeness.doubt.empty(),
            .had_power = likeness.doubt.empty(),
            .message = likeness.doubt,
            .worth_trying = {OtherValues::frozen},
            .varies = likeness.varies};
  }
  Mismatch mismatch = noise.grade().mismatch;
  mismatch.output = static_cast<int>(dispute.output);
  mismatch.where = where_of(eager_, dispute.output);
  return {.mismatch = mismatch,
          .wrong = true,
          .message = fmt::format("{}not random as in eager mode: {}",
                                 where_text(mismatch.output, mismatch.where), likeness.fault),
          .units = mismatch.units};
}

Evidence OutputExaminer::examine_values(const Dispute& dispute, Noise& noise) {
  const Lineage& lineage = dispute.lineage;
  const bool measured = !rules_.tolerance || !is_inexact(dispute.got.dtype());
  Grade grade = noise.grade();
  if (measured && (grade.beyond || !grade.has_power())) {
    grade = meter_.measure(dispute.output, lineage, noise);
  }
  if ((grade.beyond || !grade.has_power()) && dispute.got.shape() == dispute.expected().shape()) {
    const Nondeterminism nondeterminism = find_nondeterminism(dispute);
    if (!nondeterminism.right.empty()) {
      noise.excuse(nondeterminism.right);
      grade = noise.grade();
    }
    if (grade.beyond && !nondeterminism.why.empty()) {
      noise.excuse(nondeterminism.open);
      grade = noise.grade();
      if (!grade.beyond)
        return not_compared(nondeterminism.why, "use values on which that does not happen");
    }
  }
  if (grade.beyond && measured && !rules_.can_measure && !lineage.exact && grade.has_power()) {
    return {.message = fmt::format("{}; opcliff lacks the memory to measure whether that is "
                                   "rounding, so raise --memory-limit",
                                   describe(grade.mismatch))};
  }
  if (measured && (grade.beyond || !grade.has_power()) && is_normalised_away(dispute))
    return agreement(dispute.expected(), lineage, grade);
  if (grade.beyond) {
    if (measured && grade.wrong) grade = meter_.measure_narrow(dispute.output, lineage, noise);
    // Less noise has then been seen than there is.
    if (measured && reference_.has_overrun() && !lineage.exact && grade.has_power()) {
      return {.message = fmt::format("{}; measuring whether that is rounding took too much time or "
                                     "memory, so raise --timeout-s or --memory-limit",
                                     describe(grade.mismatch))};
    }
    return disagreement(std::move(grade), dispute);
  }
  if (grade.has_power() || (measured && cancels_out(dispute)))
    return agreement(dispute.expected(), lineage, grade);
  const std::string share =
      fmt::format("{} of {}", with_commas(grade.blind), plural(grade.compared, "value"));
  if (!measured) {
    return {.compared = true,
            .message = fmt::format("the check has no power: --rtol and --atol let {} be off by "
                                   "more than half; lower them",
                                   share)};
  }
  Evidence evidence = powerless(
      fmt::format("the error is gross in {}, yet no more than rounding in {} may cause", share,
                  name(lineage.precision)),
      "use values that cancel less and are not at a jump, a shorter program, or a wider dtype");
  // What other values show does not make these results right, unless they are all but 0.
  evidence.compared = grade.visible == 0;
  return evidence;
}

}  // namespace opcliff
