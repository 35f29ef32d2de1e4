#pragma once

#include "session/plan.h"
#include "session/recorder.h"
#include "store/cache.h"

namespace opcliff {

/// Where the entries of a plan run: on this host, or on a cluster.
struct Host {
  /// Starts the backend here, and gives what it says of its device. Null for a cluster.
  std::function<Facts(const Backend&)> device_of;
  /// For a cluster: a backend's environment there.
  std::function<Json(const Backend&)> remote_environment;
};

/// Knows which entries of a plan already have an answer, in an earlier run or in the cache, and
/// records new ones in both.
class PlanRecorder {
 public:
  /// Starts every backend that has work to do, so that one which cannot run is refused before
  /// anything is written. `cache` is the cache's file, or is empty. Throws Error.
  PlanRecorder(Recorder& recorder, const Plan& plan, RunRecord run, const Settings& settings,
               const Host& host, const fs::path& cache);

  /// Adds a run to the store, with the answers that are already known. Each entry's goes to
  /// `known` too.
  void open(const std::function<void(size_t entry, const Result&)>& known);

  /// The entries that have to be run.
  const std::vector<size_t>& pending() const { return pending_; }

  /// `environment` is null for a result from this host.
  void add(size_t entry, const Result& result, const Json& environment);
  /// A result that the plan did not foresee.
  void add_extra(const Result& result, size_t backend, const Json& environment);

 private:
  enum class Source : uint8_t { none, earlier_run, cache, skip };

  std::string fingerprint(const Backend& backend, const Host& host) const;
  std::string cache_key(size_t entry) const;
  std::string store_key(size_t entry) const;
  bool may_cache(size_t entry) const;
  void find_earlier_run();
  void describe_environments(const Host& host);
  int64_t environment_id(size_t backend, const Json& environment);
  void record(size_t entry, const Result& result, const Json& environment = {});

  Recorder& recorder_;
  const Plan& plan_;
  RunRecord run_;
  std::optional<Cache> cache_;
  /// For each backend: a hash of all but the case that its results depend on; and its
  /// environment's number in the store.
  std::vector<std::string> fingerprints_;
  std::vector<Json> environments_;
  std::vector<int64_t> environment_ids_;
  /// For each test.
  std::vector<std::string> contents_;
  std::vector<Source> sources_;
  std::vector<size_t> pending_;
  /// Entries by their keys in the store, while an earlier run is being resumed.
  std::map<std::string, size_t> entries_;
  int64_t earlier_run_ = 0;
};

}  // namespace opcliff
