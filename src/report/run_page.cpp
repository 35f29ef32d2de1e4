// The page is drawn in the browser, by templates/page, from the data that is gathered here.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "finding/condition.h"
#include "process/installation.h"
#include "report/run_report.h"
#include "support/text.h"

namespace opcliff {
namespace {

constexpr size_t kMostDetailBytes = 6000;
/// All of the details together. Past it, a result keeps only its headline.
constexpr size_t kMostDetailsBytes = 20'000'000;
constexpr size_t kMostSamples = 200;

/// Gives each distinct text a number, so that the page holds it once.
class TextTable {
 public:
  size_t operator()(const std::string& text) {
    const auto [found, is_new] = numbers_.try_emplace(text, texts_.size());
    if (is_new) {
      texts_.push_back(text);
      bytes_ += text.size();
    }
    return found->second;
  }
  const std::vector<std::string>& texts() const { return texts_; }
  size_t bytes() const { return bytes_; }

 private:
  std::unordered_map<std::string, size_t> numbers_;
  std::vector<std::string> texts_;
  size_t bytes_ = 0;
};

/// Four digits are all that is drawn. Null stands for none, and a huge number for infinity.
Json short_number(double value) {
  if (std::isnan(value)) return {};
  if (value == 0) return 0;
  return std::strtod(fmt::format("{:.4g}", std::min(value, 1e300)).c_str(), nullptr);
}

Json short_numbers(const std::vector<double>& values) {
  Json list = Json::array();
  for (size_t i = 0; i < std::min(values.size(), kMostSamples); ++i)
    list.push_back(short_number(values[i]));
  return list;
}

std::string detail_of(const Result& result) {
  std::string text = one_line(result.message, 400) == result.message
                         ? ""
                         : result.message.substr(0, kMostDetailBytes);
  const auto add = [&](std::string_view heading, std::string_view body) {
    if (!trim(body).empty()) text += fmt::format("\n\n{}:\n{}", heading, body);
  };
  add("Standard error",
      std::string_view(result.output)
          .substr(result.output.size() - std::min(result.output.size(), kMostDetailBytes)));
  add("Native backtrace", join(result.backtrace, "\n").substr(0, kMostDetailBytes));
  add("Python backtrace", join(result.python_backtrace, "\n").substr(0, kMostDetailBytes));
  return std::string(trim(text));
}

/// The row of the matrix for a graph that fails, if no operator of it has been shown to be at
/// fault.
constexpr const char* kUnnarrowed = "(graphs that fail, with no operator shown to be at fault)";

/// Of a graph that fails: the operators of its findings, or else those that its error names.
std::vector<std::string> operators_at_fault(const Result& result, const Snapshot& run) {
  std::set<std::string> shown;
  for (const StoredFinding& stored : run.findings) {
    const Finding& finding = stored.finding;
    const auto is_its_folder = [&](const fs::path& folder) {
      return folder.filename() == finding.id;
    };
    const bool of_this_case =
        finding.original_result.case_id == result.case_id && finding.backend.name == result.backend;
    if (!of_this_case && std::ranges::none_of(result.findings, is_its_folder)) continue;
    for (const Step& step : finding.reduced.steps) shown.insert(target_of(step));
  }
  for (const std::string& op : shown.empty() ? result.ops : std::vector<std::string>()) {
    const std::string base(base_name(op));
    if (contains(result.message, "aten." + base + ".") ||
        contains(result.message, "aten::" + base + "."))
      shown.insert(op);
  }
  if (shown.empty()) return {kUnnarrowed};
  // A finding may name another overload, or an operator that is inside one of the case's modules.
  std::set<std::string> rows;
  for (const std::string& op : shown) {
    const auto own = std::ranges::find(result.ops, base_name(op), base_name);
    rows.insert(own != result.ops.end() && std::ranges::count(result.ops, op) == 0 ? *own : op);
  }
  return {rows.begin(), rows.end()};
}

/// In columns, which parse several times faster than a list of objects.
Json results_data(const RunReport& report) {
  TextTable cases;
  TextTable ops;
  TextTable labels;
  TextTable texts;
  texts("");
  const std::vector<std::string> backends = report.run.backends();
  std::map<std::string, Json::array_t> columns;
  std::map<std::string, Json> extras;
  Json::array_t case_ops;
  for (const StoredResult& stored : report.run.results) {
    const Result& result = stored.result;
    const std::string row = std::to_string(columns["case"].size());
    columns["case"].emplace_back(cases(result.case_id));
    if (case_ops.size() < cases.texts().size()) {
      Json& own = case_ops.emplace_back(Json::array());
      for (const std::string& op : result.ops) own.push_back(ops(op));
    }
    columns["backend"].emplace_back(std::ranges::find(backends, result.backend) - backends.begin());
    columns["verdict"].emplace_back(labels(std::string(label_of(stored))));
    columns["environment"].emplace_back(stored.environment);
    columns["units"].push_back(
        short_number(stored.judged && was_compared(result.verdict) &&
                             (result.units > 0 || result.verdict != Verdict::wrong)
                         ? result.units
                         : NAN));
    columns["error"].push_back(short_number(median_error(result)));
    columns["ms"].push_back(short_number(median_time(result)));
    columns["headline"].emplace_back(texts(headline(result)));
    columns["detail"].emplace_back(texts.bytes() < kMostDetailsBytes ? texts(detail_of(result))
                                                                     : 0);
    if (result.ops.size() > 1 &&
        (is_fault(result.verdict) || result.verdict == Verdict::unsupported)) {
      for (const std::string& op : operators_at_fault(result, report.run))
        extras[row]["at_fault"].push_back(ops(op));
    }
    if (report.known.expects(result)) extras[row]["known"] = true;
    if (result.rate) extras[row]["rate"] = {result.rate->failures, result.rate->runs};
    if (result.mismatch && result.mismatch->bad > 0) extras[row]["map"] = result.mismatch->map;
    if (result.milliseconds.size() > 1) extras[row]["times"] = short_numbers(result.milliseconds);
    if (result.baseline && !result.baseline->milliseconds.empty())
      extras[row]["baseline_ms"] = short_number(median_time(*result.baseline));
    std::vector<double> errors;
    for (const Difference& each : result.differences)
      errors.push_back(each.obstacle.empty() ? each.max_abs : NAN);
    if (errors.size() > 1) extras[row]["errors"] = short_numbers(errors);
    if (!errors.empty() && std::isnan(median_error(result))) extras[row]["incomparable"] = true;
  }
  // As pairs, since an object that keeps its keys in order takes quadratic time to fill.
  Json::array_t extra_pairs;
  for (auto& [row, extra] : extras)
    extra_pairs.push_back(Json::array({std::stoll(row), std::move(extra)}));
  Json data = {{"backends", backends},
               {"cases", cases.texts()},
               {"ops", ops.texts()},
               {"verdicts", labels.texts()},
               {"texts", texts.texts()}};
  data["case_ops"] = std::move(case_ops);
  data["extras"] = std::move(extra_pairs);
  for (const char* name : {"case", "backend", "verdict", "environment", "units", "error", "ms",
                           "headline", "detail"}) {
    data["columns"][name] = std::move(columns[name]);
  }
  return data;
}

Json finding_data(const StoredFinding& stored, const KnownFailures& known) {
  const Finding& finding = stored.finding;
  const Json facts = to_json(finding);
  Json data = {{"name", finding.id},
               {"known", known.has(stored)},
               {"headline", headline_with_rate(finding.result)},
               {"detail", detail_of(finding.result)},
               {"repro", stored.file("repro.py")},
               {"report", stored.file("report.md")},
               {"needs", Json::array()}};
  for (const Condition& each : finding.conditions)
    data["needs"].push_back(replace_all(describe(each), "`", ""));
  for (const char* key :
       {"title", "backend", "verdict", "ops", "inputs", "code", "cause", "project", "runs", "curve",
        "boundary", "workarounds", "notes", "sites", "complete", "repro_fails"}) {
    data[key] = facts.value(key, Json());
  }
  data["mismatch"] = facts.at("result").at("mismatch");
  data["original_mismatch"] = facts.at("original_result").at("mismatch");
  return data;
}

}  // namespace

std::string html_report(const RunReport& report, const Installation& installation) {
  Json data = {{"title", report.title()},
               {"version", version()},
               {"notes", report.run.notes},
               {"baseline", report.baseline},
               {"environments", report.run.environments},
               {"runs", Json::array()},
               {"findings", Json::array()}};
  for (const RunRecord& run : report.run.runs) {
    std::string command = "opcliff";
    for (const std::string& word : run.arguments) command += " " + shell_quote(word);
    data["runs"].push_back({{"command", command}, {"started", run.started}});
  }
  for (const StoredFinding& finding : report.run.findings)
    data["findings"].push_back(finding_data(finding, report.known));
  data["results"] = results_data(report);
  std::string script;
  for (const char* part : {"dom", "charts", "findings", "results", "measures", "main"}) {
    script += installation.template_text(fmt::format("page/{}.js", part));
  }
  // Without a "<", nothing in the data can end its element.
  return fill_template(installation.template_text("page/page.html"),
                       {{"style", installation.template_text("page/page.css")},
                        {"script", script},
                        {"data", replace_all(dump(data), "<", "\\u003c")}});
}

}  // namespace opcliff
