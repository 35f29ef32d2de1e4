#include "reduce/reducer.h"

#include "graph/wire.h"
#include "support/log.h"
#include "support/text.h"

namespace opcliff {

Reducer::Reducer(Prober& prober, const Case& c, std::span<const Pass> passes)
    : prober_(prober),
      passes_(passes),
      original_(c),
      best_(c),
      shapes_(prober.shapes(c)),
      cost_(cost_of(c, *shapes_)) {}

void Reducer::reduce() {
  for (int before = -1; before != changes_;) {
    before = changes_;
    run_phase(Pass::Phase::search);
  }
  run_phase(Pass::Phase::naming);
}

void Reducer::run_phase(Pass::Phase phase) {
  for (const Pass& pass : passes_) {
    if (pass.phase == phase) run_pass(pass);
  }
}

void Reducer::run_pass(const Pass& pass) {
  pass_ = &pass;
  const Cost first_cost = cost_;
  const int first_change = changes_;
  const int first_run = prober_.runs();
  const auto log_gain = [&](const char* ending) {
    const int runs = prober_.runs() - first_run;
    // Most passes have nothing to try in most rounds, and a line for each would hide the others.
    if (!is_verbose() || (runs == 0 && changes_ == first_change)) return;
    std::string gain = cost_change_text(first_cost, cost_);
    if (gain.empty()) gain = changes_ > first_change ? "changed the case" : "no gain";
    log_pass(fmt::format("{}, in {}{}", gain, plural(runs, "run"), ending));
  };
  try {
    for (bool again = true; again;) {
      const int before = changes_;
      pass.run(*this);
      again = changes_ > before && pass.phase == Pass::Phase::search;
    }
  } catch (...) {
    log_gain(", and was cut short");
    throw;
  }
  log_gain("");
}

bool Reducer::offer(std::vector<Case> candidates, bool any_mismatch) {
  if (candidates.empty()) return false;
  std::set<std::string> seen = {content_hash(best_)};
  for (size_t next = 0; next < candidates.size();) {
    std::vector<Case> batch;
    for (; next < candidates.size() && batch.size() < prober_.jobs(); ++next) {
      Case& c = candidates[next];
      if (seen.insert(content_hash(c)).second && is_worth_running(c)) batch.push_back(std::move(c));
    }
    const std::vector<Trial> trials = prober_.run(batch);
    for (size_t i = 0; i < trials.size(); ++i) {
      const Result& result = trials[i].result;
      const bool also_wrong =
          result.verdict == Verdict::wrong && prober_.target().verdict == Verdict::wrong;
      if (trials[i].sign != Sign::fails && !(any_mismatch && also_wrong)) continue;
      keep(std::move(batch[i]), result);
      return true;
    }
  }
  return false;
}

bool Reducer::is_worth_running(const Case& candidate) {
  const Evaluation* shapes = candidate.steps.empty() ? nullptr : prober_.shapes(candidate);
  if (shapes == nullptr) return false;
  const Cost cost = cost_of(candidate, *shapes);
  if (cost < cost_ || free_changes_[pass_] < pass_->free_changes) return true;
  const std::string change = cost_change_text(cost_, cost);
  log_pass("refused a candidate that costs no less" + (change.empty() ? "" : ": " + change));
  return false;
}

void Reducer::keep(Case candidate, const Result& result) {
  shapes_ = prober_.shapes(candidate);
  Cost cost = cost_of(candidate, *shapes_);
  if (cost >= cost_) ++free_changes_[pass_];
  if (cost.steps < cost_.steps) runs_to_last_cut_ = prober_.runs();
  best_ = std::move(candidate);
  cost_ = std::move(cost);
  ++changes_;
  // A crash is always compared with the first one, so that small differences cannot add up.
  // Where a fault shows in both ways, a crash is far quicker to prove.
  if (prober_.target().mismatch) prober_.set_target(result);
}

void Reducer::log_pass(const std::string& text) const {
  log_line("{} on {}: pass {}: {}", original_.id, prober_.backend().name, pass_->name, text);
}

}  // namespace opcliff
