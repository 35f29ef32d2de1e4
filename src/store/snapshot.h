#pragma once

#include <nlohmann/json.hpp>

#include "store/store.h"

namespace opcliff {

/// One run, whole and in memory: what is rendered, compared and merged.
struct Snapshot {
  /// The file that it came from.
  std::string source;
  /// Several for shards, and for the runs of `explain` that followed. The main one is first.
  std::vector<RunRecord> runs;
  /// A result's `environment` is a place in this list.
  std::vector<Json> environments;
  std::vector<StoredResult> results;
  std::vector<StoredFinding> findings;
  /// What a reader should know, such as that the run was cut short.
  std::vector<std::string> notes;
  /// It did not finish, so results are missing. A note says more.
  bool cut_short = false;

  /// Whether the store has a run before the latest.
  bool has_previous = false;

  /// Sorted.
  std::vector<std::string> backends() const;
  /// The environment's place, once it has been added if it is new.
  int64_t place_of(const Json& environment);
  bool is_hunt() const { return !runs.empty() && runs[0].command == "hunt"; }
};

/// Reads a store, and does not change it. `which` is a run's number, "all" for the newest result of
/// each case on each backend, or one of "latest" and "previous". Those two take in the run's other
/// shards, and the findings that `explain` added. Throws Error or Json::exception.
Snapshot read_store(const fs::path& path, const std::string& which);

/// The verdict's name; or "unjudged", for a result of opdiff's that ran.
std::string_view label_of(const StoredResult& stored);

/// A run's `--shard I/N`; 1 of 1 if it had none.
std::pair<int, int> shard_of(const RunRecord& run);
/// Says which shards the runs lack between them; nothing if none.
std::string missing_shards(const std::vector<RunRecord>& runs);

}  // namespace opcliff
