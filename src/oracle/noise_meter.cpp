#include "oracle/noise_meter.h"

#include <algorithm>
#include <cmath>

namespace opcliff {
namespace {

constexpr int kSmallPerturbations = 4;
constexpr int kSmallPerturbationsIfFew = 16;
constexpr int64_t kFewResults = 4;
constexpr int kMostLargePerturbations = 48;
/// Each run of a larger output takes seconds, and is too much to keep for the next output.
constexpr int64_t kLargeOutput = 1 << 20;
/// No further run will explain an error of this many times the limit, if one has not changed it.
constexpr double kHopeless = 100;
/// Fewer than `kNarrowWorst`, so that a jump which such a run finds is explained whole.
constexpr double kNarrowReach = 4;

double reach_for(const Limits& limits) { return std::min(limits.worst.pass, kReach) * 0.99; }

/// Stops a series of runs once so many in a row have not helped.
class Patience {
 public:
  Patience(int64_t elements, int runs) : runs_(elements > kLargeOutput ? 2 : runs) {}

  bool lasts(int run) const { return run <= helped_ + runs_; }
  /// True if there are fewer troubles than ever.
  bool note(int run, int64_t troubles) {
    if (troubles >= fewest_) return false;
    fewest_ = troubles;
    helped_ = std::max(helped_, run);
    return true;
  }

 private:
  int runs_;
  int helped_ = kSmallPerturbations - 1;
  int64_t fewest_ = INT64_MAX;
};

/// One ULP. Every second run moves each result as a whole.
Perturbation small_perturbation(int run, Perturbation::Reach reach) {
  Perturbation perturbation;
  perturbation.ulps = 1;
  perturbation.seed = static_cast<uint64_t>(run);
  perturbation.reach = reach;
  perturbation.together = run % 2 == 1;
  // A stalled sum moves a result much further one way than the other, so both are tried.
  perturbation.mirrored = reach == Perturbation::Reach::narrow && run == kSmallPerturbations - 1;
  if (perturbation.mirrored) perturbation.seed = 1;
  return perturbation;
}

/// All results up, and all down; and then pairs of opposite random choices.
Perturbation large_perturbation(int run, Perturbation::Reach reach, double ulps) {
  Perturbation perturbation;
  perturbation.ulps = ulps;
  perturbation.seed = static_cast<uint64_t>(kSmallPerturbations) + static_cast<uint64_t>(run / 2);
  perturbation.reach =
      run < 2 && reach == Perturbation::Reach::inner ? Perturbation::Reach::results : reach;
  perturbation.direction = run < 2 ? 1 : 0;
  perturbation.mirrored = run % 2 == 1;
  return perturbation;
}

}  // namespace

Perturbation NoiseMeter::with_steps(Perturbation perturbation) const {
  if (perturbation.steps.empty()) perturbation.steps = undisturbed().steps;
  return perturbation;
}

std::optional<Tensor> NoiseMeter::run(size_t output, const Perturbation& perturbation) {
  if (!rules_.can_measure) return std::nullopt;
  const Key key(perturbation.ulps, perturbation.direction, perturbation.seed, perturbation.reach,
                perturbation.mirrored);
  if (!runs_.contains(key)) {
    if (eager_.outputs[output].numel() > kLargeOutput) runs_.clear();
    runs_[key] = reference_.precise(case_, with_steps(perturbation), eager_.mutated);
  }
  const auto& outputs = runs_[key];
  if (!outputs || outputs->size() != eager_.outputs.size()) return std::nullopt;
  return outputs->at(output);
}

Grade NoiseMeter::measure(size_t output, const Lineage& lineage, Noise& noise) {
  const int64_t elements = eager_.outputs[output].numel();
  const auto precise = lineage.has_precise_form ? run(output, {}) : std::nullopt;
  if (precise) noise.add_precise(*precise);
  Grade grade = noise.grade();
  if (!precise || lineage.exact) return grade;
  const auto is_settled = [&] { return !grade.beyond && (grade.has_power() || grade.adrift == 0); };
  const auto add = [&](const Perturbation& perturbation) {
    if (const auto perturbed = run(output, perturbation))
      noise.add_perturbed(*perturbed, perturbation);
    grade = noise.grade();
  };
  Patience patience(elements, is_16_bit(lineage.precision) ? 12 : 6);
  const int runs = kSmallPerturbations + (lineage.chained ? kMostLargePerturbations : 0);
  for (int next = 0; next < runs && !is_settled() && patience.lasts(next); ++next) {
    add(next < kSmallPerturbations
            ? small_perturbation(next, Perturbation::Reach::inner)
            : large_perturbation(next - kSmallPerturbations, Perturbation::Reach::inner,
                                 reach_for(noise.limits())));
    const bool helped = patience.note(next, grade.mismatch.bad + grade.adrift);
    if (elements > kLargeOutput && !lineage.chained && !helped &&
        grade.units > kHopeless * noise.limits().worst.wrong) {
      break;
    }
  }
  // The spread of nearly equal values goes with the square of the error in their mean, so it is
  // measured again with perturbations as large as the error that a mean may have.
  if (grade.beyond && lineage.centred && !lineage.chained && elements <= kLargeOutput) {
    Perturbation perturbation = small_perturbation(0, Perturbation::Reach::inner);
    perturbation.ulps = noise.limits().worst.pass;
    add(perturbation);
  }
  return grade;
}

Grade NoiseMeter::measure_narrow(size_t output, const Lineage& lineage, Noise& noise) {
  const int64_t elements = eager_.outputs[output].numel();
  const bool narrow = is_16_bit(lineage.precision);
  Grade grade = noise.grade();
  if (!lineage.has_precise_form || lineage.exact || (elements > kLargeOutput && !narrow)) {
    return grade;
  }
  Patience patience(elements, 8);
  // A short row's deviations stay as they are in the runs that move its equal values alike.
  // And of a long sum with few results, each run is only one draw of the error.
  const bool is_one_draw = lineage.longest > 1 && elements <= kFewResults;
  const bool resamples = narrow && (lineage.centred || is_one_draw) && !lineage.chained;
  const int small = resamples ? kSmallPerturbationsIfFew : kSmallPerturbations;
  const int runs = small + (lineage.chained && narrow ? kMostLargePerturbations : 0);
  for (int next = 0; next < runs && grade.wrong && patience.lasts(next); ++next) {
    const Perturbation perturbation =
        next < small ? small_perturbation(next, Perturbation::Reach::narrow)
                     : large_perturbation(next - small, Perturbation::Reach::narrow, kNarrowReach);
    if (const auto perturbed = run(output, perturbation))
      noise.add_perturbed(*perturbed, perturbation);
    grade = noise.grade();
    patience.note(next, grade.unexplained);
  }
  return grade;
}

std::vector<Shape> NoiseMeter::shapes_within_reach(size_t output, const Lineage& lineage) {
  constexpr int kRuns = 8;
  const double ulps = reach_for(limits_for(lineage.precision, lineage));
  std::vector<Shape> shapes;
  for (int next = 0; next < kRuns; ++next) {
    const auto perturbed = run(output, large_perturbation(next, Perturbation::Reach::inner, ulps));
    if (perturbed) shapes.push_back(perturbed->shape());
  }
  return shapes;
}

std::vector<double> NoiseMeter::reach_of(const Case& variant, const Tensor& values) const {
  const Lineage lineage = lineage_of(case_, eager_, variant.outputs.at(0), rules_);
  std::vector<double> reach(static_cast<size_t>(values.numel()));
  if (lineage.exact || !is_float(values.dtype())) return reach;
  const auto widen = [&](const Perturbation& perturbation, double factor) {
    const auto perturbed = reference_.precise(variant, with_steps(perturbation), {});
    for (size_t i = 0; perturbed && perturbed->at(0).numel() == values.numel() && i < reach.size();
         ++i) {
      const auto at = static_cast<int64_t>(i);
      const double moved = std::fabs(to_double(perturbed->at(0).at(at)) - to_double(values.at(at)));
      if (std::isfinite(moved)) reach[i] = std::max(reach[i], factor * moved);
    }
  };
  for (int next = 0; next < kSmallPerturbations; ++next) {
    widen(small_perturbation(next, Perturbation::Reach::inner),
          reach_for(limits_for(lineage.precision, lineage)));
    // An index or a truth value cannot be `imprecise`, so a 16-bit accumulator's must be right.
    if (is_16_bit(lineage.precision) && lineage.longest > 1 && !lineage.deep()) {
      widen(small_perturbation(next, Perturbation::Reach::narrow), kNarrowReach);
    }
  }
  return reach;
}

}  // namespace opcliff
