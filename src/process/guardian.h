#pragma once

#include <sys/types.h>

#include <vector>

#include "support/fd.h"
#include "support/files.h"

namespace opcliff {

/// A small process that outlives the engine just long enough to end its workers and remove its
/// scratch folder, even after SIGKILL. Make it before any thread starts.
class Guardian {
 public:
  Guardian();
  Guardian(const Guardian&) = delete;
  Guardian& operator=(const Guardian&) = delete;
  ~Guardian();

  /// A private folder for everything temporary.
  const fs::path& scratch() const { return scratch_.path(); }

  /// Starts and stops guarding a process group. Safe from any thread.
  void watch(pid_t group) const { tell(group); }
  void release(pid_t group) const { tell(-group); }

 private:
  void tell(pid_t word) const;

  TempFolder scratch_;
  Fd lifeline_;
  pid_t pid_ = -1;
};

/// Kills a session's leader with its process group and its descendants. Returns their ids.
std::vector<pid_t> kill_family(pid_t leader);

}  // namespace opcliff
