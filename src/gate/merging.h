#pragma once

#include "store/snapshot.h"

namespace opcliff {

/// The parts as one run. A result that two of them hold counts once, with the worse verdict; a
/// fault that two have found keeps the finding that was taken further.
Snapshot merge_snapshots(std::vector<Snapshot> parts);

/// Adds a finding to the list, unless that has the fault already and knows as much of it. Gives
/// the names of the one that is kept, and of the one that is dropped, if any.
std::pair<std::string, std::string> add_distinct(std::vector<StoredFinding>& findings,
                                                 StoredFinding stored);

}  // namespace opcliff
