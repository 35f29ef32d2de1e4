#pragma once

#include "cli/plan.h"
#include "store/cache.h"
#include "store/store.h"

namespace opcliff {

/// Knows which entries of a plan already have an answer, in an earlier run or in the cache, and
/// files new ones in both.
class Ledger {
 public:
  /// Starts every backend that has work to do, so that one which cannot run is refused before
  /// anything is written. With a `cluster`, that has been done there. Throws Error.
  Ledger(Session& session, const Cluster* cluster, const Plan& plan, const OutputFlags& output,
         RunRecord run, bool use_cache, const std::function<void(const std::string&)>& say);

  /// Adds a run to the store, with the answers that are already known. Each goes to `known` too,
  /// with SIZE_MAX for the entry if it is an extra one.
  void open(const std::function<void(size_t entry, const Result&)>& known);

  /// The entries that have to be run.
  const std::vector<size_t>& pending() const { return pending_; }

  /// `environment` is null for a result from this host.
  void add(size_t entry, const Result& result, const Json& environment);
  /// A result that the plan did not foresee.
  void add_extra(const Result& result, size_t backend, const Json& environment);
  void close(std::string_view status) { store_.end_run(run_.id, status); }

 private:
  enum class Source : uint8_t { none, earlier_run, cache, skip };

  std::string fingerprint(const Backend& backend,
                          const std::function<void(const std::string&)>& say);
  std::string cache_key(size_t entry) const;
  std::string store_key(size_t entry) const;
  bool may_cache(size_t entry) const;
  void find_earlier_run();
  int64_t environment_id(size_t backend, const Json& environment);
  void file(size_t entry, const Result& result, const Json& environment = {});

  Session& session_;
  const Cluster* cluster_;
  const Plan& plan_;
  Store store_;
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
