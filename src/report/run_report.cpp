#include "report/run_report.h"

#include <cmath>

#include "gate/timing.h"

namespace opcliff {

std::string RunReport::title() const {
  if (run.runs.empty()) return "opcliff: " + fs::path(run.source).filename().string();
  const RunRecord& main = run.runs[0];
  return "opcliff " + main.command +
         (run.is_hunt() ? "" : " " + fs::path(main.subject).filename().string());
}

double median_time(const Outcome& outcome) {
  return outcome.milliseconds.empty() ? NAN : quantile(outcome.milliseconds, 0.5);
}

double median_error(const Result& result) {
  std::vector<double> errors;
  for (const Difference& each : result.differences) {
    if (each.obstacle.empty() && !std::isnan(each.max_abs)) errors.push_back(each.max_abs);
  }
  if (!errors.empty()) return quantile(errors, 0.5);
  return result.differences.empty() && result.mismatch && result.mismatch->bad > 0
             ? result.mismatch->error
             : NAN;
}

}  // namespace opcliff
