#pragma once

#include "run/runner.h"

namespace opcliff {

/// About how many bytes running and judging a case takes.
struct Footprint {
  double host = 0;
  /// On an accelerator that has memory of its own.
  double device = 0;
  /// The part of `host` that only the float64 runs need.
  double noise = 0;
};

/// False if the case is small enough to run without an estimate.
bool may_be_large(const Case& c);

/// `shapes` is null if they cannot be known without running the case. `by_rows` says that the
/// reference gets only a few of its rows.
Footprint estimate_footprint(const Task& task, const Evaluation* shapes, int samples, bool by_rows);

}  // namespace opcliff
