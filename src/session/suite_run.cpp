#include "session/suite_run.h"

#include <fmt/format.h>

#include "cluster/batches.h"
#include "support/hash.h"
#include "support/interrupt.h"

namespace opcliff {
namespace {

Host host_of(Session& session, const Cluster* cluster, const Say& say) {
  if (cluster != nullptr)
    return {nullptr, [cluster](const Backend& backend) { return cluster->environment(backend); }};
  return {[&session, &say, started = std::set<std::string>()](const Backend& backend) mutable {
    if (started.insert(backend.name).second) say("starting " + backend.name);
    return session.pool().device_of(backend);
  }};
}

RunRecord record_of(const std::string& suite) {
  return {0, "run",
          suite.empty() ? "" : fs::weakly_canonical(fs::absolute(find_suite(suite))).string()};
}

}  // namespace

SuiteRun::SuiteRun(Session& session, Cluster* cluster, const Plan& plan, Recorder& recorder,
                   const std::string& suite, bool use_cache, const Say& say)
    : session_(session),
      cluster_(cluster),
      plan_(plan),
      recorder_(recorder, plan, record_of(suite), session.settings, host_of(session, cluster, say),
                use_cache ? state_folder() / "cache.sqlite" : fs::path()) {}

bool SuiteRun::perform(const Hearer& hear) {
  recorder_.open([&](size_t entry, const Result& result) { hear(entry, result, true); });
  std::vector<Task> tasks;
  for (const size_t entry : recorder_.pending()) tasks.push_back(plan_.task(entry));
  const auto done = [&](size_t task, Result result, const Json& environment = {}) {
    const size_t entry = recorder_.pending()[task];
    result.case_id = plan_.tests()[plan_.test_of(entry)].id;
    recorder_.add(entry, result, environment);
    hear(entry, result, false);
  };
  const auto failing_pack = [&](const Case& pack, const Backend& backend, Result result,
                                const Json& environment = {}) {
    add_pack(pack, backend, std::move(result), environment);
  };
  try {
    if (cluster_ != nullptr) {
      run_batches(*cluster_, tasks, {done, failing_pack});
    } else {
      session_.runner.run(tasks, {done, failing_pack});
    }
  } catch (const Interrupted&) {
    return false;
  }
  return true;
}

void SuiteRun::add_pack(const Case& pack, const Backend& backend, Result result,
                        const Json& environment) {
  const fs::path file = state_folder() / "packs" / (digest(pack.id).substr(0, 12) + ".yaml");
  make_folder(file.parent_path());
  save_suite(file, {pack});
  pack_files_[pack.id] = file;
  result.message += fmt::format(
      "; these cases fail together as none does alone, and are saved in {}", file.string());
  recorder_.add_extra(result, static_cast<size_t>(&backend - plan_.backends().data()), environment);
}

}  // namespace opcliff
