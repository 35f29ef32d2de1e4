#include "reduce/reducer.h"

#include <array>

#include "graph/wire.h"

namespace opcliff {
namespace {

using Pass = bool (*)(Reducer&);

/// Cheap and far-reaching first: each step dropped makes all later tries faster.
constexpr std::array<Pass, 14> kPasses = {
    passes::drop_sweep,        passes::export_modules,    passes::drop_outputs,
    passes::cut_tail,          passes::cut_head,          passes::bypass_steps,
    passes::generalise_values, passes::plain_inputs,      passes::plain_dtypes,
    passes::reset_attributes,  passes::lower_rank,        passes::shrink_dimensions,
    passes::gather_sizes,      passes::keep_worst_element};

}  // namespace

bool Reducer::offer(std::vector<Case> candidates, bool any_mismatch) {
  std::set<std::string> seen = {content_hash(best_)};
  for (size_t next = 0; next < candidates.size();) {
    std::vector<Case> batch;
    for (; next < candidates.size() && batch.size() < prober_.jobs(); ++next) {
      Case& c = candidates[next];
      if (!c.steps.empty() && seen.insert(content_hash(c)).second && prober_.shapes(c) != nullptr) {
        batch.push_back(std::move(c));
      }
    }
    const std::vector<Trial> trials = prober_.run(batch);
    for (size_t i = 0; i < trials.size(); ++i) {
      const Result& result = trials[i].result;
      const bool also_wrong =
          result.verdict == Verdict::wrong && prober_.target().verdict == Verdict::wrong;
      if (trials[i].sign != Sign::fails && !(any_mismatch && also_wrong)) continue;
      if (batch[i].steps.size() < best_.steps.size()) runs_to_last_cut_ = prober_.runs();
      best_ = std::move(batch[i]);
      // A crash is always held against the first one, so that small differences cannot add up.
      if (result.mismatch) prober_.set_target(result);
      return true;
    }
  }
  return false;
}

void Reducer::reduce() {
  for (bool changed = true; changed;) {
    changed = false;
    for (const Pass pass : kPasses) {
      while (pass(*this)) changed = true;
    }
  }
  passes::name_overloads(*this);
  passes::plain_names(*this);
}

void Reducer::tidy() { passes::literal_values(*this); }

}  // namespace opcliff
