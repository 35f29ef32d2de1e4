#include "session/model_check.h"

#include <fmt/format.h>

#include <algorithm>

#include "graph/wire.h"
#include "model/drift_report.h"
#include "session/findings.h"
#include "support/hash.h"
#include "worker/environment.h"
#include "worker/sources.h"

namespace opcliff {

ModelCheck::ModelCheck(Session& session, Recorder& recorder, CheckOrder order,
                       CheckObserver observer, const std::vector<Backend>& backends)
    : session_(session),
      recorder_(recorder),
      order_(std::move(order)),
      observer_(std::move(observer)) {
  observer_.begin("loading " + order_.model);
  ModelFile file(session.guardian, session.installation, order_.model, order_.inputs,
                 order_.demands.imports, {{order_.recording, order_.demands.gradients}});
  subject_ = study_model(file, eager_in(session.workers, session.installation.python),
                         order_.demands, session.settings.seed);
  const Calling& calling = subject_.calling;
  if (calling.cannot_export &&
      (calling.module.empty() || std::ranges::all_of(backends, &Backend::exports)))
    throw Error(calling.no_graph);
  common_key_ = session.installation.fingerprint() + content_hash(subject_) +
                judging_text(session.settings) + order_.flags +
                fmt::format(" {} {}", session.settings.threads, order_.seconds > 0);
  for (const std::string& each : order_.demands.imports) common_key_ += source_named_by(each);
  for (const std::string& each : calling.imports) common_key_ += source_named_by(each);
  for (const Backend& backend : backends) {
    observer_.begin("starting " + backend.name);
    session.pool().device_of(backend);
  }
  const RunRecord run{0, "check", order_.model, "", std::ssize(backends)};
  for (const RunRecord& each : recorder.resumable(run)) {
    recorder.store().for_results(each.id, [&](StoredResult stored) {
      earlier_.emplace(stored.key, std::move(stored.result));
    });
  }
  recorder.begin(run, names_of(backends));
}

void ModelCheck::check_on(const Backend& backend) {
  if (is_fault(verdict_on(backend, true))) return;
  for (const std::string& name : backend.variants)
    verdict_on(session_.registry.resolve(name), false);
}

/// Unless the user has `named` the backend, its result is kept only if it is a fault.
Verdict ModelCheck::verdict_on(const Backend& backend, bool named) {
  const Json environment = session_.environment_of(backend);
  const std::string key =
      digest(common_key_ + dump(environment) + dump(to_wire(backend)) + backend.python);
  StoredResult stored{key, 0, recorder_.environment_id(environment)};
  if (const auto earlier = earlier_.find(key); earlier != earlier_.end()) {
    stored.result = earlier->second;
    recorder_.add(stored);
    for (const std::string& folder : stored.result.findings) {
      if (fs::exists(folder)) recorder_.add_finding(folder);
    }
    observer_.on_verdict(stored.result, subject_.fixed);
    return stored.result.verdict;
  }
  const Parity parity = parity_on(backend);
  if (!named && !is_fault(parity.result.verdict)) {
    observer_.on_variant(parity.result);
    return parity.result.verdict;
  }
  stored.result = parity.result;
  try {
    examine(backend, parity, stored);
  } catch (...) {
    recorder_.count(stored.result);
    throw;
  }
  recorder_.count(stored.result);
  return stored.result.verdict;
}

Parity ModelCheck::parity_on(const Backend& backend) {
  observer_.begin(fmt::format("running {} on {}", subject_.fixed.graph.id, backend.name));
  const BackendSource source = source_of(session_.pool(), backend);
  const Dtype taken = source.takes_float32 ? Dtype::float32 : backend.rules.precision;
  const auto run_on = [&](const Backend& target, const Case& c) {
    return run_one(session_.runner,
                   {std::make_shared<const Case>(c), &target, Task::Mode::suspect});
  };
  const auto run_eagerly = [&](const Case& c) {
    const Backend eager = session_.registry.resolve(
        fmt::format("torch_cpu_{}{}{}", source.takes_float32 ? "fp32" : backend.precision,
                    backend.environment.empty() ? "" : "@", backend.environment));
    const std::string key = eager.name + content_hash(c);
    if (!eager_results_.contains(key)) eager_results_[key] = run_on(eager, c);
    return eager_results_[key];
  };
  return check_parity(
      subject_, order_.demands,
      {taken, backend.exports, [&](const Case& c) { return run_on(backend, c); }, run_eagerly});
}

/// The result is filed at once, and again whenever it gains a finding.
void ModelCheck::examine(const Backend& backend, const Parity& parity, StoredResult& stored) {
  const Model& model = subject_.fixed;
  const Dtype precision = backend.rules.precision;
  const bool searches = order_.seconds > 0 && parity.failing;
  file(stored, !searches);
  observer_.on_verdict(stored.result, model);
  if (precision != Dtype::float32 && !model.graph.steps.empty()) {
    const EagerJob job{model.graph, backend.python, precision, session_.workers.budget()};
    observer_.show(drift_text(
        model, measure_drift(session_.pool(), job, narrowed(model.graph, precision)), precision));
  }
  if (searches) {
    find_faults(parity, backend, stored);
    file(stored, true);
  } else if (order_.seconds > 0 && is_fault(parity.result.verdict)) {
    observer_.show("\nno finding was written, as only the module's own calls show this\n");
  }
  observer_.show("\n");
}

void ModelCheck::find_faults(const Parity& parity, const Backend& backend, StoredResult& stored) {
  const Result result = stored.result;
  const ExplainOptions options{order_.seconds, [&] { return peers_of(session_, backend); },
                               observer_.say};
  const auto found = [&](const Finding& finding) {
    const fs::path folder = save_finding(session_, finding, order_.findings, true).folder;
    stored.result.findings.push_back(folder);
    recorder_.add_finding(folder);
    file(stored, false);
    observer_.on_finding(finding, folder);
  };
  const auto note = [&](const std::string& text) { observer_.show("\n" + text + "\n"); };
  const Diagnosis diagnosis{found, observer_.on_declined, note};
  if (!parity.itself)
    return diagnose(session_.runner, *parity.failing, backend, result, options, diagnosis);
  diagnose_through_graph(session_.runner, *parity.failing, *parity.itself, backend, result, options,
                         diagnosis);
}

/// Until its faults have been searched for, a result has a key that `--resume` does not match.
void ModelCheck::file(StoredResult stored, bool finished) {
  const std::string unfinished = "unfinished " + stored.key;
  if (!finished) stored.key = unfinished;
  recorder_.file(stored, unfinished);
}

}  // namespace opcliff
