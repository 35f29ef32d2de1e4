#pragma once

#include "store/snapshot.h"

namespace opcliff {

/// Reads JSON Lines: a `--results` file, or opdiff's. In opdiff's, the later of two items with one
/// id counts, as in its own reports. Throws Error.
Snapshot read_result_lines(const fs::path& path);

}  // namespace opcliff
