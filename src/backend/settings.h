#pragma once

#include <cstdint>
#include <optional>

#include "backend/rules.h"

namespace opcliff {

enum class StartMethod : uint8_t { fork, spawn };

/// How cases are run.
struct Settings {
  int jobs = 1;
  /// Threads that each worker's framework may use.
  int threads = 1;
  StartMethod start_method = StartMethod::fork;
  /// For one case on one backend, and for one run of the reference.
  double timeout_seconds = 120;
  int64_t memory_limit = INT64_MAX;
  bool pack = true;

  uint64_t seed = 0;
  /// Sets of input values for each case, all run through one conversion.
  int samples = 1;
  std::optional<Tolerance> tolerance;
  /// Timed runs of each case. If there are any, one case runs at a time.
  int repeats = 0;
  /// Whether results carry plain error measures, however large the outputs.
  bool differences = false;
  bool allow_all_zero = true;
  /// An int8 backend is calibrated on a case's floats times this, so that the largest saturate.
  double calibration = 0.875;
  /// What every worker imports first: a module's name, or "file:PATH".
  std::vector<std::string> imports;
  /// And the path of a kernel that it loads, if any.
  std::string kernel;
};

}  // namespace opcliff
