#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/findings.h"
#include "gate/known_failures.h"
#include "graph/sweep.h"
#include "model/diagnose.h"
#include "model/parity.h"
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
  std::string findings = "findings", budget = "10m", recording;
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
    flags.text("--recording", recording, "FILE",
               "Calls of the module that MODEL was exported from, as opcliff.check saves them");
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
    ModelFile file(session.guardian, session.installation, given.model.path, given.model.inputs,
                   given.recording);
    const EagerRuns eager =
        eager_in(session.runner.pool(), session.installation.python, session.settings);
    subject_ = study_model(file, eager, session.settings.seed);
    common_key_ = session.installation.fingerprint() + content_hash(subject_) +
                  judging_text(session.settings) + given.engine.as_words() +
                  fmt::format(" {} {}", session.settings.threads, budget_ > 0);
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

  /// A variant's result is kept only if it is a fault, since nobody has asked for that backend.
  void check_on(const Backend& backend) {
    if (is_fault(verdict_on(backend, true))) return;
    for (const std::string& name : backend.variants)
      verdict_on(session_.registry.resolve(name), false);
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
  Verdict verdict_on(const Backend& backend, bool named) {
    const Json environment =
        describe_environment(backend, session_.runner.pool().device_of(backend));
    const std::string key =
        digest(common_key_ + dump(environment) + dump(to_wire(backend)) + backend.python);
    StoredResult stored{key, 0, store_->add_environment(environment)};
    if (const auto earlier = earlier_.find(key); earlier != earlier_.end()) {
      stored.result = earlier->second;
      store_->add_result(run_, stored);
      for (const std::string& folder : stored.result.findings) note_finding(folder);
      show_verdict(stored.result);
      count(stored.result);
      return stored.result.verdict;
    }
    const Parity parity = parity_on(backend);
    if (!named && !is_fault(parity.result.verdict)) {
      show(fmt::format("also tried {}: {}\n\n", one_line(backend.name, 300),
                       name(parity.result.verdict)));
      return parity.result.verdict;
    }
    try {
      examine(backend, parity, stored);
    } catch (...) {
      if (!stored.result.backend.empty()) count(stored.result);
      throw;
    }
    count(stored.result);
    return stored.result.verdict;
  }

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

  void count(const Result& result) {
    summary_.add(result, 0, gate_.add(result));
    if (results_) results_->add(dump(to_json(result)));
  }

  void show_verdict(const Result& result) {
    // What was left out, and what to change, is too long for a headline.
    std::string what = result.verdict == Verdict::inconclusive ? one_line(result.message, 2000)
                                                               : headline_with_rate(result);
    if (result.verdict == Verdict::pass) {
      what = plural(std::ssize(subject_.fixed.graph.steps), "operator") +
             (what.empty() ? "" : "; " + what);
    }
    show(fmt::format("{}  {}  {}\n", verdict_label(result.verdict, 0, stdout),
                     one_line(result.backend, 300), what));
  }

  /// Until its faults have been searched for, a result has a key that `--resume` does not match.
  void file(StoredResult stored, bool finished) {
    const std::string unfinished = "unfinished " + stored.key;
    if (!finished) stored.key = unfinished;
    store_->transaction([&] {
      store_->remove_result(run_, unfinished);
      store_->add_result(run_, stored);
    });
  }

  Parity parity_on(const Backend& backend) {
    progress_->set_activity(fmt::format("running {} on {}", subject_.fixed.graph.id, backend.name));
    const BackendSource source = source_of(session_, backend);
    const Dtype taken = source.takes_float32 ? Dtype::float32 : backend.rules.precision;
    return check_parity(subject_, {taken, source.exports},
                        [&](const Case& c) { return run_whole(c, backend); });
  }

  /// The result is filled in, and filed, at once and whenever it gains a finding.
  void examine(const Backend& backend, const Parity& parity, StoredResult& stored) {
    const Model& model = subject_.fixed;
    const Dtype precision = backend.rules.precision;
    const bool searches = budget_ > 0 && parity.failing;
    stored.result = parity.result;
    file(stored, !searches);
    show_verdict(stored.result);
    if (precision != Dtype::float32) {
      const Budget budget{session_.settings.timeout_seconds, session_.settings.memory_limit};
      show(drift_text(
          model,
          measure_drift(session_.runner.pool(), backend.python, budget, model.graph, precision),
          precision));
    }
    if (searches) {
      find_faults(*parity.failing, backend, parity.result, [&](const fs::path& folder) {
        stored.result.findings.push_back(folder);
        note_finding(folder);
        file(stored, false);
      });
      file(stored, true);
    } else if (budget_ > 0 && is_fault(parity.result.verdict)) {
      show("\nno finding was written, as one call of the exported graph does not show this\n");
    }
    show("\n");
  }

  void find_faults(const Model& model, const Backend& backend, const Result& result,
                   const std::function<void(const fs::path&)>& keep) {
    ExplainOptions options{budget_};
    options.say = [&](const std::string& activity) { progress_->set_status(activity); };
    options.peers = [&] { return peers_of(session_, backend); };
    Diagnosis diagnosis;
    diagnosis.found = [&](const Finding& finding) {
      const SavedFinding saved = save_finding(session_, finding, given_.findings, true);
      keep(saved.folder);
      show(fmt::format("\n{}{:<11} {}\n", finding_summary(finding), "report",
                       (saved.folder / "report.md").string()));
    };
    diagnosis.declined = [&](const Site& site, const Result& why) {
      show(fmt::format("declines    {}: {}\n", site_text(site), one_line(headline(why), 200)));
    };
    diagnosis.note = [&](const std::string& note) { show("\n" + note + "\n"); };
    if (!is_symbolic(model.graph))
      return diagnose(session_.runner, model, backend, result, options, diagnosis);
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
  StudiedModel subject_;
  /// All but the backend that a result depends on.
  std::string common_key_;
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
  std::vector<fs::path> inputs = given.model.files();
  if (!given.recording.empty()) inputs.emplace_back(given.recording);
  refuse_overwriting(inputs, {{"--store", given.output.store_path()},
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
