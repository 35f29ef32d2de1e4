#include <fmt/format.h>

#include <algorithm>

#include "cli/commands.h"
#include "gate/evidence.h"
#include "report/run_report.h"
#include "report/terminal.h"
#include "session/run_files.h"
#include "support/text.h"

namespace opcliff {
namespace {

struct ReportFlags {
  std::string store, format, output, run = "latest", table = "results", baseline, known;
  std::vector<std::string> findings, ids, fail_on;

  explicit ReportFlags(const Flags& flags) {
    flags.text("store", store, "STORE",
               "A store, a --results file or opdiff's JSONL (default: .opcliff/store.sqlite)");
    flags.choice("--format", format, {"html", "markdown", "csv", "junit"},
                 "Default: by the ending of --output, or html");
    flags.text("--output", output, "PATH",
               "Default: report.html for a page, and otherwise standard output");
    flags.text("--run", run, "RUN", "latest, previous, all, or a run's number (default: latest)");
    flags.texts("--findings", findings, "DIR", "Show these findings too");
    flags.list("--test-ids", ids, "Only these cases; * matches any text");
    flags.text("--baseline", baseline, "BACKEND",
               "What latencies are divided by (default: torch_cpu_fp32)");
    flags.choice("--table", table, {"results", "support", "error", "latency"},
                 "For CSV; all but results have a column for each backend");
    flags.text("--known", known, "FILE", "Mark these failures as known");
    flags.list("--fail-on", fail_on, "Verdicts that count as failures, or none");
  }

  std::string chosen_format() const {
    if (!format.empty()) return format;
    const fs::path ending = fs::path(output).extension();
    if (ending == ".md") return "markdown";
    if (ending == ".xml") return "junit";
    return ending == ".csv" ? "csv" : "html";
  }
};

void select_results(Snapshot& run, const std::vector<std::string>& patterns) {
  if (patterns.empty()) return;
  std::set<std::string> unused(patterns.begin(), patterns.end());
  std::erase_if(run.results, [&](const StoredResult& stored) {
    const auto matches = [&](const std::string& pattern) {
      return glob_match(pattern, stored.result.case_id);
    };
    std::erase_if(unused, matches);
    return std::ranges::none_of(patterns, matches);
  });
  if (!unused.empty())
    throw Error(fmt::format("--test-ids \"{}\" matches no case of the run", *unused.begin()));
}

void add_findings(Snapshot& run, const fs::path& root) {
  const std::vector<fs::path> folders = finding_folders(root);
  if (folders.empty()) throw Error("there is no finding in " + root.string());
  for (const fs::path& folder : folders) {
    StoredFinding stored = StoredFinding::read(folder);
    std::erase_if(run.findings,
                  [&](const StoredFinding& each) { return each.finding.id == stored.finding.id; });
    run.findings.push_back(std::move(stored));
  }
}

std::string latency_baseline(const Snapshot& run, const std::string& wanted) {
  std::set<std::string> timed;
  for (const StoredResult& stored : run.results) {
    if (!stored.result.milliseconds.empty()) timed.insert(stored.result.backend);
  }
  if (!wanted.empty() && !timed.contains(wanted)) {
    throw Error(fmt::format("--baseline {} was not timed in this run; {}", wanted,
                            timed.empty()
                                ? "`opcliff run --repeats N` times cases"
                                : "these were: " + join({timed.begin(), timed.end()}, ", ")));
  }
  if (!wanted.empty() || timed.size() < 2) return wanted;
  return timed.contains("torch_cpu_fp32") ? "torch_cpu_fp32" : *timed.begin();
}

void note_lack_of_evidence(RunReport& report) {
  const auto is_failure = [&](const Result& result) {
    return report.known.expects(result) || report.failing.contains(result.verdict);
  };
  report.without_evidence = backends_without_evidence(report.run, is_failure);
  for (const std::string& backend : report.without_evidence)
    report.run.notes.push_back("Nothing was compared on " + backend + ".");
}

int report(const ReportFlags& given) {
  const std::string format = given.chosen_format();
  const std::string output =
      given.output.empty() ? (format == "html" ? "report.html" : "-") : given.output;
  const fs::path store = OutputOptions{given.store}.store_path();
  if (given.table != "results" && format != "csv") throw Error("--table is for --format csv");
  if (output != "-") refuse_overwriting({store}, {{"--output", output}});
  RunReport report{read_snapshot(store, given.run), KnownFailures(given.known),
                   verdicts_in(given.fail_on)};
  Snapshot& run = report.run;
  if (const std::string missing = missing_shards(run.runs); !missing.empty())
    run.notes.push_back("This is part of a run: " + missing + ".");
  note_lack_of_evidence(report);
  select_results(run, given.ids);
  for (const std::string& root : given.findings) add_findings(run, root);
  const auto rank = [](const StoredFinding& each) {
    return std::tie(each.finding.urgency, each.finding.title);
  };
  std::ranges::stable_sort(run.findings, {}, rank);
  report.baseline = latency_baseline(run, given.baseline);

  std::string text;
  if (format == "html") text = html_report(report, Installation::find());
  if (format == "markdown") text = markdown_report(report);
  if (format == "csv") text = csv_report(report, given.table);
  // A table has no place for a note.
  if (format == "csv") std::ranges::for_each(run.notes, warn);
  if (format == "junit") text = junit_report(report);
  if (output == "-" || output == "/dev/stdout") {
    print(stdout, text);
    return 0;
  }
  write_file(output, text);
  print(stdout, fmt::format("{}: {}, {}\n", output, plural(std::ssize(run.results), "result"),
                            plural(std::ssize(run.findings), "finding")));
  return 0;
}

}  // namespace

Action define_report(const Flags& flags) {
  return [given = std::make_shared<ReportFlags>(flags)] { return report(*given); };
}

}  // namespace opcliff
