#include "explain/explain.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "explain/reducer.h"
#include "explain/signature.h"
#include "oracle/lineage.h"
#include "process/child.h"
#include "process/interrupt.h"

namespace opcliff {
namespace {

constexpr int kTriesOfAPass = 7;
constexpr int kTriesOfAFailure = 4;
constexpr int kTriesForARate = 24;
/// The share of the budget that reduction may take.
constexpr double kReductionShare = 0.6;

/// Sets the finding's rate, and how often the lab must see a pass before believing it.
void measure_rate(Lab& lab, const Case& c, bool known_unstable, Finding& finding) {
  const auto count = [&](int tries) {
    const std::vector<Result> results = lab.repeat(c, tries);
    finding.tries = tries;
    finding.failures = static_cast<int>(std::ranges::count_if(
        results, [&](const Result& result) { return same_fault(result, lab.target()); }));
  };
  // A hang is too slow to repeat, and so is a large case.
  if (!known_unstable && (lab.target().verdict == Verdict::hang || input_bytes(c) > 1 << 23))
    return;
  if (!known_unstable) count(kTriesOfAFailure);
  if (!known_unstable && finding.failures == finding.tries) return;
  count(kTriesForARate);
  const double rate = std::clamp((finding.failures + 0.5) / (finding.tries + 2), 0.1, 0.9);
  // Enough that a failing case gets through them all about once in a thousand times.
  lab.set_tries(std::min(30, static_cast<int>(std::ceil(std::log(0.001) / std::log(1 - rate)))));
}

class Explainer {
 public:
  Explainer(Lab& lab, const ExplainOptions& options, Finding& finding, bool unstable)
      : lab_(lab), options_(options), finding_(finding), unstable_(unstable) {}

  void run() {
    if (lab_.shapes(finding_.original) == nullptr) {
      finding_.notes.emplace_back("The case was not reduced, as eager PyTorch rejects it.");
      return;
    }
    const auto end = after(options_.budget_seconds);
    lab_.set_deadline(after(options_.budget_seconds * kReductionShare));
    attempt("checking the failure",
            [&] { measure_rate(lab_, finding_.original, unstable_, finding_); });
    Reducer reducer(lab_, finding_.original);
    attempt("reducing", [&] { reducer.reduce(); });
    finding_.general = reducer.best();
    lab_.set_deadline(end);
    attempt("tidying", [&] { reducer.tidy(); });
    finding_.reduced = reducer.best();
    finding_.result = lab_.target();
    attempt("confirming", [&] { confirm(); });
    if (options_.worth_probing && !options_.worth_probing(finding_)) return;

    attempt("probing sizes",
            [&] { (reducer.is_smooth() ? trace_curve : probe_sizes)(lab_, finding_); });
    for (const auto& [activity, probe] :
         {std::pair("probing ranks", &probe_rank), std::pair("probing dtypes", &probe_dtypes),
          std::pair("probing values", &probe_values),
          std::pair("probing attributes", &probe_attributes),
          std::pair("probing outputs", &probe_output),
          std::pair("contrasting operators", &contrast_operators)}) {
      attempt(activity, [&, run_probe = probe] { run_probe(lab_, finding_); });
    }
    Peers peers;
    attempt("contrasting backends", [&] {
      if (options_.peers) peers = options_.peers();
      contrast_backends(lab_, peers, finding_);
    });
    attempt("trying workarounds", [&] { find_workarounds(lab_, peers, finding_); });
  }

 private:
  /// Does one part of the work, unless the user has interrupted or the time is up.
  void attempt(const std::string& activity, const std::function<void()>& work) {
    if (finding_.interrupted || spent_) return;
    if (options_.say) options_.say(activity);
    try {
      work();
    } catch (const OutOfBudget&) {
      spent_ = activity != "reducing";
      finding_.notes.push_back(
          fmt::format("The time budget ended while {}, so that part is incomplete{}.", activity,
                      spent_ ? " and later ones were left out" : ""));
    } catch (const Interrupted&) {
      finding_.interrupted = true;
      finding_.notes.push_back(fmt::format("The search was interrupted while {}.", activity));
    }
  }

  /// Searches reuse workers and cut time limits, so the reduced case is run once more in earnest.
  void confirm() {
    const bool was_stable = finding_.failures == finding_.tries && !unstable_;
    const Result result = lab_.repeat(finding_.reduced, 1)[0];
    const bool holds = same_fault(result, lab_.target());
    if (holds) finding_.result = result;
    if (!holds && result.verdict == Verdict::pass && lab_.target().verdict == Verdict::hang) {
      finding_.notes.emplace_back(
          "Smaller cases are slow, but end within the time limit; this is the original.");
      finding_.general = finding_.reduced = finding_.original;
      finding_.result = finding_.original_result;
      spent_ = true;
    } else {
      measure_rate(lab_, finding_.reduced, !holds || !was_stable, finding_);
    }
  }

  Lab& lab_;
  const ExplainOptions& options_;
  Finding& finding_;
  const bool unstable_;
  bool spent_ = false;
};

}  // namespace

Explanation explain(Runner& runner, const Case& c, const Backend& backend,
                    const ExplainOptions& options) {
  Lab lab(runner, backend);
  Result result = options.known ? *options.known : lab.repeat(c, 1)[0];
  bool unstable = false;
  if (result.verdict == Verdict::pass && input_bytes(c) <= 1 << 23) {
    for (Result& again : lab.repeat(c, kTriesOfAPass)) {
      if (!is_fault(again.verdict) || unstable) continue;
      result = std::move(again);
      unstable = true;
    }
  }
  if (!is_fault(result.verdict)) return {result};

  // What only shows plainly on small integers is explained on those.
  Case start = c;
  const Evaluation* shapes = result.on_exact_values ? lab.shapes(c) : nullptr;
  if (auto exact =
          shapes != nullptr ? with_exact_values(c, *shapes, backend.rules) : std::nullopt) {
    start = std::move(*exact);
    if (Result plain = lab.repeat(start, 1)[0]; plain.verdict == Verdict::wrong)
      result = std::move(plain);
  }
  lab.set_target(result);
  Finding finding{backend, start, start, result, result, start};
  finding.seed = runner.seed();
  Explainer(lab, options, finding, unstable).run();
  // A report needs the expected values, however the search ended.
  if (finding.interrupted) clear_interrupt();
  finding.eager = lab.values(finding.reduced);
  finding.runs = lab.runs();
  return {result, std::move(finding)};
}

}  // namespace opcliff
