#include "session/plan_recorder.h"

#include <fmt/format.h>

#include "graph/regions.h"
#include "graph/wire.h"
#include "report/terminal.h"
#include "support/hash.h"
#include "worker/environment.h"
#include "worker/sources.h"

namespace opcliff {
namespace {

/// What the key of a result starts with, if the plan did not foresee it.
constexpr const char* kExtraKey = "extra";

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

}  // namespace

PlanRecorder::PlanRecorder(Recorder& recorder, const Plan& plan, RunRecord run,
                           const Settings& settings, const Host& host, const fs::path& cache)
    : recorder_(recorder), plan_(plan), run_(std::move(run)), sources_(plan.size(), Source::none) {
  recorder.store();
  if (!cache.empty() && host.device_of && settings.repeats == 0) cache_.emplace(cache, warn);
  std::string common = settings_but_limits(settings);
  if (plan.baseline()) {
    if (host.device_of) host.device_of(*plan.baseline());
    common += fingerprint(*plan.baseline(), host);
  }
  for (const Backend& backend : plan.backends())
    fingerprints_.push_back(digest(common + fingerprint(backend, host)));
  for (const PlannedTest& test : plan.tests()) {
    std::string content;
    for (const auto& side : test.sides) {
      content += content_hash(*side);
      for (const Step* step : all_steps(side->steps)) {
        if (step->bodies.empty()) content += digest(source_named_by(target_of(*step)));
      }
      for (const std::string& each : side->imports) content += digest(source_named_by(each));
    }
    contents_.push_back(std::move(content));
  }
  if (recorder.options().resume) find_earlier_run();
  for (size_t entry = 0; entry < plan.size(); ++entry) {
    Source& source = sources_[entry];
    if (source == Source::none && plan.is_skipped(entry)) source = Source::skip;
    if (source == Source::none && may_cache(entry) && !cache_->get(cache_key(entry)).is_null())
      source = Source::cache;
  }
  describe_environments(host);
}

void PlanRecorder::describe_environments(const Host& host) {
  std::vector<bool> busy(plan_.backends().size());
  for (size_t entry = 0; entry < plan_.size(); ++entry) {
    if (sources_[entry] == Source::none) busy[plan_.backend_of(entry)] = true;
  }
  for (size_t i = 0; i < busy.size(); ++i) {
    const Backend& backend = plan_.backends()[i];
    if (!host.device_of) {
      environments_.push_back(host.remote_environment(backend));
      continue;
    }
    // A backend with nothing to run is not started, and its device is as the cache remembers it.
    Json device = cache_ && !busy[i] ? cache_->get(fingerprints_[i]) : Json();
    if (device.is_null()) {
      device = host.device_of(backend);
      if (cache_ && backend.cacheable) cache_->put(fingerprints_[i], device);
    }
    environments_.push_back(describe_environment(backend, device));
  }
}

std::string PlanRecorder::fingerprint(const Backend& backend, const Host& host) const {
  if (!host.device_of) {
    // Which worker gets a case is chance, so its host is no part of what a result is resumed by.
    Json common = host.remote_environment(backend);
    for (const char* key : {"host", "device", "variables"}) common.erase(key);
    return resuming_text(backend, std::move(common));
  }
  // The processor is known without starting a worker; an accelerator is not.
  const Facts device = backend.accelerator ? host.device_of(backend) : Facts();
  return resuming_text(backend, describe_environment(backend, device)) + dump(to_wire(backend)) +
         backend.python;
}

std::string PlanRecorder::cache_key(size_t entry) const {
  return digest(fingerprints_[plan_.backend_of(entry)] + contents_[plan_.test_of(entry)] +
                limits_in(recorder_.arguments()));
}

std::string PlanRecorder::store_key(size_t entry) const {
  const PlannedTest& test = plan_.tests()[plan_.test_of(entry)];
  return digest(fmt::format("{} {} {} {} {} {}", fingerprints_[plan_.backend_of(entry)],
                            contents_[plan_.test_of(entry)], test.position, test.id,
                            plan_.is_skipped(entry), plan_.task(entry).baseline != nullptr));
}

bool PlanRecorder::may_cache(size_t entry) const {
  const Task task = plan_.task(entry);
  return cache_ && task.backend->cacheable && task.baseline == nullptr && is_cacheable(*task.c);
}

void PlanRecorder::find_earlier_run() {
  for (size_t entry = 0; entry < plan_.size(); ++entry) entries_.emplace(store_key(entry), entry);
  for (const RunRecord& run : recorder_.resumable(run_)) {
    const bool same_limits = limits_in(run.arguments) == limits_in(recorder_.arguments());
    recorder_.store().for_results(run.id, [&](const StoredResult& stored) {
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

void PlanRecorder::open(const std::function<void(size_t, const Result&)>& known) {
  recorder_.store().transaction([&] {
    run_.planned = static_cast<int64_t>(plan_.size());
    recorder_.begin(run_, names_of(plan_.backends()));
    for (const Json& environment : environments_)
      environment_ids_.push_back(recorder_.environment_id(environment));
    recorder_.store().for_results(earlier_run_, [&](const StoredResult& stored) {
      const auto found = entries_.find(stored.key);
      if (found != entries_.end() || stored.key.starts_with(kExtraKey)) recorder_.add(stored);
      if (found != entries_.end()) known(found->second, stored.result);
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
      record(entry, result);
      known(entry, result);
    }
  });
  entries_.clear();
}

int64_t PlanRecorder::environment_id(size_t backend, const Json& environment) {
  return environment.is_null() ? environment_ids_[backend] : recorder_.environment_id(environment);
}

void PlanRecorder::record(size_t entry, const Result& result, const Json& environment) {
  recorder_.add({store_key(entry), plan_.tests()[plan_.test_of(entry)].position,
                 environment_id(plan_.backend_of(entry), environment), result});
}

void PlanRecorder::add(size_t entry, const Result& result, const Json& environment) {
  record(entry, result, environment);
  if (!may_cache(entry)) return;
  // A case that has failed now and then, or with others, is run every time from then on: a pass
  // of it alone must not answer for the next run.
  const std::string unsteady = cache_key(entry) + " unsteady";
  if (result.rate || result.in_failing_pack) cache_->put(unsteady, true);
  if (is_cacheable(result.verdict) && cache_->get(unsteady).is_null()) {
    cache_->put(cache_key(entry), to_json(result));
  }
}

void PlanRecorder::add_extra(const Result& result, size_t backend, const Json& environment) {
  recorder_.add({kExtraKey + digest(result.backend + result.case_id),
                 plan_.tests().back().position + 1, environment_id(backend, environment), result});
}

}  // namespace opcliff
