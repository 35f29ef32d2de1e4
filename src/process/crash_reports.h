#pragma once

#include <atomic>
#include <chrono>

#include "process/backtrace.h"
#include "support/files.h"

namespace opcliff {

/// The reports that macOS writes on crashed processes, some seconds after they have ended.
class CrashReports {
 public:
  /// `folder` is empty on a system that writes no reports. `patience` is how long to wait for one.
  CrashReports(fs::path folder, std::chrono::milliseconds patience)
      : folder_(std::move(folder)), patience_(patience) {}

  /// If the backtrace has at most one native frame, replaces its frames with those of the system's
  /// report on the process. Safe from any thread. Throws Interrupted.
  void complete(Backtrace& backtrace, pid_t process);

 private:
  std::vector<std::string> look(pid_t process) const;

  fs::path folder_;
  std::chrono::milliseconds patience_;
  /// How many waits in a row found no report. After two, reporting is taken to be off, and
  /// `complete` no longer waits.
  std::atomic<int> misses_ = 0;
};

}  // namespace opcliff
