#include "explain/inquiry.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "explain/reducer.h"
#include "explain/signature.h"
#include "graph/sweep.h"
#include "known/pattern.h"
#include "process/child.h"
#include "process/interrupt.h"
#include "support/error.h"
#include "support/text.h"

namespace opcliff {
namespace {

constexpr int kTriesOfAPass = 7;
constexpr int kTriesOfAFailure = 4;
constexpr int kTriesForARate = 24;
/// A case with more input than this is too slow to repeat.
constexpr int64_t kMostRepeatedBytes = 1 << 23;
constexpr int64_t kFewestSureElements = 256;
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

/// Reduction keeps the kind of failure, and two faults of one operator can fail alike.
void check_against_original(Lab& lab, Finding& finding) {
  const Case& original = finding.original;
  const auto meets = [&](const std::vector<Condition>& conditions) {
    const Pattern pattern{finding.reduced, conditions, finding.failing_siblings};
    return !find_matches(pattern, original, *lab.shapes(original), Match::lenient, 1).empty();
  };
  std::vector<Condition> sizes = finding.conditions;
  std::erase_if(sizes, [](const Condition& each) { return !each.max; });
  if (sizes.empty() || !meets({}) || meets(sizes)) return;
  finding.notes.push_back(fmt::format(
      "The original case ({}) is past these upper bounds, so it may show a second fault: {}.",
      one_line(inputs_text(original), 160), headline(finding.original_result)));
}

}  // namespace

Result Inquiry::open(const Case& c, const std::optional<Result>& known) {
  confirmed_ = known.has_value();
  Result result = known ? *known : lab_.repeat(c, 1)[0];
  if (result.verdict == Verdict::pass && input_bytes(c) <= kMostRepeatedBytes) {
    for (Result& again : lab_.repeat(c, kTriesOfAPass)) {
      if (!is_fault(again.verdict) || unstable_) continue;
      result = std::move(again);
      unstable_ = true;
    }
  }
  if (!is_fault(result.verdict)) return result;

  // What only shows plainly on other values is explained on those.
  Case start = c;
  const Evaluation* shapes = result.other_values ? lab_.shapes(c) : nullptr;
  if (auto other = shapes != nullptr ? with_values(*result.other_values, c, *shapes,
                                                   lab_.backend().rules, lab_.seed())
                                     : std::nullopt) {
    if (Result plain = lab_.repeat(*other, 1)[0]; plain.verdict == result.verdict) {
      start = std::move(*other);
      result = std::move(plain);
    }
  }
  lab_.set_target(result);
  finding_ = {lab_.backend(), start, start, result, result, start};
  finding_.seed = lab_.seed();
  return result;
}

void Inquiry::reduce(double seconds) {
  if (lab_.shapes(finding_.original) == nullptr) {
    finding_.notes.emplace_back("The case was not reduced, as eager PyTorch rejects it.");
    finding_.depth = Depth::complete;
    return;
  }
  lab_.set_deadline(after(seconds));
  if (!confirmed_)
    attempt("checking the failure", [&] { measure_rate(finding_.original, unstable_); });
  Reducer reducer(lab_, finding_.original);
  attempt("reducing", [&] { reducer.reduce(); });
  finding_.general = reducer.best();
  smooth_ = reducer.is_smooth();
  runs_to_last_cut_ = reducer.runs_to_last_cut();
  lab_.set_deadline(std::max(lab_.deadline(), after(std::min(kSecondsToConfirm, seconds / 2))));
  attempt("tidying", [&] { reducer.tidy(); });
  finding_.reduced = reducer.best();
  finding_.result = lab_.target();
  attempt("confirming", [&] { confirm(); });
}

void Inquiry::find_conditions(double seconds) {
  if (!can_go_on()) return;
  lab_.set_deadline(after(seconds));
  using Probe = void (*)(Lab&, Finding&);
  std::vector<std::pair<const char*, Probe>> probes = {
      {"probing sizes", smooth_ ? trace_curve : probe_sizes},
      {"probing ranks", probe_rank},
      {"probing dtypes", probe_dtypes},
      {"probing values", probe_values},
      {"probing attributes", probe_attributes},
      {"probing outputs", probe_output},
      {"contrasting operators", contrast_operators}};
  if (is_symbolic(finding_.general)) {
    probes.erase(probes.begin());
    probes[0] = {"probing symbolic sizes", probe_sweep};
  }
  for (const auto& [activity, probe] : probes) {
    if (!attempt(activity, [&, run = probe] { run(lab_, finding_); })) return;
    drop_chance_bounds(finding_);
  }
  finding_.depth = Depth::bounded;
  attempt("checking the conditions", [&] { check_against_original(lab_, finding_); });
}

void Inquiry::find_cause(double seconds, const std::function<Peers()>& find_peers) {
  if (!can_go_on()) return;
  lab_.set_deadline(after(seconds));
  Peers peers;
  attempt("contrasting backends", [&] {
    if (find_peers) peers = find_peers();
    contrast_backends(lab_, peers, finding_);
  });
  if (attempt("trying workarounds", [&] { find_workarounds(lab_, peers, finding_); })) {
    finding_.depth = Depth::complete;
  }
}

bool Inquiry::can_go_on() const {
  return !finding_.interrupted && !spent_ && finding_.depth != Depth::complete;
}

const Finding& Inquiry::finding() {
  if (!finding_.eager) finding_.eager = lab_.values(failing_sample(finding_));
  finding_.runs = lab_.runs();
  return finding_;
}

bool Inquiry::attempt(const std::string& activity, const std::function<void()>& work) {
  if (finding_.interrupted || spent_) return false;
  if (say_) say_(activity);
  try {
    work();
    return true;
  } catch (const OutOfBudget&) {
    spent_ = activity != "reducing";
    finding_.notes.push_back(
        fmt::format("The time budget ended while {}, so that part is incomplete{}.", activity,
                    spent_ ? " and later ones were left out" : ""));
  } catch (const Error& problem) {
    // What is known already is worth a finding, and a hunt has other leads.
    spent_ = true;
    finding_.notes.push_back(
        fmt::format("The search stopped while {}: {}.", activity, problem.what()));
  } catch (const Interrupted&) {
    finding_.interrupted = true;
    finding_.notes.push_back(fmt::format("The search was interrupted while {}.", activity));
  }
  return false;
}

/// Sets the finding's rate, and how often the lab must see a pass before believing it.
void Inquiry::measure_rate(const Case& c, bool known_unstable) {
  const auto count = [&](int tries) {
    const std::vector<Result> results = lab_.repeat(c, tries);
    finding_.tries = tries;
    finding_.failures = static_cast<int>(std::ranges::count_if(
        results, [&](const Result& result) { return same_fault(result, lab_.target()); }));
  };
  const bool slow = lab_.target().verdict == Verdict::hang || input_bytes(c) > kMostRepeatedBytes;
  if (!known_unstable) {
    if (slow) return;
    count(confirmed_ ? kTriesOfAFailure / 2 : kTriesOfAFailure);
    if (finding_.failures == finding_.tries) return;
  }
  count(slow ? kTriesOfAFailure : kTriesForARate);
  const double rate = std::clamp((finding_.failures + 0.5) / (finding_.tries + 2), 0.1, 0.9);
  // Enough that a failing case gets through them all about once in a thousand times.
  lab_.set_tries(std::min(30, static_cast<int>(std::ceil(std::log(0.001) / std::log(1 - rate)))));
}

/// Searches reuse workers and cut time limits, so the reduced case is run once more in earnest.
void Inquiry::confirm() {
  const bool was_stable = finding_.failures == finding_.tries && !unstable_;
  const Result result = lab_.repeat(finding_.reduced, 1)[0];
  const bool holds = same_fault(result, lab_.target());
  if (holds) finding_.result = result;
  if (!holds && result.verdict == Verdict::pass && lab_.target().verdict == Verdict::hang) {
    finding_.notes.emplace_back(
        "Smaller cases are slow, but end within the time limit; this is the original.");
    finding_.general = finding_.reduced = finding_.original;
    finding_.result = finding_.original_result;
    finding_.depth = Depth::complete;
    only_slow_ = true;
  } else {
    measure_rate(finding_.reduced, !holds || !was_stable);
  }
}

}  // namespace opcliff
