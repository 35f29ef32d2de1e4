#include <fmt/format.h>

#include "cli/commands.h"
#include "compat/opdiff_log.h"
#include "compat/overrides.h"
#include "process/system.h"
#include "report/progress.h"
#include "report/terminal.h"
#include "session/suite_run.h"
#include "support/text.h"

namespace opcliff {
namespace {

struct RunFlags {
  Selection selection;
  std::vector<std::string> backends;
  std::string baseline, out, overrides_file, overrides_json;
  std::optional<int64_t> repeats, samples, mode;
  bool append = false, allow_all_zero = true, clean = true;
  EngineOptions engine;
  OutputOptions output;
  ClusterAddress cluster;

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
    add_flags(flags, output);
    add_flags(flags, engine);
    add_flags(flags, cluster);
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

/// The command that explains the worst fault, if there is one that `explain` takes.
std::string next_step(const RunFlags& given, const Plan& plan, const Summary& summary,
                      const std::map<std::string, fs::path>& pack_files) {
  for (const Summary::Line& line : summary.lines()) {
    const auto test = std::ranges::find(plan.tests(), line.case_id, &PlannedTest::id);
    const bool pair = test != plan.tests().end() && test->sides.size() > 1;
    const auto pack = pack_files.find(line.case_id);
    if (!is_fault(line.verdict) || pair || (test == plan.tests().end() && pack == pack_files.end()))
      continue;
    const std::string suite =
        pack != pack_files.end() ? pack->second.string() : given.selection.suite;
    const Backend& backend = *std::ranges::find(plan.backends(), line.backend, &Backend::name);
    return fmt::format("next: opcliff explain {} --case {} --backend {}{}\n", shell_quote(suite),
                       shell_quote(line.case_id), shell_quote(full_name(backend)),
                       given.engine.as_words());
  }
  return {};
}

int run(const RunFlags& given) {
  const auto began = Clock::now();
  const Overrides overrides(given.overrides_file, given.overrides_json);
  Recorder recorder(given.output, command_line(), {});
  Session session(given.engine, given.settings());
  Selection selection = given.selection;
  selection.demands = given.engine.demands();
  Plan plan(selection, session.settings.seed, given.output.shard_of());
  refuse_overwriting(plan.files(), outputs_of(given.output, {{"--out", given.out}}));
  const auto cluster = session.connect(given.cluster, given.engine, overrides.text());
  const auto resolve = [&](const std::string& name) {
    return cluster ? cluster->resolve(name) : overrides.resolve(session.registry, name);
  };
  std::vector<Backend> backends = resolve_all(given.backends, resolve);
  plan.set_backends(std::move(backends),
                    given.baseline.empty() ? std::nullopt : std::optional(resolve(given.baseline)));

  std::optional<Progress> progress(std::in_place, plan.size());
  SuiteRun suite_run(session, cluster.get(), plan, recorder, given.selection.suite,
                     !given.engine.no_cache,
                     [&](const std::string& activity) { progress->set_activity(activity); });
  std::optional<OpdiffLog> log;
  if (!given.out.empty()) {
    // Both files are opened before either is emptied.
    LineFile out(given.out);
    recorder.open_results();
    log.emplace(open_opdiff_log(std::move(out), given, overrides, session, plan));
  }
  const bool complete = suite_run.perform([&](size_t entry, const Result& result, bool earlier) {
    if (log) log->add(plan.test_of(entry), result);
    progress->add(result, earlier);
  });
  const int status = recorder.finish(complete);
  progress.reset();
  print(stdout, recorder.summary().text(seconds_since(began), stdout) + recorder.gate().text());
  if (complete) print(stdout, next_step(given, plan, recorder.summary(), suite_run.pack_files()));
  if (!complete) print_how_to_resume(given.output);
  return status;
}

}  // namespace

Action define_run(const Flags& flags) {
  return [given = std::make_shared<RunFlags>(flags)] { return run(*given); };
}

}  // namespace opcliff
