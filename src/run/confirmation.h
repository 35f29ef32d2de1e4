#pragma once

#include "run/prepared.h"

namespace opcliff {

/// A failure that does not repeat at once is run this many times in all, for its rate.
inline constexpr int kMostRuns = 4;

/// Runs the case by itself, and confirms a failure in a fresh worker. `suspect` says that a
/// failure is likely, so that the first try had better be in one.
Result run_alone(const Executor& executor, const Prepared& prepared, bool suspect);

}  // namespace opcliff
