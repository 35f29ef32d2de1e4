#include "session/model_check.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "graph/libraries.h"
#include "graph/wire.h"
#include "model/check_report.h"
#include "model/drift_report.h"
#include "model/file_parity.h"
#include "model/fitting.h"
#include "model/memory_need.h"
#include "model/quantisation_loss.h"
#include "process/system.h"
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
  for (const Backend& backend : order_.artifact.empty() ? std::vector<Backend>() : backends) {
    if (backend.artifact != fs::path(order_.artifact).extension()) {
      throw Error(fmt::format("{} cannot run {}; leave out --backends, or name one such as {}",
                              backend.name, order_.artifact,
                              backend_for_file(order_.artifact, session.registry.all()).name));
    }
    observer_.begin(fmt::format("loading {} on {}", order_.artifact, backend.name));
    facts_[backend.name] = facts_of(session.pool(), backend, order_.artifact);
  }
  study_for(backends.at(0));
  const Calling& calling = subject_.calling;
  const bool all_export =
      order_.artifact.empty() && std::ranges::all_of(backends, &Backend::exports);
  if (calling.cannot_export && (calling.module.empty() || all_export))
    throw Error(calling.no_graph);
  for (const Backend& backend : backends) {
    if (facts_.contains(backend.name))
      fit_file(order_.artifact, facts_[backend.name], subject_, backend.rules);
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

void ModelCheck::study_for(const Backend& backend) {
  Decoding decoding = order_.decoding;
  if (decoding.cache.empty() && is_language_model(order_.model))
    decoding.cache = backend.keeps_state ? "buffers" : "inputs";
  if (cache_ == decoding.cache) return;
  subject_ = {};
  observer_.begin("loading " + order_.model);
  const int64_t free = available_memory();
  const auto objection = [&](int64_t weights) {
    return memory_objection(weights, free, order_.memory_limit);
  };
  ModelFile file(session_.guardian, session_.installation, order_.model, order_.inputs,
                 order_.demands.imports,
                 {{order_.recording, order_.demands.gradients, decoding, objection}});
  subject_ = study_model(file, eager_in(session_.workers, session_.installation.python),
                         order_.demands, session_.settings.seed);
  cache_ = decoding.cache;
  common_key_ = session_.installation.fingerprint() + content_hash(subject_) +
                judging_text(session_.settings) + order_.flags +
                fmt::format(" {} {}", session_.settings.threads, order_.seconds > 0);
  for (const std::string& each : order_.demands.imports) common_key_ += source_named_by(each);
  for (const std::string& each : subject_.calling.imports) common_key_ += source_named_by(each);
}

void ModelCheck::check_on(const Backend& backend) {
  study_for(backend);
  if (is_fault(verdict_on(backend, true)) || !order_.artifact.empty()) return;
  // The flow for a quantised model leaves no choice of decompositions, and one conversion of a
  // language model takes minutes.
  if (backend.quantises() || is_quantised(subject_.fixed.graph) || subject_.calling.decodes) return;
  for (const std::string& name : backend.variants)
    verdict_on(session_.registry.resolve(name), false);
}

/// Unless the user has `named` the backend, its result is kept only if it is a fault.
Verdict ModelCheck::verdict_on(const Backend& backend, bool named) {
  const Json environment = session_.environment_of(backend);
  const std::string key = digest(common_key_ + order_.artifact + dump(environment) +
                                 dump(to_wire(backend)) + backend.python);
  StoredResult stored{key, 0, recorder_.environment_id(environment)};
  // A file may keep its weights in others, so no key says that it is unchanged.
  if (const auto earlier = earlier_.find(key);
      earlier != earlier_.end() && order_.artifact.empty()) {
    stored.result = earlier->second;
    recorder_.add(stored);
    for (const std::string& folder : stored.result.findings) {
      if (fs::exists(folder)) recorder_.add_finding(folder);
    }
    observer_.on_verdict(stored.result, subject_.fixed);
    return stored.result.verdict;
  }
  const Parity parity = order_.artifact.empty() ? parity_on(backend) : parity_of_file(backend);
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

Intake ModelCheck::intake_of(const Backend& backend) {
  const BackendSource source = source_of(session_.pool(), backend);
  const Dtype taken = source.takes_float32 ? Dtype::float32 : backend.rules.precision;
  const auto run_on = [this](const Backend& target, const Case& c) {
    return run_one(session_.runner,
                   {std::make_shared<const Case>(c), &target, Task::Mode::suspect});
  };
  const auto run_eagerly = [=, this, &backend](const Case& c) {
    const Backend eager = session_.registry.resolve(
        fmt::format("torch_cpu_{}{}{}", source.takes_float32 ? "fp32" : backend.float_precision(),
                    backend.environment.empty() ? "" : "@", backend.environment));
    const std::string key = eager.name + content_hash(c);
    if (!eager_results_.contains(key)) eager_results_[key] = run_on(eager, c);
    return eager_results_[key];
  };
  return {taken, backend.exports, [=, &backend](const Case& c) { return run_on(backend, c); },
          run_eagerly};
}

Parity ModelCheck::parity_on(const Backend& backend) {
  observer_.begin(fmt::format("running {} on {}", subject_.fixed.graph.id, backend.name));
  return check_parity(subject_, order_.demands, intake_of(backend));
}

Parity ModelCheck::parity_of_file(const Backend& backend) {
  observer_.begin(fmt::format("running {} on {}", order_.artifact, backend.name));
  const FileCheck check{order_.artifact,
                        facts_.at(backend.name),
                        backend,
                        session_.runner,
                        eager_in(session_.workers, session_.installation.python),
                        session_.settings.seed};
  Result result = check_file(check, subject_, order_.demands, intake_of(backend));
  if (!is_fault(result.verdict) || subject_.calling.cannot_export) return {std::move(result)};
  return beside_a_fresh_conversion(std::move(result), parity_on(backend));
}

/// A model that is quantised already has one loss, whatever the backend.
void ModelCheck::show_loss(const Backend& backend) {
  const Model& model = subject_.fixed;
  const EagerRuns eager = eager_in(session_.workers, backend.python);
  const bool own = is_quantised(model.graph) || !order_.float_model.empty();
  if (model.graph.steps.empty() || (own && std::exchange(has_shown_loss_, true))) return;
  if (!order_.float_model.empty()) {
    observer_.begin("loading " + order_.float_model);
    ModelFile file(session_.guardian, session_.installation, order_.float_model, {},
                   order_.demands.imports);
    const Model floats = file.read({.form = ModelFile::Form::fixed_sizes, .regions = true});
    observer_.show(loss_text(measure_loss(model, floats, eager), "the float model"));
  } else if (own) {
    observer_.show(loss_text(measure_loss(model, without_activation_steps(model), eager),
                             "float activations (--float adds that of the weights)"));
  } else if (backend.quantises() && order_.artifact.empty()) {
    const Model quantised = as_quantised(model, session_.runner.as_run(model.graph, backend));
    if (is_quantised(quantised.graph))
      observer_.show(loss_text(measure_loss(quantised, model, eager), "the float model"));
  }
}

/// The result is filed at once, and again whenever it gains a finding.
void ModelCheck::examine(const Backend& backend, const Parity& parity, StoredResult& stored) {
  const Model& model = subject_.fixed;
  const Dtype precision = backend.rules.precision;
  const bool searches = order_.seconds > 0 && parity.failing;
  file(stored, !searches);
  observer_.on_verdict(stored.result, model);
  if (subject_.calling.decodes) observer_.show(decode_steps_text(stored.result));
  show_loss(backend);
  if (precision != Dtype::float32 && !model.graph.steps.empty()) {
    const EagerJob job{model.graph, backend.python, precision, session_.workers.budget()};
    observer_.show(drift_text(
        model, measure_drift(session_.pool(), job, narrowed(model.graph, precision)), precision));
  }
  if (searches) {
    find_faults(parity, backend, stored);
    file(stored, true);
  } else if (order_.seconds > 0 && is_fault(parity.result.verdict) && order_.artifact.empty()) {
    observer_.show("\nno finding was written, as only the module's own calls show this\n");
  }
  observer_.show("\n");
}

void ModelCheck::find_faults(const Parity& parity, const Backend& backend, StoredResult& stored) {
  const Result result = parity.of_failing.value_or(parity.result);
  const ExplainOptions options{order_.seconds, [&] { return peers_of(session_, backend); },
                               observer_.say};
  const auto found = [&](const Finding& finding) {
    const fs::path folder = save_finding(session_, finding, order_.findings).folder;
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
