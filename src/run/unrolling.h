#pragma once

#include "run/executor.h"
#include "run/runner.h"

// Eager PyTorch on a case with several calls or a backward pass. See graph/calls.h.

namespace opcliff {

/// Runs the case unrolled, and says what each output is. `upstream` is the layout for a case that
/// has not chosen one.
EagerRun evaluate_unrolled(const Executor& executor, const EagerJob& job, const Inputs& inputs,
                           bool schemas = false, Upstream upstream = Upstream::contiguous);

/// A case whose gradients have been chosen.
struct Differentiated {
  /// It has no backward pass if nothing that it gives could have a gradient.
  Case c;
  /// If that is because eager PyTorch raises: its exception.
  std::string refusal;
  /// Autograd goes back from some result. If not, a backend's gradients must all be 0.
  bool tracked = true;
};

/// Marks each input that eager PyTorch can differentiate, unless the case has chosen its own.
Differentiated choose_gradients(Case c, const std::function<EagerRun(const Case&)>& evaluate);
Differentiated choose_gradients(Case c, Runner& runner, const Backend& backend);

/// Whether autograd can go back from any result of a run whose outputs lie as eager's do.
bool has_tracked_result(const Evaluation& eager, const Views& views);

}  // namespace opcliff
