#include "cli/ledger.h"

#include <fmt/format.h>

#include "graph/wire.h"
#include "report/terminal.h"
#include "run/environment.h"
#include "support/hash.h"

namespace opcliff {
namespace {

/// The limits on time and memory that a command line gives.
std::string limits_in(const std::vector<std::string>& arguments) {
  std::string text;
  for (size_t i = 0; i < arguments.size(); ++i) {
    for (const char* flag : {"--timeout-s", "--memory-limit"}) {
      if (arguments[i].starts_with(flag) || (i > 0 && arguments[i - 1] == flag))
        text += arguments[i] + " ";
    }
  }
  return text;
}

/// A run may be resumed under other limits. It then keeps only what they had no part in.
std::string settings_but_limits(Settings settings) {
  settings.timeout_seconds = 0;
  return judging_text(settings);
}

bool may_be_due_to_limits(Verdict verdict) {
  return verdict == Verdict::hang || verdict == Verdict::out_of_memory ||
         verdict == Verdict::invalid || verdict == Verdict::inconclusive ||
         verdict == Verdict::skipped;
}

}  // namespace

Ledger::Ledger(Session& session, const Cluster* cluster, const Plan& plan,
               const OutputFlags& output, RunRecord run, bool use_cache,
               const std::function<void(const std::string&)>& say)
    : session_(session),
      cluster_(cluster),
      plan_(plan),
      store_(output.store_path()),
      run_(std::move(run)),
      sources_(plan.size(), Source::none) {
  if (use_cache && cluster == nullptr && session.settings.repeats == 0)
    cache_.emplace(state_folder() / "cache.sqlite", warn);
  std::string common = settings_but_limits(session.settings);
  if (plan.baseline()) {
    say("starting " + plan.baseline()->name);
    if (cluster == nullptr) session.runner.pool().device_of(*plan.baseline());
    common += fingerprint(*plan.baseline(), say);
  }
  for (const Backend& backend : plan.backends()) {
    fingerprints_.push_back(digest(common + fingerprint(backend, say)));
  }
  for (const PlannedTest& test : plan.tests()) {
    std::string content;
    for (const auto& side : test.sides) {
      content += content_hash(*side);
      for (const Step& step : side->steps) content += digest(source_named_by(target_of(step)));
    }
    contents_.push_back(std::move(content));
  }
  if (output.resume) find_earlier_run();

  std::vector<bool> busy(plan.backends().size());
  for (size_t entry = 0; entry < plan.size(); ++entry) {
    Source& source = sources_[entry];
    if (source == Source::none && plan.is_skipped(entry)) source = Source::skip;
    if (source == Source::none && may_cache(entry) && !cache_->get(cache_key(entry)).is_null()) {
      source = Source::cache;
    }
    if (source == Source::none) busy[plan.backend_of(entry)] = true;
  }
  for (size_t i = 0; i < busy.size(); ++i) {
    const Backend& backend = plan.backends()[i];
    if (cluster != nullptr) {
      environments_.push_back(cluster->environment(backend));
      continue;
    }
    // A backend with nothing to run is not started, and its device is as the cache remembers it.
    Json device = cache_ && !busy[i] ? cache_->get(fingerprints_[i]) : Json();
    if (device.is_null()) {
      if (!backend.accelerator) say("starting " + backend.name);
      device = session.runner.pool().device_of(backend);
      if (cache_ && backend.cacheable) cache_->put(fingerprints_[i], device);
    }
    environments_.push_back(describe_environment(backend, device));
  }
}

std::string Ledger::fingerprint(const Backend& backend,
                                const std::function<void(const std::string&)>& say) {
  if (cluster_ != nullptr) {
    // Which worker gets a case is chance, so its host is no part of what a result is resumed by.
    Json common = cluster_->environment(backend);
    for (const char* key : {"host", "device", "variables"}) common.erase(key);
    return resuming_text(std::move(common));
  }
  // The processor is known without starting a worker; an accelerator is not.
  if (backend.accelerator) say("starting " + backend.name);
  const Facts device = backend.accelerator ? session_.runner.pool().device_of(backend) : Facts();
  return resuming_text(describe_environment(backend, device)) + dump(to_wire(backend)) +
         backend.python;
}

std::string Ledger::cache_key(size_t entry) const {
  return digest(fingerprints_[plan_.backend_of(entry)] + contents_[plan_.test_of(entry)] +
                limits_in(command_line()));
}

std::string Ledger::store_key(size_t entry) const {
  const PlannedTest& test = plan_.tests()[plan_.test_of(entry)];
  return digest(fmt::format("{} {} {} {} {} {}", fingerprints_[plan_.backend_of(entry)],
                            contents_[plan_.test_of(entry)], test.position, test.id,
                            plan_.is_skipped(entry), plan_.task(entry).baseline != nullptr));
}

bool Ledger::may_cache(size_t entry) const {
  const Task task = plan_.task(entry);
  return cache_ && task.backend->cacheable && task.baseline == nullptr && is_cacheable(*task.c);
}

void Ledger::find_earlier_run() {
  for (size_t entry = 0; entry < plan_.size(); ++entry) entries_.emplace(store_key(entry), entry);
  for (const RunRecord& run : store_.runs()) {
    if (run.command != run_.command || run.subject != run_.subject) continue;
    const bool same_limits = limits_in(run.arguments) == limits_in(command_line());
    store_.for_results(run.id, [&](const StoredResult& stored) {
      const auto found = entries_.find(stored.key);
      if (found == entries_.end()) return;
      earlier_run_ = run.id;
      if (same_limits || !may_be_due_to_limits(stored.result.verdict)) {
        sources_[found->second] = Source::earlier_run;
      } else {
        entries_.erase(found);
      }
    });
    if (earlier_run_ != 0) return;
  }
  warn("the store has no results of this suite on these backends to resume; starting afresh");
}

void Ledger::open(const std::function<void(size_t, const Result&)>& known) {
  store_.transaction([&] {
    run_.planned = static_cast<int64_t>(plan_.size());
    run_.id = store_.begin_run(run_, command_line());
    for (const Json& environment : environments_) {
      environment_ids_.push_back(store_.add_environment(environment));
    }
    store_.for_results(earlier_run_, [&](const StoredResult& stored) {
      const auto found = entries_.find(stored.key);
      if (found != entries_.end()) {
        store_.add_result(run_.id, stored);
        known(found->second, stored.result);
      } else if (stored.key.starts_with("extra")) {
        store_.add_result(run_.id, stored);
        known(SIZE_MAX, stored.result);
      }
    });
    for (size_t entry = 0; entry < plan_.size(); ++entry) {
      const Source source = sources_[entry];
      if (source == Source::earlier_run) continue;
      const Json saved = source == Source::cache ? cache_->get(cache_key(entry)) : Json();
      if (source != Source::skip && saved.is_null()) {
        pending_.push_back(entry);
        continue;
      }
      Result result = source == Source::skip
                          ? result_for(plan_.task(entry),
                                       {Verdict::skipped, Stage::exporting, "left out by --skips"})
                          : result_from_json(saved);
      result.case_id = plan_.tests()[plan_.test_of(entry)].id;
      result.cached = source == Source::cache;
      file(entry, result);
      known(entry, result);
    }
  });
  entries_.clear();
}

int64_t Ledger::environment_id(size_t backend, const Json& environment) {
  return environment.is_null() ? environment_ids_[backend] : store_.add_environment(environment);
}

void Ledger::file(size_t entry, const Result& result, const Json& environment) {
  store_.add_result(run_.id, {store_key(entry), plan_.tests()[plan_.test_of(entry)].position,
                              environment_id(plan_.backend_of(entry), environment), result});
}

void Ledger::add(size_t entry, const Result& result, const Json& environment) {
  file(entry, result, environment);
  if (!may_cache(entry)) return;
  // A case that has failed now and then, or with others, is run every time from then on: a pass
  // of it alone must not answer for the next run.
  const std::string unsteady = cache_key(entry) + " unsteady";
  if (result.rate || result.in_failing_pack) cache_->put(unsteady, true);
  if (is_cacheable(result.verdict) && cache_->get(unsteady).is_null()) {
    cache_->put(cache_key(entry), to_json(result));
  }
}

void Ledger::add_extra(const Result& result, size_t backend, const Json& environment) {
  store_.add_result(
      run_.id, {"extra" + digest(result.backend + result.case_id),
                plan_.tests().back().position + 1, environment_id(backend, environment), result});
}

}  // namespace opcliff
