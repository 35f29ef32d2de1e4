#pragma once

#include <set>

#include "cli/flags.h"
#include "cli/overwriting.h"
#include "cluster/cluster.h"
#include "run/live_runner.h"
#include "run/registry.h"
#include "suite/suite.h"

namespace opcliff {

/// The flags of every command that runs cases.
struct EngineFlags {
  std::optional<int64_t> jobs, threads, seed;
  std::optional<double> timeout, rtol, atol;
  std::string memory_limit, start_method;
  std::vector<std::string> environments;
  bool no_pack = false, no_cache = false;

  void add_to(const Flags& flags);
  /// Only those that say how workers start.
  void add_process_flags(const Flags& flags);
  /// Throws Error on a bad value.
  Settings settings() const;
  /// Those that a verdict depends on: as arguments; and for a suggested command, each after a
  /// space.
  std::vector<std::string> as_arguments() const;
  std::string as_words() const;
};

/// The flags that say where results go, and what they mean for the exit status.
struct OutputFlags {
  std::string store, results, shard, known;
  std::vector<std::string> fail_on;
  bool resume = false;

  void add_to(const Flags& flags);
  fs::path store_path() const;
  std::set<Verdict> failing_verdicts() const;
  /// This shard's number from 0, and the number of shards. Throws Error.
  std::pair<size_t, size_t> shard_of() const;
};

/// The flags that name a user's model.
struct ModelFlags {
  std::string path;
  std::vector<std::string> inputs;

  void add_to(const Flags& flags);
  /// What no output may overwrite.
  std::vector<fs::path> files() const;
};

/// The verdicts of `--fail-on`: the default if it is empty, and none for "none". Throws Error.
std::set<Verdict> verdicts_in(const std::vector<std::string>& fail_on);

/// The flags that send the work to a Dask cluster.
struct ClusterFlags {
  ClusterAddress where;

  void add_to(const Flags& flags);
};

/// What a command needs to run cases. Make it before any thread starts.
struct Session {
  Session(const EngineFlags& flags, const Settings& chosen);

  /// Null without `--cluster`. `overrides` is opdiff's, as JSON text. Throws Error.
  std::unique_ptr<Cluster> connect(const ClusterFlags& cluster, const EngineFlags& flags,
                                   const std::string& overrides = "{}") const;

  const Settings settings;
  const Guardian guardian;
  const Installation installation = Installation::find();
  Registry registry;
  LiveRunner runner;
};

/// The file at `name`, or else the built-in suite of that name.
fs::path find_suite(const std::string& name);
/// Loads that, and prints its warnings.
Suite open_suite(const std::string& name, uint64_t seed);

/// The command that was given, with `--resume`.
std::string resume_command(bool has_flag);

/// Each distinct name of `--backends`, resolved. Throws Error if there is none.
std::vector<Backend> resolve_all(const std::vector<std::string>& names,
                                 const std::function<Backend(const std::string&)>& resolve);

/// The same, each followed by the variants that a hunt tries, such as Core ML with the other table
/// of decompositions.
std::vector<Backend> resolve_with_variants(
    const std::vector<std::string>& names,
    const std::function<Backend(const std::string&)>& resolve);

/// Where the default store and the cache are.
fs::path state_folder();

}  // namespace opcliff
