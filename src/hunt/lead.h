#pragma once

#include "run/runner.h"

namespace opcliff {

/// A case that was `wrong`, `crash` or `hang`.
struct Lead {
  std::shared_ptr<const Case> c;
  Result result;
  std::string subject, family;
  /// The case as operators, and its trace.
  Case graph;
  Evaluation shapes;
  /// How the backend holds a dtype, if that accounts for the failure. See hunt/narrowing.h.
  std::string narrowing;
  /// How many cases it stands for.
  int64_t cases = 1;
  /// It is made of cases that each pass alone.
  bool needs_pack = false;
};

/// Fills in the lead's `graph`, `shapes` and `narrowing`.
Lead traced(Runner& runner, const Backend& backend, Lead lead);

}  // namespace opcliff
