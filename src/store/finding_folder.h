#pragma once

#include "store/stored_finding.h"

// Puts findings in folders. Users add notes and files to these, so a folder is replaced or removed
// only while all of it is as opcliff wrote it.
namespace opcliff {

/// A hidden folder under `root`, in which to write the finding of that name.
fs::path draft_path(const fs::path& root, const std::string& name);

/// Writes a draft's last file, finding.json, with a digest by which any later change shows.
void write_facts(const fs::path& draft, Json facts);

/// Moves a draft to `root`/`name`; or to `name`-2 and so on, if the user has changed what is there.
fs::path move_into_place(const fs::path& draft, const fs::path& root, const std::string& name);

/// Gives a finding from elsewhere a folder under `root`, on the same terms.
fs::path write_finding(const StoredFinding& stored, const fs::path& root);

/// Removes a finding's folder, unless the user has changed it.
void remove_finding(const fs::path& folder);

}  // namespace opcliff
