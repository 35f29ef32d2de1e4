#pragma once

#include "explain/probes.h"
#include "session/session.h"
#include "store/finding_folder.h"

namespace opcliff {

/// The backends that a fault on `backend` is contrasted with: those that can run here.
Peers peers_of(Session& session, const Backend& backend);

/// The same, when it is called. With more than one job, they and their workers are made ready
/// meanwhile, as a core is idle while the backend starts.
std::function<Peers()> peers_in_advance(Session& session, const Backend& backend);

struct SavedFinding {
  fs::path folder;
  /// Whether repro.py showed the fault in a process of its own.
  bool repro_fails = false;
  /// The same for each script that was tried, by a digest of its code.
  std::map<std::string, bool> tried;
};

/// Writes a finding's folder under `root`, having run its repro script. The folder appears whole
/// or not at all, and never replaces one that the user has changed. Where it can, the script runs
/// in a new worker, which has its imports done. It is not run again if `earlier` had the same. If
/// its run is interrupted, the finding is saved all the same, and says so.
SavedFinding save_finding(Session& session, Finding finding, const fs::path& root,
                          const SavedFinding& earlier = {});

/// The findings under `root`, or the one that it is, by their folders. Warns of any that cannot be
/// read.
std::map<fs::path, Finding> load_findings(const fs::path& root);

/// Throws Error unless findings can be written under `root`. Makes nothing.
void check_findings_folder(const fs::path& root);

}  // namespace opcliff
