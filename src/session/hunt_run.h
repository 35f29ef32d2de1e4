#pragma once

#include "report/progress.h"
#include "session/local_hunt.h"
#include "session/recorder.h"

namespace opcliff {

/// What a hunt did on one backend.
struct HuntedBackend {
  std::string name;
  HuntOutcome outcome;
  /// Its cases that ran and proved nothing.
  std::vector<Result> inconclusive;
  /// How many faults of `--known` still fail.
  int64_t still_known = 0;
  /// The suite that holds `outcome.unexplained`, if there are any.
  fs::path unexplained_file;
};

/// One `opcliff hunt`, here or on `cluster`, if that is not null. The backends share the time until
/// the deadline. Findings go under `root`, and with the results to the recorder, whose run is
/// begun here. After an interrupt, the list may be short, and its last outcome is not complete.
std::vector<HuntedBackend> run_hunt(Session& session, Cluster* cluster,
                                    const std::vector<Backend>& backends, const HuntOrder& order,
                                    Clock::time_point deadline, const fs::path& root,
                                    Recorder& recorder, Progress& progress);

}  // namespace opcliff
