#pragma once

#include "cli/session.h"
#include "hunt/grouping.h"

namespace opcliff {

/// The backends that a fault on `backend` is contrasted with: those that can run here.
Peers peers_of(Session& session, const Backend& backend);

struct SavedFinding {
  fs::path folder;
  /// Whether repro.py showed the fault in a fresh process.
  bool repro_fails = false;
};

/// Writes a finding's folder under `root`, having run its repro script. The folder appears whole
/// or not at all, and never replaces one that the user has changed.
SavedFinding save_finding(Session& session, const Finding& finding, const fs::path& root);

struct LoadedFinding {
  fs::path folder;
  std::string title;
  KnownFault fault;
};

/// The findings under `root` that are about this backend. Warns of any that cannot be read.
std::vector<LoadedFinding> load_findings(const fs::path& root, const Backend& backend);

/// Throws Error unless findings can be written under `root`. Makes nothing.
void check_findings_folder(const fs::path& root);

}  // namespace opcliff
