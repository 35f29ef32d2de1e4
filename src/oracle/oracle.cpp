#include "oracle/oracle.h"

#include <algorithm>

#include "oracle/freedom.h"
#include "oracle/noise.h"
#include "oracle/scan.h"
#include "oracle/traits.h"

namespace opcliff {
namespace {

constexpr int kSmallNudges = 3;
constexpr double kGross = 100;
constexpr int kMostLargeNudges = 32;
/// Runs are kept for the next output only while they are cheap to hold.
constexpr int64_t kLargeOutput = 1 << 20;

Judgement wrong(Mismatch mismatch) {
  return {Verdict::wrong, describe(mismatch), std::move(mismatch)};
}

Judgement wrong_type(Mismatch::Kind kind, size_t output, const Tensor& got,
                     const Tensor& expected) {
  return wrong({kind, static_cast<int>(output), type_text(got.type()), type_text(expected.type())});
}

bool may_substitute(const Rules& rules, Dtype expected, Dtype got) {
  const auto listed = rules.substitutes.find(expected);
  return listed != rules.substitutes.end() && std::ranges::count(listed->second, got) > 0;
}

class Trial {
 public:
  Trial(const Case& c, const Evaluation& eager, const Rules& rules, Reference& reference)
      : case_(c), eager_(eager), rules_(rules), reference_(reference) {}

  Judgement judge_output(size_t index, Tensor got, Tensor expected, bool against_eager) {
    if (rules_.scalars_as_vectors && got.numel() == 1 && expected.numel() == 1 &&
        got.shape().size() + expected.shape().size() == 1) {
      got = got.reshaped(expected.shape());
    }
    const bool statistic = is_saved_statistic(index);
    if (statistic && expected.numel() == 0) return {};
    if (statistic && is_float(got.dtype())) got = got.to(expected.dtype());
    if (got.shape() != expected.shape()) {
      if (shape_is_unstable(index)) {
        return {Verdict::skipped,
                "the result is not unique: its shape depends on rounding or chance"};
      }
      return wrong_type(Mismatch::Kind::shape, index, got, expected);
    }
    if (got.dtype() != expected.dtype()) {
      if (!may_substitute(rules_, expected.dtype(), got.dtype())) {
        return wrong_type(Mismatch::Kind::dtype, index, got, expected);
      }
      const bool floats = is_inexact(got.dtype()) && is_inexact(expected.dtype());
      if (floats) expected = expected.to(coarser(expected.dtype(), got.dtype()));
      got = got.to(expected.dtype());
    }
    const Lineage lineage = lineage_of(case_, eager_, eager_.sources[index], rules_);
    if (all_close(got, expected, quick_tolerance(expected.dtype(), lineage))) return {};

    Noise noise(expected, against_eager ? expected : eager_.outputs[index], lineage, rules_);
    if (rules_.tolerance && is_inexact(got.dtype())) return conclude(index, got, lineage, noise);
    if (measure(index, got, lineage, noise)) return {.units = units_};
    return conclude(index, got, lineage, noise);
  }

 private:
  bool is_saved_statistic(size_t index) const {
    const Ref& source = eager_.sources[index];
    const auto step = eager_.steps.find(source.name);
    return source.index > 0 && step != eager_.steps.end() && step->second.calls.size() == 1 &&
           saves_statistics(step->second.calls[0]);
  }

  Tolerance quick_tolerance(Dtype dtype, const Lineage& lineage) const {
    if (!is_inexact(dtype)) return {};
    if (rules_.tolerance) return *rules_.tolerance;
    if (lineage.exact) return {};
    const Dtype working = rules_.working(dtype);
    return {(significand_bits(working) > 11 ? 4 : 2) * epsilon(working), 0};
  }

  /// Run 0 is undisturbed. Then come small nudges of everything; and then nudges of computed
  /// values alone, as large as the error that passes, to find the jumps within its reach.
  Nudge nudge_number(int run, double reach) const {
    Nudge nudge = nudge_for(eager_, rules_);
    nudge.seed = static_cast<uint64_t>(run);
    nudge.operands = run <= kSmallNudges;
    if (run > 0) nudge.ulps = nudge.operands ? 1 : reach;
    if (run == kSmallNudges + 1) nudge.direction = 1;
    if (run == kSmallNudges + 2) nudge.direction = -1;
    return nudge;
  }

  std::optional<Tensor> precise_output(size_t index, const Nudge& nudge) {
    const std::pair key(nudge.seed, nudge.ulps);
    if (!runs_.contains(key)) {
      if (eager_.outputs[index].numel() > kLargeOutput) runs_.clear();
      runs_[key] = reference_.precise(nudge);
    }
    const auto& outputs = runs_[key];
    if (!outputs || outputs->size() != eager_.outputs.size()) return std::nullopt;
    return outputs->at(index);
  }

  /// Gathers noise until the output passes, or more runs stop helping. True if it passes.
  bool measure(size_t index, const Tensor& got, const Lineage& lineage, Noise& noise) {
    if (!lineage.has_precise_form) return false;
    const double reach = std::min(noise.limits().pass, 8.0) * 0.99;
    const int patience = got.numel() > kLargeOutput ? 2 : 6;
    int last = lineage.chained ? kSmallNudges + kMostLargeNudges : kSmallNudges;
    if (lineage.exact) last = 0;
    int64_t fewest_bad = INT64_MAX;
    for (int run = 0, helped = kSmallNudges; run <= last && run <= helped + patience; ++run) {
      const Nudge nudge = nudge_number(run, reach);
      const auto output = precise_output(index, nudge);
      if (!output && run == 0) return false;
      if (!output) continue;
      run == 0 ? noise.add_precise(*output) : noise.add_nudged(*output, nudge);
      const Grade grade = noise.grade(got);
      units_ = grade.units;
      if (grade.verdict == Verdict::pass) return true;
      // Each run of a large case takes seconds, and none will explain a gross error that one has
      // not.
      if (got.numel() > kLargeOutput && !lineage.chained && grade.mismatch.bad == fewest_bad &&
          grade.units > kGross * noise.limits().wrong) {
        break;
      }
      if (grade.mismatch.bad < fewest_bad) helped = std::max(helped, run);
      fewest_bad = std::min(fewest_bad, grade.mismatch.bad);
    }
    return lineage.centred && !lineage.chained && got.numel() <= kLargeOutput &&
           measure_square(index, got, noise);
  }

  /// The spread of nearly equal values goes with the square of the error in their mean, so it is
  /// measured again with nudges as large as the error that a mean may have.
  bool measure_square(size_t index, const Tensor& got, Noise& noise) {
    Nudge nudge = nudge_number(1, 0);
    nudge.ulps = noise.limits().pass;
    const auto output = precise_output(index, nudge);
    if (!output) return false;
    noise.add_nudged(*output, nudge);
    const Grade grade = noise.grade(got);
    units_ = grade.units;
    return grade.verdict == Verdict::pass;
  }

  Judgement conclude(size_t index, const Tensor& got, const Lineage& lineage, Noise& noise) {
    std::string unchecked;
    if (got.shape() == eager_.outputs[index].shape()) {
      const Leeway leeway = find_leeway({case_, eager_, index, lineage, got}, reference_);
      if (!leeway.unknowable.empty()) {
        return {Verdict::skipped, "the result is not unique: " + leeway.unknowable};
      }
      if (!leeway.valid.empty()) noise.excuse(leeway.valid);
      unchecked = leeway.unchecked;
    }
    Grade grade = noise.grade(got);
    if (grade.verdict == Verdict::pass && !unchecked.empty())
      return {Verdict::skipped, "the result is not unique: " + unchecked};
    if (grade.verdict == Verdict::pass) return {.units = grade.units};
    grade.mismatch.output = static_cast<int>(index);
    return {grade.verdict, describe(grade.mismatch), grade.mismatch, grade.units};
  }

  bool shape_is_unstable(size_t index) {
    const Lineage lineage = lineage_of(case_, eager_, eager_.sources[index], rules_);
    const bool random = std::ranges::any_of(lineage.steps, [&](const Step* step) {
      return std::ranges::any_of(eager_.steps.at(step->name).calls, &Call::random);
    });
    if (!lineage.chained && !random) return false;
    const double reach = std::min(limits_for(lineage.precision, 1).pass, 8.0);
    for (int run = kSmallNudges + 1; run <= kSmallNudges + 4; ++run) {
      const auto output = precise_output(index, nudge_number(run, reach));
      if (output && output->shape() != eager_.outputs[index].shape()) return true;
    }
    return false;
  }

  const Case& case_;
  const Evaluation& eager_;
  const Rules& rules_;
  Reference& reference_;
  std::map<std::pair<uint64_t, double>, std::optional<std::vector<Tensor>>> runs_;
  double units_ = 0;
};

}  // namespace

Judgement judge(const Case& c, const Evaluation& eager, const std::vector<Tensor>& got,
                const Rules& rules, Reference& reference, const std::vector<Tensor>* baseline) {
  const std::vector<Tensor>& expected = baseline != nullptr ? *baseline : eager.outputs;
  for (const size_t count : {expected.size(), eager.outputs.size()}) {
    if (got.size() == count) continue;
    return wrong({Mismatch::Kind::count, 0, std::to_string(got.size()), std::to_string(count)});
  }
  if (got.empty()) return {Verdict::skipped, "the case gives no tensor or number to compare"};
  Trial trial(c, eager, rules, reference);
  Judgement worst;
  for (size_t i = 0; i < got.size() && worst.verdict != Verdict::wrong; ++i) {
    Judgement next = trial.judge_output(i, got[i], expected[i], baseline == nullptr);
    if (next.verdict < worst.verdict ||
        (next.verdict == worst.verdict && next.units > worst.units)) {
      worst = std::move(next);
    }
  }
  return worst;
}

}  // namespace opcliff
