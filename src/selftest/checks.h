#pragma once

#include "run/runner.h"
#include "suite/suite.h"

// The checks of `opcliff selftest`. Each runs cases whose verdicts are known, and fails if it gets
// others.
namespace opcliff {

struct Check {
  enum class State : uint8_t { ok, failed, absent };
  std::string name;
  State state = State::failed;
  /// What was seen; if it failed, the cause.
  std::string message;
  std::vector<Result> results;
  double seconds = 0;
};

std::string_view name(Check::State state);

/// The memory limit that the runner of `check_safeguards` must have.
inline constexpr int64_t kDrillMemory = int64_t{3} << 29U;

/// Checks shared memory, isolation, backtraces, and the limits on time and memory, and calls `done`
/// for each. `drills` is the backend in python/opcliff/selftest that fails on purpose, and `cases`
/// is the suite beside it.
void check_safeguards(Runner& runner, const Suite& cases, const Backend& drills,
                      const std::function<void(Check)>& done);

/// Whether a giant input reaches a backend that reads it in place.
Check check_giant_inputs(Runner& runner, const Suite& cases, const Backend& backend);

/// Whether the backend gets a case right, and whether opcliff notices when its results differ.
Check check_backend(Runner& runner, const Suite& cases, const Backend& backend);

}  // namespace opcliff
