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

/// The message of a case that is past its Task::most_host_bytes.
inline constexpr const char* kTooSlowToJudge = "it would take too long to judge";

/// False if the case is small enough to run without an estimate.
bool may_be_large(const Case& c);

/// `shapes` is null if they cannot be known without running the case. `by_parts` says that the
/// reference gets only a few parts of it.
Footprint estimate_footprint(const Task& task, const Evaluation* shapes, int samples,
                             bool by_parts);

}  // namespace opcliff
