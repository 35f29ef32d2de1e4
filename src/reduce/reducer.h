#pragma once

// Shrinks a failing case. A pass (passes.cpp) proposes candidates; the Reducer runs them, and keeps
// the first that fails in the same way. The passes are repeated until none changes the case.
//
// Why that ends, with no budget and whatever the passes do: a candidate is kept only if its Cost is
// lower than that of the best case so far. A Cost is a list of counts, none negative, compared in
// order, and such a list cannot fall for ever. So two passes that undo each other cannot cycle:
// one of the two changes raises the cost, and is refused before it is run. A pass that translates
// or tidies a case may make a fixed number of changes that do not lower the cost
// (`Pass::free_changes`), and so can restart the fall only that often.

#include <span>
#include <string_view>

#include "reduce/cost.h"
#include "reduce/prober.h"

namespace opcliff {

class Reducer;

struct Pass {
  enum class Phase : uint8_t {
    search,  ///< Repeated until it changes nothing.
    naming,  ///< Run once, when the search has ended.
    tidying  ///< Run once, by `Reducer::tidy`.
  };

  /// As `--verbose` shows it.
  std::string_view name;
  /// Offers candidates, and returns once one is kept.
  void (*run)(Reducer&) = nullptr;
  Phase phase = Phase::search;
  /// How many of its changes in one reduction need not lower the cost.
  int free_changes = 0;
};

/// Every pass, in the order in which they are run.
std::span<const Pass> reduction_passes();
/// Those for a backend that has a kernel's space.
std::span<const Pass> kernel_passes();

/// Holds the smallest case known to fail.
class Reducer {
 public:
  /// The case must fail, and be valid. The passes must outlive the Reducer.
  Reducer(Prober& prober, const Case& c, std::span<const Pass> passes = reduction_passes());

  /// Runs the search and naming passes. If that throws, `best` is still the best so far.
  void reduce();
  /// Makes the values small literals that read well. Unlike recipes, those fit only one size.
  void tidy() { run_phase(Pass::Phase::tidying); }

  const Case& best() const { return best_; }
  /// Whether the error fades as the size falls, and so has no threshold to shrink to.
  bool is_smooth() const { return smooth_; }
  /// The prober's count of runs when a step was last dropped.
  int runs_to_last_cut() const { return runs_to_last_cut_; }

  // For passes:
  Prober& prober() const { return prober_; }
  const Evaluation& shapes() const { return *shapes_; }
  /// Keeps the first candidate that costs less and fails in the same way, and says whether there
  /// was one. With `any_mismatch`, a wrong result of any kind will do: steps downstream of a fault
  /// can turn wrong values into NaN or a wrong shape.
  bool offer(std::vector<Case> candidates, bool any_mismatch = false);
  void note_smooth() { smooth_ = true; }
  /// Whether any axis has been shortened by bisection.
  bool has_shrunk() const { return shrunk_; }
  void note_shrunk() { shrunk_ = true; }
  /// Whether the input was made by a pass, and is not one of the original's.
  bool was_step(const std::string& input) const { return find_input(original_, input) == nullptr; }

 private:
  void run_phase(Pass::Phase phase);
  void run_pass(const Pass& pass);
  bool is_worth_running(const Case& candidate);
  void keep(Case candidate, const Result& result);
  void log_pass(const std::string& text) const;

  Prober& prober_;
  const std::span<const Pass> passes_;
  const Case original_;
  Case best_;
  /// Of `best_`. The prober owns the shapes.
  const Evaluation* shapes_;
  Cost cost_;
  /// The pass that is running.
  const Pass* pass_ = nullptr;
  /// How many candidates have been kept; and by each pass, how many that did not lower the cost.
  int changes_ = 0;
  std::map<const Pass*, int> free_changes_;
  int runs_to_last_cut_ = 0;
  bool smooth_ = false;
  bool shrunk_ = false;
};

}  // namespace opcliff
