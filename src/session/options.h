#pragma once

#include <set>

#include "backend/settings.h"
#include "graph/case.h"
#include "result/verdict.h"
#include "support/files.h"

// What the user has asked for, in the flags that several commands share.
namespace opcliff {

/// How cases are to be run.
struct EngineOptions {
  std::optional<int64_t> jobs, threads, seed;
  std::optional<double> timeout, rtol, atol;
  std::string memory_limit, start_method;
  std::vector<std::string> environments, imports;
  bool no_pack = false, no_cache = false, grad = false, compare_strides = false;

  /// Throws Error on a bad value.
  Settings settings() const;
  /// Throws Error if a file to import is missing.
  Demands demands() const;
  /// Those that a verdict depends on: as arguments; and for a suggested command, each after a
  /// space.
  std::vector<std::string> as_arguments() const;
  std::string as_words() const;
};

/// Where results go, and what they mean for the exit status.
struct OutputOptions {
  std::string store, results, shard, known;
  std::vector<std::string> fail_on;
  bool resume = false;

  fs::path store_path() const;
  /// This shard's number from 0, and the number of shards. Throws Error.
  std::pair<size_t, size_t> shard_of() const;
};

/// The verdicts of `--fail-on`: the default if it is empty, and none for "none". Throws Error.
std::set<Verdict> verdicts_in(const std::vector<std::string>& fail_on);

/// Where the default store and the cache are.
inline fs::path state_folder() { return ".opcliff"; }

}  // namespace opcliff
