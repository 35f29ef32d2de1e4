#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/ledger.h"
#include "cli/overrides.h"
#include "cluster/batches.h"
#include "gate/known_failures.h"
#include "process/interrupt.h"
#include "process/system.h"
#include "report/opdiff_log.h"
#include "report/progress.h"
#include "report/summary.h"
#include "report/terminal.h"
#include "support/hash.h"
#include "support/text.h"

namespace opcliff {
namespace {

struct RunFlags {
  Selection selection;
  std::vector<std::string> backends;
  std::string baseline, out, overrides_file, overrides_json;
  std::optional<int64_t> repeats, samples, mode;
  bool append = false, allow_all_zero = true, clean = true;
  EngineFlags engine;
  OutputFlags output;
  ClusterFlags cluster;

  explicit RunFlags(const Flags& flags) {
    flags.text("suite", selection.suite, "SUITE",
               "A YAML or JSON file, or a built-in suite's name");
    flags.list("--backends", backends, "Such as onnx_cpu_fp32; `opcliff backends` lists them",
               true);
    flags.list("--test-ids", selection.ids, "Only these tests; a trailing * matches any ending");
    flags.list("--skips", selection.skips, "Leave out each ID:BACKEND; the backend may be *");
    flags.text("--baseline", baseline, "BACKEND", "Compare with this, not with eager PyTorch");
    flags.integer("--num-sampled-inputs", samples, 1, 10'000,
                  "Sets of values for each case (default: 1)");
    flags.integer("--repeats", repeats, 1, 1'000'000,
                  "Time this many runs of each case, one case at a time");
    output.add_to(flags);
    engine.add_to(flags);
    cluster.add_to(flags);
    const Flags old = flags.under("As in opdiff");
    old.text("--out", out, "FILE", "Write opdiff's JSONL, with latencies");
    old.toggle("--append", append, "Add to --out rather than replace it");
    old.integer("--mode", mode, 1, 2, "2 puts every repeat's time and difference in --out");
    old.text("--backend-overrides-file", overrides_file, "FILE",
             "Backend settings, as JSON or YAML");
    old.text("--backend-overrides-json", overrides_json, "JSON", "Backend settings");
    old.texts("--pair", selection.pairs, "JSON",
              "Compare two tests: left_yaml, left_id, right_yaml, right_id");
    old.toggle("--allow-all-zero-output,!--no-allow-all-zero-output", allow_all_zero,
               "Whether an output of all zeros may pass (default: yes)");
    old.toggle("--clean-tmp,!--no-clean-tmp", clean,
               "No effect: only opcliff's own files are removed");
  }

  Settings settings() const {
    Settings chosen = engine.settings();
    chosen.samples = static_cast<int>(samples.value_or(1));
    chosen.repeats = static_cast<int>(repeats.value_or(!out.empty() || mode == 2 ? 1 : 0));
    if (chosen.repeats > 0 && !engine.threads) chosen.threads = usable_cores();
    chosen.differences = !out.empty();
    chosen.allow_all_zero = allow_all_zero;
    return chosen;
  }
};

OpdiffLog open_opdiff_log(LineFile file, const RunFlags& given, const Overrides& overrides,
                          Session& session, const Plan& plan) {
  OpdiffLog::Header header{given.selection.suite, {},
                           given.baseline,        static_cast<int>(given.mode.value_or(1)),
                           session.settings,      given.engine.timeout.has_value(),
                           overrides.text()};
  for (const Backend& backend : plan.backends()) {
    header.backends.push_back(backend.name);
    header.versions.insert(backend.versions.begin(), backend.versions.end());
  }
  for (const Backend& backend : session.registry.all()) {
    header.versions.insert(backend.versions.begin(), backend.versions.end());
    header.mps = header.mps || (backend.name == "torch_mps_fp32" && backend.problem.empty());
  }
  std::vector<OpdiffLog::Item> items;
  for (const PlannedTest& test : plan.tests()) {
    OpdiffLog::Item& item = items.emplace_back(OpdiffLog::Item{test.id});
    for (size_t i = 0; i < test.sides.size(); ++i) {
      std::vector<std::string> ops;
      for (const Step& step : test.sides[i]->steps) ops.push_back(target_of(step));
      item.sides.push_back({test.suites.empty() ? given.selection.suite : test.suites[i],
                            test.sides[i]->id, join(ops, " ")});
    }
  }
  if (!given.append) file.clear();
  return {std::move(file), std::move(header), std::move(items)};
}

/// One `opcliff run`, from the moment its plan is known.
class SuiteRun {
 public:
  SuiteRun(const RunFlags& given, Session& session, Cluster* cluster, const Plan& plan, Gate& gate)
      : given_(given),
        session_(session),
        cluster_(cluster),
        plan_(plan),
        gate_(gate),
        summary_(plan.backends()) {}

  /// Gives false if it was interrupted.
  bool perform(const Overrides& overrides) {
    Progress progress(plan_.size());
    const std::string& suite = given_.selection.suite;
    const RunRecord record{
        0, "run",
        suite.empty() ? "" : fs::weakly_canonical(fs::absolute(find_suite(suite))).string()};
    Ledger ledger(session_, cluster_, plan_, given_.output, record, !given_.engine.no_cache,
                  [&](const std::string& activity) { progress.set_activity(activity); });
    // Both are opened before either is emptied.
    std::optional<LineFile> out;
    if (!given_.out.empty()) out.emplace(given_.out);
    if (!given_.output.results.empty()) results_.emplace(given_.output.results).clear();
    if (out) log_.emplace(open_opdiff_log(std::move(*out), given_, overrides, session_, plan_));

    ledger.open([&](size_t entry, const Result& result) {
      if (entry != SIZE_MAX) progress.add(result, true);
      publish(entry, result);
    });
    std::vector<Task> tasks;
    for (const size_t entry : ledger.pending()) tasks.push_back(plan_.task(entry));
    const auto done = [&](size_t task, Result result, const Json& environment = {}) {
      const size_t entry = ledger.pending()[task];
      result.case_id = plan_.tests()[plan_.test_of(entry)].id;
      ledger.add(entry, result, environment);
      publish(entry, result);
      progress.add(result, false);
    };
    const auto failing_pack = [&](const Case& pack, const Backend& backend, Result result,
                                  const Json& environment = {}) {
      const fs::path file = state_folder() / "packs" / (digest(pack.id).substr(0, 12) + ".yaml");
      make_folder(file.parent_path());
      save_suite(file, {pack});
      pack_files_[pack.id] = file;
      result.message +=
          fmt::format("; these cases pass alone and fail together, as saved in {}", file.string());
      ledger.add_extra(result, static_cast<size_t>(&backend - plan_.backends().data()),
                       environment);
      publish(SIZE_MAX, result);
    };
    try {
      if (cluster_ != nullptr) {
        run_batches(*cluster_, tasks, {done, failing_pack});
      } else {
        session_.runner.run(tasks, {done, failing_pack});
      }
    } catch (const Interrupted&) {
      ledger.close("interrupted");
      return false;
    }
    ledger.close("complete");
    return true;
  }

  const Summary& summary() const { return summary_; }

  /// The command that explains the worst fault, if there is one that `explain` takes.
  std::string next_step() const {
    for (const Summary::Line& line : summary_.lines()) {
      const auto test = std::ranges::find(plan_.tests(), line.case_id, &PlannedTest::id);
      const bool pair = test != plan_.tests().end() && test->sides.size() > 1;
      const auto pack = pack_files_.find(line.case_id);
      if (!is_fault(line.verdict) || pair ||
          (test == plan_.tests().end() && pack == pack_files_.end()))
        continue;
      const std::string suite =
          pack != pack_files_.end() ? pack->second.string() : given_.selection.suite;
      const Backend& backend = *std::ranges::find(plan_.backends(), line.backend, &Backend::name);
      return fmt::format("next: opcliff explain {} --case {} --backend {}{}\n", shell_quote(suite),
                         shell_quote(line.case_id), shell_quote(full_name(backend)),
                         given_.engine.as_words());
    }
    return {};
  }

 private:
  void publish(size_t entry, const Result& result) {
    const bool planned = entry != SIZE_MAX;
    summary_.add(result, planned ? plan_.tests()[plan_.test_of(entry)].position : INT64_MAX,
                 gate_.add(result));
    if (results_) results_->add(dump(to_json(result)));
    if (log_ && planned) log_->add(plan_.test_of(entry), result);
  }

  const RunFlags& given_;
  Session& session_;
  Cluster* cluster_;
  const Plan& plan_;
  Gate& gate_;
  Summary summary_;
  std::optional<LineFile> results_;
  std::optional<OpdiffLog> log_;
  std::map<std::string, fs::path> pack_files_;
};

int run(const RunFlags& given) {
  const auto began = Clock::now();
  const std::set<Verdict> failing = given.output.failing_verdicts();
  const Overrides overrides(given.overrides_file, given.overrides_json);
  const KnownFailures known(given.output.known);
  Session session(given.engine, given.settings());
  Plan plan(given.selection, session.settings.seed, given.output.shard_of());
  refuse_overwriting(plan.files(), {{"--store", given.output.store_path()},
                                    {"--results", given.output.results},
                                    {"--out", given.out},
                                    {"--known", given.output.known}});
  const auto cluster = session.connect(given.cluster, given.engine, overrides.text());
  const auto resolve = [&](const std::string& name) {
    return cluster ? cluster->resolve(name) : overrides.resolve(session.registry, name);
  };
  std::vector<Backend> backends = resolve_all(given.backends, resolve);
  plan.set_backends(std::move(backends),
                    given.baseline.empty() ? std::nullopt : std::optional(resolve(given.baseline)));

  Gate gate(known, failing);
  SuiteRun suite_run(given, session, cluster.get(), plan, gate);
  const bool complete = suite_run.perform(overrides);
  const Summary& summary = suite_run.summary();
  print(stdout, summary.text(seconds_since(began), stdout) + gate.text());
  if (!complete) {
    print(stdout, "interrupted; to go on: " + resume_command(given.output.resume) + "\n");
    return 130;
  }
  print(stdout, suite_run.next_step());
  if (failing.empty()) return 0;
  return gate.has_new_failure() || !summary.backends_with_nothing_compared().empty() ? 1 : 0;
}

}  // namespace

Action define_run(const Flags& flags) {
  return [given = std::make_shared<RunFlags>(flags)] { return run(*given); };
}

}  // namespace opcliff
