#include "oracle/quantised.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "oracle/locating.h"
#include "oracle/scan.h"
#include "oracle/step_errors.h"
#include "oracle/traits.h"

namespace opcliff {
namespace {

using Excess = StepErrors::Excess;

/// Runs come in batches, until they explain the backend's errors. The first ones move only values
/// at an edge. The rest round every computed value afresh, as a backend does that skips a
/// quantisation, or makes one of its own.
constexpr int kDitherBatch = 4, kEdgeRuns = 24, kAfreshRuns = 24;
/// A larger output gets a third as many. Each takes seconds, and its figures vary less.
constexpr int64_t kManyToDither = 1 << 20;
/// No further run will explain a figure of this many times its limit.
constexpr double kPastExplaining = 8;
constexpr double kWholeStep = 0.5;

/// If that scale is computed from the inputs, a backend may choose one for each row instead.
bool has_a_scale_for_several_rows(const Call& call) {
  if (!quantises(call) || call.operands.size() < 2 || call.operands[0].shape.empty()) return false;
  const Shape& shape = call.operands[0].shape;
  return numel(call.operands[1].shape) < numel({shape.begin(), shape.end() - 1});
}

/// Sets how far each quantising step's operand is moved.
void set_dither(Perturbation& perturbation, const Dispute& dispute, bool afresh) {
  std::set<std::string> computed;
  std::set<std::string> varying;
  for (const Input& input : dispute.c.inputs) {
    if (!input.spec.constant) varying.insert(input.name);
  }
  for (const Step& step : dispute.c.steps) {
    const std::vector<Call>& calls = dispute.eager.steps.at(step.name).calls;
    const std::vector<Ref> refs = refs_of(step);
    const auto is_in = [](const std::set<std::string>& names, std::span<const Ref> some) {
      return std::ranges::any_of(some, [&](const Ref& ref) { return names.contains(ref.name); });
    };
    if (std::ranges::any_of(calls, quantises)) {
      Perturbation::PerStep& own = perturbation.steps.at(step.name);
      const bool is_given = is_operator(step) && !computed.contains(refs.at(0).name);
      const bool dynamic = !is_operator(step) || is_in(varying, std::span(refs).subspan(1));
      if (dynamic && std::ranges::any_of(calls, has_a_scale_for_several_rows)) {
        own.dither = kWholeStep;
      } else if (is_given && !dynamic) {
        own.dither = kGivenStepEdge;
      } else {
        own.dither = afresh ? kWholeStep : (is_given ? kStepLean : kStepEdge);
      }
      own.lean = is_given ? kGivenStepEdge : kStepLean;
    }
    const auto rounds = [](const Call& call) { return rounding_of(call) != Rounding::exact; };
    if (is_in(computed, refs) || std::ranges::any_of(calls, rounds)) computed.insert(step.name);
    if (is_in(varying, refs)) varying.insert(step.name);
  }
}

StepErrors::Errors all_reals(const Tensor& tensor) {
  StepErrors::Errors values(static_cast<size_t>(tensor.parts().numel()));
  tensor.parts().read(0, values);
  return values;
}

class QuantisedOutput {
 public:
  QuantisedOutput(const Dispute& dispute, const Tensor& expected, const std::vector<bool>& excused,
                  NoiseMeter& meter)
      : dispute_(dispute),
        expected_(expected),
        excused_(excused),
        meter_(meter),
        is_choice_(!is_inexact(expected.dtype()) &&
                   (dispute.lineage.indexed || expected.dtype() == Dtype::boolean)),
        errors_(beyond_floats(errors_of(dispute.got, expected))),
        runs_(sizes(), expected.parts().shape(),
              is_inexact(expected.dtype()) ? epsilon(dispute.lineage.precision) : 0) {}

  Evidence examine() {
    if (length(errors_) == 0) return within_noise();
    const int fewer = expected_.numel() > kManyToDither ? 3 : 1;
    bool at_edges = true;
    std::optional<Excess> excess;
    std::optional<Evidence> imprecise;
    for (int run = 0; run < (kEdgeRuns + kAfreshRuns) / fewer; ++run) {
      if (!add_run(run, !at_edges)) {
        return {.message =
                    "opcliff cannot measure how far quantisation moves this result, as the "
                    "reference does not run in float64; give --atol"};
      }
      if ((run + 1) % kDitherBatch != 0) continue;
      excess = runs_.excess(errors_);
      if (!excess && !runs_.has_gross_stray(errors_) && !runs_.is_even_shift(errors_))
        return imprecise ? *imprecise : within_noise();
      const bool hopeless = excess && excess->ratio > kPastExplaining && run >= kDitherBatch;
      if (hopeless && !at_edges) break;
      if (!at_edges || (run + 1 < kEdgeRuns / fewer && !hopeless)) continue;
      at_edges = false;
      // What is within every limit need only be shown to be like some run.
      if (!excess) continue;
      if (is_one_sided()) break;
      imprecise = beyond(*excess);
      imprecise->message += ", but no further than if each value were quantised afresh";
    }
    if (escaped_) {
      return {.message =
                  "the result is not unique: whether it is finite depends on a value at a "
                  "step's edge; use values on which that does not happen"};
    }
    Evidence evidence = beyond(excess.value_or(runs_.unlike_the_runs(errors_)));
    evidence.wrong = true;
    return evidence;
  }

 private:
  /// What errors are measured against. An index is right or wrong, and has no size.
  StepErrors::Errors sizes() const {
    StepErrors::Errors values = all_reals(expected_);
    for (double& value : values) value = is_choice_ ? 1 : (std::isfinite(value) ? value : 0);
    return values;
  }

  StepErrors::Errors errors_of(const Tensor& got, const Tensor& expected) const {
    StepErrors::Errors errors = all_reals(got);
    const StepErrors::Errors right = all_reals(expected);
    const size_t width = is_complex(expected.dtype()) ? 2 : 1;
    for (size_t i = 0; i < errors.size(); ++i) {
      if (is_close(errors[i], right[i], {}) || (!excused_.empty() && excused_[i / width])) {
        errors[i] = 0;
      } else {
        const double error = is_choice_ ? 1 : errors[i] - right[i];
        errors[i] = std::isfinite(error) ? error : INFINITY;
      }
    }
    return errors;
  }

  /// Float operators between quantisations round too, in ways that are no part of this.
  StepErrors::Errors beyond_floats(StepErrors::Errors errors) const {
    if (!is_inexact(expected_.dtype())) return errors;
    const StepErrors::Errors values = sizes();
    StepErrors::Errors sorted;
    for (const double value : values) {
      if (value != 0) sorted.push_back(std::fabs(value));
    }
    if (sorted.empty()) return errors;
    const auto median = sorted.begin() + (std::ssize(sorted) - 1) / 2;
    std::ranges::nth_element(sorted, median);
    for (size_t i = 0; i < errors.size(); ++i) {
      if (std::fabs(errors[i]) < kFarBelowAStep * std::max(std::fabs(values[i]), *median))
        errors[i] = 0;
    }
    return errors;
  }

  bool add_run(int run, bool afresh) {
    Perturbation perturbation = meter_.undisturbed();
    perturbation.ulps = is_16_bit(dispute_.lineage.precision) ? 1 : kReach;
    perturbation.reach = Perturbation::Reach::inner;
    // The meter keeps runs by their seeds, so these are apart from its own, and from each other.
    perturbation.seed = (afresh ? 2U << 16U : 1U << 16U) + static_cast<uint64_t>(run / 2);
    perturbation.mirrored = run % 2 == 1;
    set_dither(perturbation, dispute_, afresh);
    const std::optional<Tensor> values = meter_.run(dispute_.output, perturbation);
    if (!values || values->shape() != expected_.shape() ||
        is_complex(values->dtype()) != is_complex(expected_.dtype())) {
      return false;
    }
    StepErrors::Errors moves = errors_of(*values, dispute_.expected());
    for (size_t i = 0; i < moves.size(); ++i) {
      if (std::isfinite(moves[i])) continue;
      escaped_ = escaped_ || !std::isfinite(errors_[i]);
      moves[i] = 0;
    }
    runs_.add_run(moves);
    return true;
  }

  static double length(const StepErrors::Errors& all) {
    return std::sqrt(std::inner_product(all.begin(), all.end(), all.begin(), 0.0));
  }

  /// Rounding afresh errs to both sides alike, so it explains no such shift, however few the
  /// values.
  bool is_one_sided() const {
    const double sum = std::accumulate(errors_.begin(), errors_.end(), 0.0);
    return !is_choice_ && std::fabs(sum) >= kQuantisedShift * length(errors_);
  }

  Evidence within_noise() const {
    const double share = length(errors_) / length(sizes());
    if (!(share > kQuantisedCeiling)) return {.compared = true, .had_power = true};
    // A gross error would still have stood out, so a check of each layer can make this a pass.
    return {.compared = kQuantisedRms * share < 1,
            .message = fmt::format(
                "the check has no power: the error is {:.0f}% of the result, yet no more than "
                "values at the edges of quantisation's steps may cause; check a part of the "
                "program, or calibrate it on values like these",
                100 * std::min(share, 1.0))};
  }

  static std::string reason_for(const Excess& excess) {
    const Aggregate& figure = excess.aggregate;
    if (excess.of == Excess::Of::worst) return "that is too far";
    if (excess.of == Excess::Of::strays) return "these are at no step's edge";
    if (figure.kind == Aggregate::Kind::rms) return "too many differ";
    const std::string place =
        figure.axis ? fmt::format("at index {} of axis {}", excess.index, *figure.axis)
                    : "on the whole";
    const double size = std::fabs(excess.amount);
    if (figure.kind == Aggregate::Kind::shift)
      return fmt::format("{} {:.3g} too {}", place, size, excess.amount > 0 ? "high" : "low");
    return fmt::format("{} {:.3g}% too {}", place, 100 * size,
                       excess.amount > 0 ? "large" : "small");
  }

  Evidence beyond(const Excess& excess) const {
    const size_t width = is_complex(expected_.dtype()) ? 2 : 1;
    Mismatch mismatch{.output = static_cast<int>(dispute_.output), .units = excess.ratio};
    const auto counts = [&](size_t i) {
      return excess.of != Excess::Of::strays || runs_.strays(i, errors_[i]);
    };
    for (size_t i = 0; i < errors_.size(); ++i) {
      if (!counts(i) || std::fabs(errors_[i]) <= mismatch.error) continue;
      mismatch.error = std::fabs(errors_[i]);
      mismatch.worst = static_cast<int64_t>(i / width);
    }
    const bool by_size = excess.of == Excess::Of::worst;
    mismatch.tolerance_at_worst = by_size ? excess.aggregate.limit : mismatch.error / 4;
    // Only the worst element is known to be at no edge, so a script must look at that alone.
    mismatch.tolerance.atol = by_size ? excess.aggregate.limit : mismatch.error;
    if (excess.of == Excess::Of::aggregate && width == 1 && !is_choice_)
      mismatch.aggregate = excess.aggregate;
    std::vector<bool> bad(static_cast<size_t>(expected_.numel()));
    for (size_t i = 0; i < errors_.size(); ++i) {
      if (counts(i) && std::fabs(errors_[i]) > mismatch.tolerance_at_worst) bad[i / width] = true;
    }
    locate(mismatch, bad, expected_.shape());
    if (!std::isfinite(mismatch.error)) mismatch.kind = Mismatch::Kind::nonfinite;
    mismatch.got = shortest(dispute_.got.at(mismatch.worst), dispute_.got.dtype());
    mismatch.expected = shortest(expected_.at(mismatch.worst), expected_.dtype());
    mismatch.where = where_of(dispute_.eager, dispute_.output);
    return {
        .mismatch = mismatch,
        .message = fmt::format("{}; not quantisation: {}", describe(mismatch), reason_for(excess)),
        .units = excess.ratio};
  }

  const Dispute& dispute_;
  const Tensor& expected_;
  const std::vector<bool>& excused_;
  NoiseMeter& meter_;
  const bool is_choice_;
  const StepErrors::Errors errors_;
  StepErrors runs_;
  /// An element that is finite on one side only is so in a run too.
  bool escaped_ = false;
};

}  // namespace

Evidence examine_quantised(const Dispute& dispute, const Tensor& expected,
                           const std::vector<bool>& excused, NoiseMeter& meter) {
  return QuantisedOutput(dispute, expected, excused, meter).examine();
}

}  // namespace opcliff
