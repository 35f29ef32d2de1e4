#include "cli/commands.h"
#include "report/comparison_report.h"
#include "report/terminal.h"
#include "session/run_files.h"

namespace opcliff {
namespace {

struct CompareFlags {
  std::string before, after, old_run, new_run = "latest", format = "text", output;
  std::optional<double> slowdown;
  std::vector<std::string> fail_on;
  bool allow_gaps = false;

  explicit CompareFlags(const Flags& flags) {
    flags.required("old", before, "OLD_STORE", "A store, a --results file or opdiff's JSONL");
    flags.required("new", after, "NEW_STORE", "Another; or the same store, for its last two runs");
    flags.text("--old-run", old_run, "RUN", "latest, previous, all, or a run's number");
    flags.text("--new-run", new_run, "RUN", "The same, of the new store");
    flags.number("--slowdown", slowdown, "The least ratio of times that counts (default: 1.5)");
    flags.choice("--format", format, {"text", "markdown", "json"}, "Default: text");
    flags.text("--output", output, "PATH", "Default: standard output");
    flags.list("--fail-on", fail_on,
               "Verdicts that count as faults; none gives exit status 0 whatever changed");
    flags.toggle("--allow-gaps", allow_gaps,
                 "No exit status 1 if cases have vanished, or the new run is unfinished or "
                 "compared nothing");
  }
};

int compare(const CompareFlags& given) {
  const std::set<Verdict> failing = verdicts_in(given.fail_on);
  const ComparisonRules rules{failing.empty() ? verdicts_in({}) : failing,
                              given.slowdown.value_or(1.5), given.allow_gaps};
  if (rules.slowdown <= 1) throw Error("--slowdown is a ratio, and must be more than 1");
  refuse_overwriting({given.before, given.after}, {{"--output", given.output}});
  const Snapshot after = read_snapshot(given.after, given.new_run);
  std::string old_run = given.old_run.empty() ? "latest" : given.old_run;
  std::error_code ignored;
  if (given.old_run.empty() && fs::equivalent(given.before, given.after, ignored) &&
      after.has_previous)
    old_run = "previous";
  const Comparison comparison =
      compare_snapshots(read_snapshot(given.before, old_run), after, rules);

  std::string text = comparison_text(comparison);
  if (given.format == "markdown") text = comparison_markdown(comparison);
  if (given.format == "json") text = dump(to_json(comparison), 2) + "\n";
  if (given.output.empty()) {
    print(stdout, text);
  } else {
    write_file(given.output, text);
  }
  return comparison.has_regression() && !failing.empty() ? 1 : 0;
}

}  // namespace

Action define_compare(const Flags& flags) {
  return [given = std::make_shared<CompareFlags>(flags)] { return compare(*given); };
}

}  // namespace opcliff
