#include "explain/explainer.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "finding/pattern.h"
#include "graph/sweep.h"
#include "oracle/other_values.h"
#include "reduce/reducer.h"
#include "result/symptoms.h"
#include "space/kernel_space.h"
#include "support/clock.h"
#include "support/error.h"
#include "support/interrupt.h"
#include "support/log.h"
#include "support/text.h"

namespace opcliff {
namespace {

constexpr int kTriesOfAPass = 7;
constexpr int kTriesOfAFailure = 4;
constexpr int kTriesForARate = 24;
/// The most times that one case is run before its pass is believed.
constexpr int kMostTries = 40;
/// A case with more input than this is too slow to repeat.
constexpr int64_t kMostRepeatedBytes = 1 << 23;
/// A case with at most this much input cannot be merely slow: if it times out, it hangs.
constexpr int64_t kQuickBytes = 1 << 12;
constexpr int64_t kFewestSureElements = 256;
/// How long a probe for conditions may take: in seconds, or in runs of the reduced case.
constexpr double kLeastPatience = 10;
constexpr double kRunsOfPatience = 20;
/// Hundreds of them must fit a budget of a minute, unless the failing case is slow itself.
constexpr double kSecondsOfAKernelProbe = 0.25;
/// What tidying and confirming get, beyond the time for reduction.
constexpr double kSecondsToConfirm = 20;

/// Where a special value lands changes with the size, so a larger case may pass by luck.
void drop_chance_bounds(Finding& finding) {
  const auto is_sprinkled = [](const Input& input) { return !input.spec.sprinkle.empty(); };
  if (std::ranges::none_of(finding.general.inputs, is_sprinkled)) return;
  std::erase_if(finding.conditions, [](const Condition& each) {
    return each.quantity <= Condition::Quantity::product && each.max.value_or(0) > 1 &&
           *each.max < kFewestSureElements;
  });
}

bool is_slow(const Result& result, const Case& c) {
  return result.verdict == Verdict::hang || input_bytes(c) > kMostRepeatedBytes;
}

/// Reduction keeps the kind of failure, and two faults of one operator can fail alike.
void check_against_original(Prober& prober, Finding& finding) {
  const Case& original = finding.original;
  const auto meets = [&](const std::vector<Condition>& conditions) {
    const Pattern pattern{finding.reduced, conditions, finding.siblings};
    return !find_matches(pattern, original, *prober.shapes(original), Match::lenient, 1).empty();
  };
  std::vector<Condition> sizes = finding.conditions;
  // Reduction only shrinks, so it cannot have crossed a lower bound.
  std::erase_if(sizes, [](const Condition& each) {
    return !each.max && (!is_on_size(each) || (each.min && each.gaps.empty()));
  });
  if (sizes.empty() || !meets({}) || meets(sizes)) return;
  finding.notes.push_back(fmt::format(
      "The original case ({}) misses these conditions on sizes, so it may show a second fault: {}.",
      one_line(inputs_text(original), 160), headline(finding.original_result)));
}

/// The case after each of these changes of its values. Nothing if there are none, or one fails.
std::optional<Case> on_values(Prober& prober, const Case& c,
                              const std::vector<OtherValues>& changes) {
  std::optional<Case> other;
  for (const OtherValues values : changes) {
    const Case before = other.value_or(c);
    const Evaluation* shapes = prober.shapes(before);
    if (shapes == nullptr) return std::nullopt;
    other = with_values(values, before, *shapes, prober.backend().rules, prober.seed(),
                        [&](const Case& each) { return prober.values(each); });
    if (!other) break;
  }
  return other;
}

}  // namespace

Result Explainer::open(const Case& c, const std::optional<Result>& known) {
  confirmed_ = known.has_value();
  if (prober_.backend().runs_kernels && !c.later_calls.empty()) prober_.isolate();
  if (const auto& space = prober_.backend().space)
    prober_.set_slowest(std::max(kSecondsOfAKernelProbe, 4 * space->seconds_for(c)));
  Result result = known ? *known : prober_.repeat(c, 1)[0];
  Rate seen = result.rate.value_or(Rate{1, 1});
  const bool ran = result.verdict == Verdict::pass || result.verdict == Verdict::inconclusive ||
                   result.verdict == Verdict::fallback;
  if (ran && input_bytes(c) <= kMostRepeatedBytes) {
    seen = {0, 1 + kTriesOfAPass};
    for (Result& again : prober_.repeat(c, kTriesOfAPass)) {
      if (is_fault(again.verdict) && seen.failures++ == 0) result = std::move(again);
    }
  }
  if (!is_fault(result.verdict)) return result;

  // What only shows plainly on other values is explained on those.
  Case start = prober_.with_chosen_gradients(c);
  if (auto other = on_values(prober_, start, result.other_values)) {
    if (Result plain = prober_.repeat(*other, 1)[0]; plain.verdict == result.verdict) {
      start = std::move(*other);
      result = std::move(plain);
    }
  }
  prober_.set_target(result);
  if (is_giant(start)) prober_.expect_strays();
  finding_ = {{{start}, result}, prober_.backend()};
  finding_.original = finding_.general = start;
  finding_.seed = prober_.seed();
  set_rate(seen);
  finding_.original_result = finding_.result;
  return finding_.result;
}

void Explainer::reduce(double seconds) {
  if (prober_.shapes(finding_.original) == nullptr) {
    finding_.notes.emplace_back("The case was not reduced, as eager PyTorch rejects it.");
    finding_.depth = Depth::complete;
    return;
  }
  prober_.set_deadline(after(seconds));
  const Rate seen{finding_.failures, finding_.tries};
  if (!confirmed_ || seen.failures < seen.runs) {
    attempt("checking the failure", [&] { measure_rate(finding_.original, seen); });
    finding_.original_result.rate = finding_.result.rate;
    // Each step of a reduction would take dozens of runs, and could not be relied on.
    if (give_up_if_rare()) return;
  }
  Reducer reducer(prober_, finding_.original,
                  prober_.backend().space ? kernel_passes() : reduction_passes());
  attempt("reducing", [&] { reducer.reduce(); }, true);
  finding_.general = reducer.best();
  smooth_ = reducer.is_smooth();
  runs_to_last_cut_ = reducer.runs_to_last_cut();
  prober_.set_deadline(
      std::max(prober_.deadline(), after(std::min(kSecondsToConfirm, seconds / 2))));
  attempt("tidying", [&] { reducer.tidy(); });
  finding_.reduced = reducer.best();
  finding_.result = prober_.target();
  set_rate({finding_.failures, finding_.tries});
  attempt("confirming", [&] { confirm(); });
  give_up_if_rare();
}

void Explainer::find_conditions(double seconds) {
  if (!can_go_on()) return;
  prober_.set_deadline(after(seconds));
  // A probe may grow a case along an axis that its time grows steeply with.
  prober_.set_patience(std::max(kLeastPatience, kRunsOfPatience * seconds_of_a_run_));
  const Finding before = finding_;
  // Where part of a graph may fall back, a case's neighbours can change where it runs.
  if (!prober_.backend().accelerator) prober_.share_beside(finding_.general);
  if (!probe()) return;
  bool agrees = true;
  if (!attempt("checking the shared runs",
               [&] { agrees = prober_.end_sharing(finding_.experiments); }))
    return;
  if (!agrees) finding_ = before;
  if (!agrees && !probe()) return;
  bool slipped = false;
  attempt("checking the passes", [&] { slipped = has_slipped(); });
  if (slipped) {
    // A pass was believed too soon, so all that the probes have concluded is in doubt.
    const Rate seen{finding_.failures, finding_.tries};
    finding_ = before;
    set_rate(seen);
    if (!attempt("measuring the rate", [&] { measure_rate(finding_.reduced, seen); }) ||
        give_up_if_rare() || !probe())
      return;
  }
  finding_.depth = Depth::bounded;
  if (prober_.has_seen_both()) {
    finding_.notes.emplace_back(
        "Some of the failing runs crashed, and others gave wrong values. A stray access to memory "
        "can do either.");
  }
  if (prober_.evasions() > 0) {
    finding_.notes.push_back(
        fmt::format("The backend moved {} off the device. They count neither way, so the fault may "
                    "reach further than could be seen.",
                    plural(prober_.evasions(), "case")));
  }
  // A kernel's hunt goes on with such a case itself.
  if (prober_.backend().space) return;
  attempt("checking the conditions", [&] { check_against_original(prober_, finding_); });
}

/// False if it was cut short.
bool Explainer::probe() {
  using Probe = void (*)(Prober&, Finding&);
  std::vector<std::pair<const char*, Probe>> probes = {
      {"probing sizes", smooth_ ? trace_curve : probe_sizes},
      {"probing ranks", probe_rank},
      {"probing dtypes", probe_dtypes},
      {"probing values", probe_values},
      {"probing attributes", probe_attributes},
      {"probing outputs", probe_output},
      {"contrasting operators", contrast_operators}};
  if (prober_.backend().space) {
    probes = {{"probing layouts, values and arguments", probe_facets},
              {"probing sizes", smooth_ ? trace_curve : probe_kernel_sizes},
              {"probing ranks", probe_kernel_rank}};
  } else if (prober_.backend().runs_kernels) {
    // A kernel has no operators to contrast, and no step can follow it.
    probes.resize(probes.size() - 2);
  } else if (is_symbolic(finding_.general)) {
    probes.erase(probes.begin());
    probes[0] = {"probing symbolic sizes", probe_sweep};
  }
  probes.insert(probes.begin(), {"probing calls and gradients", probe_calling});
  for (const auto& [activity, each] : probes) {
    if (!attempt(activity, [&, run = each] { run(prober_, finding_); })) return false;
    drop_chance_bounds(finding_);
  }
  return true;
}

void Explainer::find_cause(double seconds, const std::function<Peers()>& find_peers) {
  if (!can_go_on()) return;
  prober_.set_deadline(after(seconds));
  prober_.set_patience(HUGE_VAL);
  if (prober_.backend().runs_kernels) {
    if (attempt("contrasting memory", [&] { contrast_memory(prober_, finding_); }))
      finding_.depth = Depth::complete;
    return;
  }
  Peers peers;
  attempt("contrasting backends", [&] {
    if (find_peers) peers = find_peers();
    contrast_backends(prober_, peers, finding_);
  });
  if (attempt("trying workarounds", [&] { find_workarounds(prober_, peers, finding_); })) {
    finding_.depth = Depth::complete;
  }
}

bool Explainer::can_go_on() const {
  return !finding_.interrupted && !spent_ && finding_.depth != Depth::complete;
}

const Finding& Explainer::finding() {
  if (!finding_.eager) finding_.eager = prober_.values(failing_sample(finding_));
  finding_.runs = prober_.runs();
  return finding_;
}

bool Explainer::attempt(const std::string& activity, const std::function<void()>& work,
                        bool has_own_budget) {
  if (finding_.interrupted || spent_) return false;
  if (say_) say_(activity);
  log_line("{} on {}: {}", finding_.original.id, finding_.backend.name, activity);
  try {
    work();
    return true;
  } catch (const OutOfBudget&) {
    spent_ = !has_own_budget;
    finding_.notes.push_back(
        fmt::format("The time budget ended while {}, so that part is incomplete{}.", activity,
                    spent_ ? " and later ones were left out" : ""));
  } catch (const Error& problem) {
    // What is known already is worth a finding, and a hunt has other failures.
    spent_ = true;
    finding_.notes.push_back(
        fmt::format("The search stopped while {}: {}.", activity, problem.what()));
  } catch (const Interrupted&) {
    finding_.interrupted = true;
    finding_.notes.push_back(fmt::format("The search was interrupted while {}.", activity));
  }
  return false;
}

void Explainer::set_rate(Rate rate) {
  finding_.failures = rate.failures;
  finding_.tries = rate.runs;
  finding_.result.rate = rate.failures < rate.runs ? std::optional(rate) : std::nullopt;
}

/// A run that was skipped or inconclusive counts for nothing.
Rate Explainer::count_failures(const Case& c, int tries) {
  Rate rate;
  for (const Result& result : prober_.repeat(c, tries)) {
    if (result.verdict == Verdict::skipped || result.verdict == Verdict::inconclusive) continue;
    const Rate own = result.rate.value_or(Rate{1, 1});
    rate.failures += prober_.fails_like_target(result) ? own.failures : 0;
    rate.runs += own.runs;
  }
  return rate;
}

/// Sets the finding's rate, and how often the prober must see a pass before believing it. `seen` is
/// what the case has done so far, which includes a failure. With `in_doubt`, a few failures in a
/// row do not make it steady.
void Explainer::measure_rate(const Case& c, Rate seen, bool in_doubt) {
  const auto add = [&](int tries) {
    const Rate more = count_failures(c, tries);
    seen = {seen.failures + more.failures, seen.runs + more.runs};
    set_rate(seen);
  };
  set_rate(seen);
  const bool slow = is_slow(prober_.target(), c);
  if (seen.failures == seen.runs && !in_doubt) {
    if (!slow) add(confirmed_ ? kTriesOfAFailure / 2 : kTriesOfAFailure);
    if (seen.failures == seen.runs) return;
  }
  add(slow ? kTriesOfAFailure : kTriesForARate);
  // The true rate may be lower than the measured one, so a standard error is taken off.
  const double measured = static_cast<double>(seen.failures) / seen.runs;
  const double rate =
      std::clamp(measured - std::sqrt(measured * (1 - measured) / seen.runs), 0.01, 0.9);
  // Enough that a failing case gets through them all about once in a thousand times.
  const auto tries = static_cast<int>(std::ceil(std::log(0.001) / std::log(1 - rate)));
  rare_ = tries > kMostTries;
  prober_.set_tries(std::min(tries, kMostTries));
}

/// Ends the study of a rare fault, whose finding then states no conditions.
bool Explainer::give_up_if_rare() {
  if (!rare_) return false;
  finding_.notes.push_back(
      fmt::format("It failed in {} of {} runs. That is too seldom for a pass to mean anything, so "
                  "no conditions were looked for, and the operators may not be the cause.",
                  finding_.failures, finding_.tries));
  finding_.depth = Depth::complete;
  return true;
}

/// A fault that shows nine times in ten will often seem steady, and its lapses then look like
/// conditions. So where there are any, the case and some of the passes are run again.
bool Explainer::has_slipped() {
  const Case& c = finding_.reduced;
  const auto passed = [](const Experiment& each) { return each.trial.sign == Sign::passes; };
  if (finding_.failures < finding_.tries || is_slow(prober_.target(), c) ||
      (std::ranges::none_of(finding_.experiments, passed) && finding_.notes.empty()))
    return false;
  Rate more = count_failures(c, kTriesOfAFailure);
  if (!prober_.passes_repeat(finding_.experiments)) ++more.runs;
  set_rate({finding_.failures + more.failures, finding_.tries + more.runs});
  return more.failures < more.runs;
}

/// A search reuses workers and shortens time limits, so the reduced case is run once more without
/// either.
void Explainer::confirm() {
  const bool was_steady = finding_.failures == finding_.tries;
  const auto began = Clock::now();
  const Result result = prober_.repeat(finding_.reduced, 1)[0];
  if (prober_.fails_like_target(result)) {
    seconds_of_a_run_ = seconds_since(began);
    if (result.verdict == finding_.result.verdict) finding_.result = result;
    measure_rate(finding_.reduced, result.rate.value_or(Rate{1, 1}), !was_steady);
    return;
  }
  const bool ended = was_compared(result.verdict) || result.verdict == Verdict::inconclusive;
  // A case that is merely slow is reduced to the size that just reaches the time limit. One that
  // has hung at any size, and now ends at once, has an unstable fault.
  const int64_t bytes = input_bytes(finding_.reduced);
  const bool near_limit = seconds_since(began) > kHangProbeSeconds / 2 ||
                          (bytes > kQuickBytes && bytes < input_bytes(finding_.original));
  only_slow_ = prober_.target().verdict == Verdict::hang && ended && was_steady && near_limit;
  if (only_slow_) {
    finding_.notes.emplace_back(
        "Smaller cases are slow, but end within the time limit; this is the original.");
    finding_.general = finding_.reduced = finding_.original;
    finding_.result = finding_.original_result;
    finding_.depth = Depth::complete;
  } else if (result.verdict == Verdict::skipped || result.verdict == Verdict::inconclusive) {
    measure_rate(finding_.reduced, {1, 1}, !was_steady);
  } else {
    measure_rate(finding_.reduced, {1, 2});
  }
}

}  // namespace opcliff
