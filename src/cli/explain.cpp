#include "explain/explain.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/findings.h"
#include "gate/known_failures.h"
#include "graph/wire.h"
#include "report/finding_report.h"
#include "report/progress.h"
#include "report/terminal.h"
#include "run/environment.h"
#include "store/store.h"
#include "support/hash.h"
#include "support/text.h"

namespace opcliff {
namespace {

struct ExplainFlags {
  std::string suite, id, backend, findings = "findings", budget = "10m";
  EngineFlags engine;
  OutputFlags output;

  explicit ExplainFlags(const Flags& flags) {
    flags.required("suite", suite, "SUITE", "A YAML or JSON file, or a built-in suite's name");
    flags.text("--case", id, "ID", "The test to explain; not needed if the suite has one");
    flags.required("--backend", backend, "BACKEND", "The backend on which it fails");
    flags.text("--findings", findings, "DIR",
               "Where the finding's folder goes (default: findings)");
    flags.text("--budget", budget, "TIME", "Stop searching after this long (default: 10m)");
    output.add_to(flags);
    engine.add_to(flags);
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

/// Puts the case's own result, and its finding if it has a folder, in the store and `--results`.
/// The default store gets only findings.
void record(const ExplainFlags& given, const Json& environment, const Case& c, const Result& result,
            const fs::path& folder = {}) {
  if (!given.output.results.empty()) {
    LineFile results(given.output.results);
    results.clear();
    results.add(dump(to_json(result)));
  }
  if (folder.empty() && given.output.store.empty()) return;
  Store store(given.output.store_path());
  const int64_t run =
      store.begin_run({0, "explain", fs::absolute(find_suite(given.suite)), "", 1}, command_line());
  store.add_result(run, {digest(dump(environment) + content_hash(c)), 0,
                         store.add_environment(environment), result});
  if (!folder.empty()) store.put_finding(run, StoredFinding::read(folder));
  store.end_run(run, "complete");
}

int explain_case(const ExplainFlags& given) {
  const auto began = Clock::now();
  const std::set<Verdict> failing = given.output.failing_verdicts();
  ExplainOptions options{parse_seconds(given.budget)};
  check_findings_folder(given.findings);
  const KnownFailures known(given.output.known);
  Session session(given.engine, given.engine.settings());
  const Suite suite = open_suite(given.suite, session.settings.seed);
  const Case c = find_case(given, suite);
  refuse_overwriting(suite.files, {{"--results", given.output.results},
                                   {"--store", given.output.store_path()},
                                   {"--known", given.output.known}});
  const Backend backend = session.registry.resolve(given.backend);

  std::optional<Progress> progress(std::in_place, 0);
  options.say = [&](const std::string& activity) { progress->set_activity(activity); };
  options.peers = [&] { return peers_of(session, backend); };
  options.say("starting " + backend.name);
  const Json environment = describe_environment(backend, session.runner.pool().device_of(backend));
  const auto [result, finding] = explain(session.runner, c, backend, options);
  Gate gate(known, failing);
  gate.add(result);
  if (!finding) {
    progress.reset();
    record(given, environment, c, result);
    const std::string id = one_line(c.id, 200);
    print(stdout,
          result.verdict == Verdict::pass
              ? fmt::format("{} passes on {}, so there is nothing to explain\n", id, backend.name)
              : fmt::format("{} is {} on {}, which is no fault to explain: {}\n", id,
                            name(result.verdict), backend.name, headline(result)));
    return gate.has_new_failure() ? 1 : 0;
  }

  options.say("running repro.py");
  const SavedFinding saved = save_finding(session, *finding, given.findings);
  progress.reset();
  record(given, environment, c, result, saved.folder);
  print(stdout, finding_summary(*finding));
  if (!saved.repro_fails)
    warn("repro.py did not show the fault in a process of its own; case.yaml does");
  print(stdout, fmt::format("\n{} in {:.1f} s\nreport: {}\n", plural(finding->runs, "backend run"),
                            seconds_since(began), (saved.folder / "report.md").string()));
  if (finding->interrupted) return 130;
  return gate.has_new_failure() ? 1 : 0;
}

}  // namespace

Action define_explain(const Flags& flags) {
  return [given = std::make_shared<ExplainFlags>(flags)] { return explain_case(*given); };
}

}  // namespace opcliff
