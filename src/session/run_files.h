#pragma once

#include "store/snapshot.h"

namespace opcliff {

/// Reads a store, a `--results` file or opdiff's JSONL, and changes none. `which` is as for
/// `read_store`. Throws Error.
Snapshot read_snapshot(const fs::path& path, const std::string& which = "latest");

}  // namespace opcliff
