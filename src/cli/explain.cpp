#include "explain/explain.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/commands.h"
#include "graph/wire.h"
#include "report/finding_report.h"
#include "report/progress.h"
#include "report/terminal.h"
#include "session/findings.h"
#include "session/recorder.h"
#include "support/hash.h"
#include "support/text.h"

namespace opcliff {
namespace {

struct ExplainFlags {
  std::string suite, id, backend, findings = "findings", budget = "10m";
  EngineOptions engine;
  OutputOptions output;

  explicit ExplainFlags(const Flags& flags) {
    flags.required("suite", suite, "SUITE", "A YAML or JSON file, or a built-in suite's name");
    flags.text("--case", id, "ID", "The test to explain; not needed if the suite has one");
    flags.required("--backend,--backends", backend, "BACKEND", "The backend on which it fails");
    flags.text("--findings", findings, "DIR",
               "Where the finding's folder goes (default: findings)");
    flags.text("--budget", budget, "TIME", "Stop searching after this long (default: 10m)");
    add_flags(flags, output);
    add_flags(flags, engine);
  }
};

Case find_case(const ExplainFlags& given, const Suite& suite) {
  std::vector<std::string> ids;
  for (const Test& test : suite.tests) {
    const bool only = given.id.empty() && suite.tests.size() == 1;
    if (test.sides.size() > 1 && (only || test.id == given.id)) {
      throw Error(fmt::format(
          "\"{}\" is a pair; explain one side against eager PyTorch: --case {} or --case {}",
          test.id, test.sides[0]->id, test.sides[1]->id));
    }
    for (const auto& side : test.sides) {
      if (only || side->id == given.id) return *side;
      ids.push_back(side->id);
    }
  }
  if (given.id.empty()) {
    throw Error(fmt::format("{} has {}; name one with --case", given.suite,
                            plural(std::ssize(suite.tests), "test")));
  }
  const std::string hint = did_you_mean(given.id, ids);
  throw Error(fmt::format("{} has no test \"{}\"{}", given.suite, given.id,
                          hint.empty() ? "; `opcliff list-tests` lists them" : hint));
}

/// Records the case's own result, and its finding if it has a folder. The default store gets only
/// findings.
void record(Recorder& recorder, const std::string& suite, const Json& environment, const Case& c,
            const Result& result, const fs::path& folder = {}) {
  if (folder.empty() && recorder.options().store.empty()) {
    recorder.open_results();
    return recorder.count(result);
  }
  recorder.begin({0, "explain", fs::absolute(find_suite(suite)), "", 1}, {result.backend});
  recorder.add({digest(dump(environment) + content_hash(c)), 0,
                recorder.environment_id(environment), result});
  if (!folder.empty()) recorder.add_finding(folder);
  recorder.end("complete");
}

int explain_case(const ExplainFlags& given) {
  const auto began = Clock::now();
  const double seconds = parse_seconds(given.budget);
  check_findings_folder(given.findings);
  Recorder recorder(given.output, command_line(), {.findings = false, .no_evidence = false});
  Session session(given.engine);
  const Suite suite = open_suite(given.suite, session.settings.seed);
  const Case c = with_demands(find_case(given, suite), given.engine.demands());
  refuse_overwriting(suite.files, outputs_of(given.output));
  const Backend backend = session.registry.resolve(given.backend);

  std::optional<Progress> progress(std::in_place, 0);
  const ExplainOptions options{
      seconds, peers_in_advance(session, backend),
      [&](const std::string& activity) { progress->set_activity(activity); }};
  options.say("starting " + backend.name);
  const Json environment = session.environment_of(backend);
  const auto [result, finding] = explain(session.runner, c, backend, options);
  if (!finding) {
    progress.reset();
    record(recorder, given.suite, environment, c, result);
    const std::string id = one_line(c.id, 200);
    print(stdout,
          result.verdict == Verdict::pass
              ? fmt::format("{} passes on {}, so there is nothing to explain\n", id, backend.name)
              : fmt::format("{} is {} on {}, which is no fault to explain: {}\n", id,
                            name(result.verdict), backend.name, headline(result)));
    return recorder.exit_status();
  }

  options.say("running repro.py");
  const SavedFinding saved = save_finding(session, *finding, given.findings);
  progress.reset();
  record(recorder, given.suite, environment, c, result, saved.folder);
  print(stdout, finding_summary(*finding));
  if (!saved.repro_fails)
    warn("repro.py did not show the fault in a process of its own; case.yaml does");
  print(stdout, fmt::format("\n{} in {:.1f} s\nreport: {}\n", plural(finding->runs, "backend run"),
                            seconds_since(began), (saved.folder / "report.md").string()));
  return finding->interrupted ? kInterruptedStatus : recorder.exit_status();
}

}  // namespace

Action define_explain(const Flags& flags) {
  return [given = std::make_shared<ExplainFlags>(flags)] { return explain_case(*given); };
}

}  // namespace opcliff
