#pragma once

#include <atomic>
#include <chrono>

#include "process/backtrace.h"
#include "support/files.h"

namespace opcliff {

/// The reports that macOS writes on crashed processes, some seconds after they have ended.
class CrashReports {
 public:
  /// With an empty `folder`, there are none.
  CrashReports(fs::path folder, std::chrono::milliseconds patience)
      : folder_(std::move(folder)), patience_(patience) {}

  /// Takes the native frames from the process's report, if its own name no caller. Safe from any
  /// thread. Throws Interrupted.
  void complete(Backtrace& backtrace, pid_t process);

 private:
  std::vector<std::string> look(pid_t process) const;

  fs::path folder_;
  std::chrono::milliseconds patience_;
  /// How many waits in a row were in vain, as all are where reporting is off.
  std::atomic<int> misses_ = 0;
};

}  // namespace opcliff
