#pragma once

#include "session/plan_recorder.h"
#include "session/session.h"

namespace opcliff {

/// One `opcliff run`, from the moment its plan is known.
class SuiteRun {
 public:
  /// Hears of each entry's result. An `earlier` one is from the cache or a resumed run, or is a
  /// skip.
  using Hearer = std::function<void(size_t entry, const Result& result, bool earlier)>;

  /// Starts the backends, and writes nothing. `cluster` may be null. Throws Error.
  SuiteRun(Session& session, Cluster* cluster, const Plan& plan, Recorder& recorder,
           const std::string& suite, bool use_cache, const Say& say);

  /// Gives false if it was interrupted.
  bool perform(const Hearer& hear);

  /// The suite in which each pack is saved whose cases pass alone and fail together, by its id.
  const std::map<std::string, fs::path>& pack_files() const { return pack_files_; }

 private:
  void add_pack(const Case& pack, const Backend& backend, Result result, const Json& environment);

  Session& session_;
  Cluster* cluster_;
  const Plan& plan_;
  PlanRecorder recorder_;
  std::map<std::string, fs::path> pack_files_;
};

}  // namespace opcliff
