#pragma once

#include "run/runner.h"
#include "suite/suite.h"

// Each runs cases whose verdicts are known, and says whether those came.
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

/// Shared memory, isolation, backtraces, and the limits on time and memory. `cases` and `drills`
/// are those in python/opcliff/selftest. Calls `done` for each.
void check_safeguards(Runner& runner, const Suite& cases, const Backend& drills,
                      const std::function<void(Check)>& done);

/// Whether a giant input reaches a backend that reads it in place.
Check check_giant_inputs(Runner& runner, const Suite& cases, const Backend& backend);

/// Whether the backend gets a case right, and a difference in its results is seen.
Check check_backend(Runner& runner, const Suite& cases, const Backend& backend);

}  // namespace opcliff
