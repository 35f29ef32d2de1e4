#pragma once

#include "reduce/prober.h"

namespace opcliff {

/// Holds the smallest case known to fail. A pass only proposes changes; this tests and keeps them.
class Reducer {
 public:
  /// The case must fail, and be valid.
  Reducer(Prober& prober, const Case& c) : prober_(prober), original_(c), best_(c) {}

  /// Runs every pass until none helps. If that throws, `best` is still the best so far.
  void reduce();
  /// Makes the values small literals that read well. They no longer stand for any size then.
  void tidy();

  const Case& best() const { return best_; }
  /// The error faded with size, and had no threshold.
  bool is_smooth() const { return smooth_; }

  /// The prober's count of runs when a step was last dropped.
  int runs_to_last_cut() const { return runs_to_last_cut_; }

  // For passes:
  Prober& prober() const { return prober_; }
  const Evaluation& shapes() const { return *prober_.shapes(best_); }
  /// Keeps the first candidate that fails in the same way. With `any_mismatch`, a wrong result of
  /// any kind will do: steps downstream of a fault can turn wrong values into NaN or a shape.
  bool offer(std::vector<Case> candidates, bool any_mismatch = false);
  void note_smooth() { smooth_ = true; }
  bool has_shrunk() const { return shrunk_; }
  void note_shrunk() { shrunk_ = true; }
  bool was_step(const std::string& input) const { return find_input(original_, input) == nullptr; }

 private:
  Prober& prober_;
  const Case original_;
  Case best_;
  int runs_to_last_cut_ = 0;
  bool smooth_ = false;
  bool shrunk_ = false;
};

/// Each makes at most one change, and says whether it did.
namespace passes {
bool drop_sweep(Reducer& reducer);
bool export_modules(Reducer& reducer);
bool drop_outputs(Reducer& reducer);
bool cut_tail(Reducer& reducer);
bool cut_head(Reducer& reducer);
bool bypass_steps(Reducer& reducer);
bool generalise_values(Reducer& reducer);
bool plain_inputs(Reducer& reducer);
bool plain_dtypes(Reducer& reducer);
bool reset_attributes(Reducer& reducer);
bool lower_rank(Reducer& reducer);
bool shrink_dimensions(Reducer& reducer);
bool gather_sizes(Reducer& reducer);
bool keep_worst_element(Reducer& reducer);
bool name_overloads(Reducer& reducer);
bool plain_names(Reducer& reducer);
bool literal_values(Reducer& reducer);
}  // namespace passes

/// The case with the steps named replaced by inputs that hold what they computed in eager mode.
std::optional<Case> with_recorded(Prober& prober, const Case& c,
                                  const std::set<std::string>& steps);

/// The step with the parameter at `position` at its default. Nothing if it is, or has none.
std::optional<Step> with_default(Step step, const StepTrace& trace, size_t position);

}  // namespace opcliff
