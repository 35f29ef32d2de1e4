#include "session/recorder.h"

#include <algorithm>

#include "result/result_line.h"

namespace opcliff {

Recorder::Recorder(OutputOptions options, std::vector<std::string> arguments, FailsOn fails_on)
    : options_(std::move(options)),
      arguments_(std::move(arguments)),
      fails_on_(fails_on),
      failing_(verdicts_in(options_.fail_on)),
      known_(options_.known) {}

Store& Recorder::store() {
  if (!store_) store_.emplace(options_.store_path());
  return *store_;
}

std::vector<RunRecord> Recorder::resumable(const RunRecord& run) {
  if (!options_.resume) return {};
  std::vector<RunRecord> runs = store().runs();
  std::erase_if(runs, [&](const RunRecord& each) {
    return each.command != run.command || each.subject != run.subject;
  });
  return runs;
}

void Recorder::open_results() {
  if (!results_ && !options_.results.empty()) results_.emplace(options_.results).clear();
}

void Recorder::begin(const RunRecord& run, const std::vector<std::string>& backends) {
  // The store comes first, so that one which cannot be used leaves the old results as they were.
  Store& opened = store();
  open_results();
  run_ = opened.begin_run(run, arguments_);
  summary_ = Summary(backends);
}

int64_t Recorder::environment_id(const Json& environment) {
  if (!environment_ || environment_->first != environment)
    environment_.emplace(environment, store().add_environment(environment));
  return environment_->second;
}

void Recorder::file(const StoredResult& stored, const std::string& replaces) {
  if (replaces.empty()) return store().add_result(run_, stored);
  store().transaction([&] {
    store().remove_result(run_, replaces);
    store().add_result(run_, stored);
  });
}

void Recorder::count(const Result& result, int64_t position) {
  const bool known = gate_.add(result);
  summary_.add(result, position, known && fails_on_.results);
  if (results_) results_->add(dump(result_line(result, failing_)));
}

void Recorder::add(const StoredResult& stored) {
  file(stored);
  count(stored.result, stored.position);
}

const Recorder::KeptFinding& Recorder::add_finding(const StoredFinding& stored,
                                                   const fs::path& folder) {
  store().put_finding(run_, stored);
  return findings_[stored.finding.id] = {folder, stored.finding, known_.has(stored)};
}

void Recorder::remove_finding(const std::string& id) {
  store().remove_finding(run_, id);
  findings_.erase(id);
}

void Recorder::add_run(const Snapshot& snapshot, std::string_view status) {
  RunRecord run = snapshot.runs.at(0);
  run.planned = std::ssize(snapshot.results);
  begin(run, snapshot.backends());
  store().transaction([&] {
    std::vector<int64_t> ids;
    for (const Json& environment : snapshot.environments)
      ids.push_back(environment_id(environment));
    for (StoredResult stored : snapshot.results) {
      stored.environment = ids.at(static_cast<size_t>(stored.environment));
      add(stored);
    }
  });
  for (const StoredFinding& stored : snapshot.findings) add_finding(stored, {});
  end(status);
}

int Recorder::finish(bool complete) {
  end(complete ? "complete" : "interrupted");
  return complete ? exit_status() : kInterruptedStatus;
}

int Recorder::exit_status() const {
  if (failing_.empty()) return 0;
  std::set<Verdict> found = unexplained_;
  for (const auto& [id, kept] : findings_) {
    if (!kept.known) found.insert(kept.finding.result.verdict);
  }
  const bool fails =
      (fails_on_.results && gate_.has_new_failure()) ||
      (fails_on_.findings && std::ranges::find_first_of(found, failing_) != found.end()) ||
      (fails_on_.no_evidence && !summary_.backends_with_nothing_compared().empty());
  return fails ? 1 : 0;
}

}  // namespace opcliff
