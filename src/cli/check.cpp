#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/findings.h"
#include "gate/known_failures.h"
#include "graph/wire.h"
#include "model/diagnose.h"
#include "process/interrupt.h"
#include "report/finding_report.h"
#include "report/model_report.h"
#include "report/progress.h"
#include "report/summary.h"
#include "report/terminal.h"
#include "report/wording.h"
#include "run/environment.h"
#include "store/store.h"
#include "support/hash.h"
#include "support/text.h"

namespace opcliff {
namespace {

constexpr double kModelTimeoutSeconds = 600;

struct CheckFlags {
  ModelFlags model;
  std::string findings = "findings", budget = "10m";
  std::vector<std::string> backends;
  EngineFlags engine;
  OutputFlags output;

  explicit CheckFlags(const Flags& flags) {
    model.add_to(flags);
    flags.list("--backends", backends, "Such as onnx_cpu_fp32; `opcliff backends` lists them",
               true);
    flags.text("--findings", findings, "DIR", "Where each fault's folder goes (default: findings)");
    flags.text("--budget", budget, "TIME",
               "For finding the faults on each backend; 0 gives verdicts only (default: 10m)");
    output.add_to(flags);
    engine.add_to(flags);
  }
};

/// One `opcliff check`.
class CheckRun {
 public:
  CheckRun(const CheckFlags& given, Session& session, const std::vector<Backend>& backends)
      : given_(given),
        session_(session),
        budget_(given.budget.find_first_not_of("0.s") == std::string::npos
                    ? 0
                    : parse_seconds(given.budget)),
        summary_(backends) {
    progress_->set_activity("loading " + given.model.path);
    ModelFile file(session.guardian, session.installation, given.model.path, given.model.inputs);
    fixed_ = file.read({ModelFile::Form::fixed_sizes});
    if (file.is_symbolic()) symbolic_ = file.read({ModelFile::Form::as_is});
    for (const Backend& backend : backends) {
      progress_->set_activity("starting " + backend.name);
      session.runner.pool().device_of(backend);
    }
    store_.emplace(given.output.store_path());
    if (!given.output.results.empty()) results_.emplace(given.output.results).clear();
    for (const RunRecord& run : given.output.resume ? store_->runs() : std::vector<RunRecord>()) {
      if (run.command != "check" || run.subject != given.model.path) continue;
      store_->for_results(
          run.id, [&](StoredResult each) { earlier_.emplace(each.key, std::move(each.result)); });
    }
    run_ =
        store_->begin_run({0, "check", given.model.path, "", std::ssize(backends)}, command_line());
  }

  void check_on(const Backend& backend) {
    const Json environment =
        describe_environment(backend, session_.runner.pool().device_of(backend));
    const std::string key = digest(resuming_text(environment) + judging_text(session_.settings) +
                                   content_hash(fixed_.graph));
    const auto earlier = earlier_.find(key);
    Result result = earlier != earlier_.end() ? earlier->second : Result();
    std::exception_ptr stop;
    try {
      if (earlier == earlier_.end()) examine(backend, result);
    } catch (const Interrupted&) {
      if (result.backend.empty()) throw;
      stop = std::current_exception();
    }
    store_->add_result(run_, {key, 0, store_->add_environment(environment), result});
    summary_.add(result, 0, gate_.add(result));
    for (const std::string& folder : result.findings) note_finding(folder);
    if (results_) results_->add(dump(to_json(result)));
    if (stop) std::rethrow_exception(stop);
  }

  int finish(bool complete, double seconds, const std::set<Verdict>& failing) {
    store_->end_run(run_, complete ? "complete" : "interrupted");
    progress_.reset();
    print(stdout, summary_.totals_text(seconds) + gate_.text());
    if (!complete) return 130;
    const bool idle = !failing.empty() && !summary_.backends_with_nothing_compared().empty();
    const bool found =
        std::ranges::any_of(found_, [&](Verdict each) { return failing.contains(each); });
    return gate_.has_new_failure() || idle || found ? 1 : 0;
  }

 private:
  void show(const std::string& text) { progress_->print_above(text); }

  /// A model that is known to fail may still have a fault that is new.
  void note_finding(const fs::path& folder) {
    if (!fs::exists(folder)) return;
    const StoredFinding finding = StoredFinding::read(folder);
    store_->put_finding(run_, finding);
    if (!known_.has(finding)) found_.insert(result_from_json(finding.facts.at("result")).verdict);
  }

  Result run_whole(const Case& c, const Backend& backend) {
    const Task task{std::make_shared<const Case>(c), &backend, Task::Mode::suspect};
    Result result;
    session_.runner.run({&task, 1}, {[&](size_t, Result each) { result = std::move(each); }});
    return result;
  }

  /// `result` is filled in as soon as it is known.
  void examine(const Backend& backend, Result& result) {
    progress_->set_activity(fmt::format("running {} on {}", fixed_.graph.id, backend.name));
    const Dtype precision = backend.rules.precision;
    const Dtype held_in = source_of(session_, backend).takes_float32 ? Dtype::float32 : precision;
    const auto for_backend = [&](Model model) {
      model.graph = narrowed(std::move(model.graph), held_in);
      return model;
    };
    Model model = for_backend(fixed_);
    Result own = run_whole(model.graph, backend);
    const bool sweeps = symbolic_ && !is_fault(own.verdict) &&
                        (was_compared(own.verdict) || own.verdict == Verdict::converted);
    if (sweeps) {
      model = for_backend(*symbolic_);
      Result swept = run_whole(model.graph, backend);
      if (swept.verdict == Verdict::invalid || swept.verdict == Verdict::skipped) {
        warn("only the sizes of the inputs were checked: " + headline(swept));
      } else if (swept.verdict < own.verdict) {
        own = std::move(swept);
      }
    }
    result = std::move(own);
    show(fmt::format(
        "{}  {}  {}\n", verdict_label(result.verdict, 0, stdout), one_line(backend.name, 300),
        result.verdict == Verdict::pass ? plural(std::ssize(model.graph.steps), "operator")
                                        : headline(result)));
    if (precision != Dtype::float32) {
      const Budget budget{session_.settings.timeout_seconds, session_.settings.memory_limit};
      show(drift_text(
          fixed_,
          measure_drift(session_.runner.pool(), backend.python, budget, fixed_.graph, precision),
          precision));
    }
    if (budget_ > 0 && (is_fault(result.verdict) || result.verdict == Verdict::unsupported)) {
      find_faults(model, backend, result, sweeps);
    }
    show("\n");
  }

  void find_faults(const Model& model, const Backend& backend, Result& result, bool symbolic) {
    ExplainOptions options{budget_};
    options.say = [&](const std::string& activity) { progress_->set_status(activity); };
    options.peers = [&] { return peers_of(session_, backend); };
    Diagnosis diagnosis;
    diagnosis.found = [&](const Finding& finding) {
      const SavedFinding saved = save_finding(session_, finding, given_.findings, true);
      result.findings.push_back(saved.folder);
      show(fmt::format("\n{}{:<11} {}\n", finding_summary(finding), "report",
                       (saved.folder / "report.md").string()));
    };
    diagnosis.declined = [&](const Site& site, const Result& why) {
      show(fmt::format("declines    {}: {}\n", site_text(site), one_line(headline(why), 200)));
    };
    diagnosis.note = [&](const std::string& note) { show("\n" + note + "\n"); };
    if (!symbolic) return diagnose(session_.runner, model, backend, result, options, diagnosis);
    // A recorded value has one size, so such a model is only cut from its end.
    options.known = result;
    if (auto finding = explain(session_.runner, model.graph, backend, options).finding) {
      add_sites(*finding, model);
      diagnosis.found(*finding);
    }
  }

  const CheckFlags& given_;
  Session& session_;
  double budget_;
  Summary summary_;
  const KnownFailures known_{given_.output.known};
  Gate gate_{known_, given_.output.failing_verdicts()};
  std::optional<Progress> progress_{std::in_place, 0};
  Model fixed_;
  std::optional<Model> symbolic_;
  std::optional<Store> store_;
  std::optional<LineFile> results_;
  std::map<std::string, Result> earlier_;
  std::set<Verdict> found_;
  int64_t run_ = 0;
};

int check(const CheckFlags& given) {
  const auto began = Clock::now();
  const std::set<Verdict> failing = given.output.failing_verdicts();
  const auto [shard, shards] = given.output.shard_of();
  check_findings_folder(given.findings);
  refuse_overwriting(given.model.files(), {{"--store", given.output.store_path()},
                                           {"--results", given.output.results},
                                           {"--known", given.output.known}});
  Settings settings = given.engine.settings();
  if (!given.engine.timeout) settings.timeout_seconds = kModelTimeoutSeconds;
  Session session(given.engine, settings);
  std::vector<Backend> backends = resolve_all(
      given.backends, [&](const std::string& name) { return session.registry.resolve(name); });
  size_t place = 0;
  std::erase_if(backends, [&, own = shard, count = shards](const Backend&) {
    return place++ % count != own;
  });
  if (backends.empty()) throw Error("this shard has no backend to run on");
  CheckRun run(given, session, backends);
  bool complete = true;
  try {
    for (const Backend& backend : backends) run.check_on(backend);
  } catch (const Interrupted&) {
    complete = false;
  }
  return run.finish(complete, seconds_since(began), failing);
}

}  // namespace

Action define_check(const Flags& flags) {
  return [given = std::make_shared<CheckFlags>(flags)] { return check(*given); };
}

}  // namespace opcliff
