#pragma once

#include "explain/probes.h"

namespace opcliff {

struct ExplainOptions {
  double budget_seconds = 600;
  /// Called when they are first needed, as finding them can take seconds.
  std::function<Peers()> peers;
  /// Hears what is being done.
  std::function<void(const std::string&)> say;
  /// The case's result, if it has just been run and confirmed.
  std::optional<Result> known;
};

struct Explanation {
  /// What the case gave: its failure, if it failed in any run.
  Result result;
  /// Nothing if the backend showed no fault.
  std::optional<Finding> finding;
};

/// Reduces a failing case, finds its boundary and its cause, and tries workarounds. When the
/// budget ends or the user interrupts, it gives what it has; the interrupt is then cleared, and
/// marked in the finding.
Explanation explain(Runner& runner, const Case& c, const Backend& backend,
                    const ExplainOptions& options);

}  // namespace opcliff
