#pragma once

#include "gate/known_failures.h"
#include "process/installation.h"

// A run, in each format of `opcliff report`.
namespace opcliff {

struct RunReport {
  Snapshot run;
  KnownFailures known;
  /// The verdicts that count as failures.
  std::set<Verdict> failing;
  /// What latencies are divided by. Empty if nothing was timed on a likely one.
  std::string baseline;
  /// The backends on which nothing was compared.
  std::vector<std::string> without_evidence;

  /// Such as "opcliff run suite.yaml".
  std::string title() const;
};

/// The median of a result's timings, or of its largest absolute errors. NaN if it has none.
double median_time(const Outcome& outcome);
double median_error(const Result& result);

std::string html_report(const RunReport& report, const Installation& installation);
std::string markdown_report(const RunReport& report);
std::string junit_report(const RunReport& report);
/// `table` is "results", with a row for each; or "support", "error" or "latency", with a row for
/// each case and a column for each backend.
std::string csv_report(const RunReport& report, const std::string& table);

}  // namespace opcliff
