#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "gate/timing.h"
#include "report/markdown.h"
#include "report/run_report.h"
#include "support/text.h"

namespace opcliff {
namespace {

using TextRows = std::vector<std::vector<std::string>>;

std::string counts_table(const Snapshot& run) {
  std::map<Verdict, std::set<std::string>> labels;
  std::map<std::string, std::map<std::string, int64_t>> counts;
  for (const StoredResult& stored : run.results) {
    ++counts[stored.result.backend][*labels[stored.result.verdict].emplace(label_of(stored)).first];
  }
  std::vector<std::string> heads = {"Backend"};
  for (const auto& [verdict, names] : labels) heads.insert(heads.end(), names.begin(), names.end());
  TextRows rows;
  for (auto& [backend, own] : counts) {
    rows.push_back({backend});
    for (size_t i = 1; i < heads.size(); ++i) rows.back().push_back(with_commas(own[heads[i]]));
  }
  return markdown::table(heads, rows);
}

std::string findings_table(const RunReport& report) {
  TextRows rows;
  for (const StoredFinding& stored : report.run.findings) {
    const Finding& finding = stored.finding;
    const std::string verdict(name(finding.result.verdict));
    rows.push_back(
        {report.known.has(stored) ? verdict + " (known)" : verdict, finding.title, finding.id});
  }
  return markdown::table({"Verdict", "Fault", "Folder"}, rows);
}

std::string results_table(const Snapshot& run, const std::function<bool(const Result&)>& wanted) {
  std::vector<const StoredResult*> chosen;
  for (const StoredResult& stored : run.results) {
    if (wanted(stored.result)) chosen.push_back(&stored);
  }
  std::ranges::stable_sort(chosen, {},
                           [](const StoredResult* each) { return each->result.verdict; });
  TextRows rows;
  for (const StoredResult* each : chosen) {
    rows.push_back({std::string(label_of(*each)), each->result.backend, each->result.case_id,
                    headline_with_rate(each->result)});
  }
  return markdown::table({"Verdict", "Backend", "Case", "What happened"}, rows);
}

std::string measures_table(const RunReport& report) {
  std::map<std::string, double> baseline;
  for (const StoredResult& stored : report.run.results) {
    if (stored.result.backend == report.baseline)
      baseline[stored.result.case_id] = median_time(stored.result);
  }
  std::map<std::string, std::pair<std::vector<double>, std::vector<double>>> measures;
  for (const StoredResult& stored : report.run.results) {
    const Result& result = stored.result;
    if (const double error = median_error(result); !std::isnan(error))
      measures[result.backend].first.push_back(error);
    const auto own = baseline.find(result.case_id);
    const double ratio = own != baseline.end() && result.backend != report.baseline
                             ? median_time(result) / own->second
                             : NAN;
    if (std::isfinite(ratio)) measures[result.backend].second.push_back(ratio);
  }
  const auto shown = [](const std::vector<double>& values, double share) {
    return values.empty() ? "" : fmt::format("{:.3g}", quantile(values, share));
  };
  std::vector<std::string> heads = {"Backend", "Median error", "Largest error"};
  if (!report.baseline.empty())
    heads.insert(heads.end(), {"Median time over " + report.baseline, "Faster", "Slower"});
  TextRows rows;
  for (const auto& [backend, own] : measures) {
    const auto& [errors, ratios] = own;
    const auto faster = std::ranges::count_if(ratios, [](double ratio) { return ratio < 1; });
    rows.push_back({backend, shown(errors, 0.5), shown(errors, 1), shown(ratios, 0.5),
                    with_commas(faster), with_commas(std::ssize(ratios) - faster)});
    rows.back().resize(heads.size());
  }
  return markdown::table(heads, rows);
}

std::string environments_table(const Snapshot& run) {
  std::set<std::vector<std::string>> rows;
  for (const Json& environment : run.environments) {
    std::vector<std::string> packages;
    const Json versions = environment.value("packages", Json::object());
    for (const auto& [package, version] : versions.items())
      packages.push_back(package + " " + version.get<std::string>());
    const Json host = environment.value("host", Json::object());
    if (packages.empty()) continue;
    rows.insert({environment.value("backend", ""),
                 std::string(trim(host.value("os", "") + " " + host.value("cpu", ""))),
                 join(packages, ", ")});
  }
  return markdown::table({"Backend", "Host", "Packages"}, {rows.begin(), rows.end()});
}

}  // namespace

std::string markdown_report(const RunReport& report) {
  const Snapshot& run = report.run;
  const auto fails = [&](const Result& result) { return report.failing.contains(result.verdict); };
  const auto known = [&](const Result& result) { return report.known.expects(result); };
  const auto others_with = [&](Verdict verdict) {
    return results_table(
        run, [&](const Result& result) { return result.verdict == verdict && !fails(result); });
  };
  const auto failures = std::ranges::count_if(run.results, fails, &StoredResult::result);
  const auto expected = std::ranges::count_if(run.results, known, &StoredResult::result);
  std::string text =
      fmt::format("# {}\n\n{}, {}{}, {}.\n\n", markdown::plain(report.title()),
                  plural(std::ssize(run.results), "result"), plural(failures, "failure"),
                  expected > 0 ? fmt::format(" ({} known)", with_commas(expected)) : "",
                  plural(std::ssize(run.findings), "finding"));
  for (const std::string& note : run.notes) text += "> " + markdown::plain(note) + "\n\n";
  return text + counts_table(run) + markdown::section("Findings", findings_table(report)) +
         markdown::section(
             expected > 0 ? "New failures" : "Failures",
             results_table(run,
                           [&](const Result& result) { return fails(result) && !known(result); })) +
         markdown::section("Fixed", results_table(run,
                                                  [&](const Result& result) {
                                                    return report.known.is_fixed(result);
                                                  })) +
         markdown::section("Known failures", results_table(run, known)) +
         markdown::section("Imprecise", others_with(Verdict::imprecise)) +
         markdown::section("Inconclusive", others_with(Verdict::inconclusive)) +
         markdown::section("Error and latency", measures_table(report)) +
         markdown::section("Environments", environments_table(run));
}

}  // namespace opcliff
