#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "report/run_report.h"
#include "support/text.h"

namespace opcliff {
namespace {

/// A spreadsheet would run a cell that starts like a formula, so such a cell gets a quote first.
std::string text_cell(std::string_view text) {
  std::string cell = valid_utf8(text);
  std::ranges::replace(cell, '\0', ' ');
  const size_t first = cell.find_first_not_of(" \n");
  if (first != std::string::npos && contains("=+-@\t\r", {&cell[first], 1})) cell.insert(0, "'");
  if (cell.find_first_of(",;\"\n\r\t") == std::string::npos) return cell;
  return "\"" + replace_all(cell, "\"", "\"\"") + "\"";
}

std::string number_cell(double value) {
  return std::isnan(value) ? "" : fmt::format("{:.6g}", value);
}

std::string error_cell(const Result& result) {
  const std::string cell = number_cell(median_error(result));
  return cell.empty() && !result.differences.empty() ? text_cell(result.differences[0].obstacle)
                                                     : cell;
}

/// Not "1/5", which a spreadsheet would take for a date.
std::string rate_cell(const Result& result) {
  return result.rate ? fmt::format("{} of {}", result.rate->failures, result.rate->runs) : "";
}

std::string csv_line(const std::vector<std::string>& cells) { return join(cells, ",") + "\r\n"; }

std::string long_table(const RunReport& report) {
  std::string text =
      csv_line({"case", "backend", "verdict", "stage", "ops", "noise_units", "max_abs",
                "milliseconds", "signal", "known", "message", "stderr", "rate"});
  for (const StoredResult& stored : report.run.results) {
    const Result& result = stored.result;
    text += csv_line({text_cell(result.case_id), text_cell(result.backend),
                      std::string(label_of(stored)), std::string(name(result.stage)),
                      text_cell(join(result.ops, " ")),
                      was_compared(result.verdict) ? number_cell(result.units) : "",
                      error_cell(result), number_cell(median_time(result)),
                      text_cell(result.signal), report.known.expects(result) ? "yes" : "",
                      text_cell(result.message), text_cell(result.output), rate_cell(result)});
  }
  return text;
}

std::string wide_table(const RunReport& report,
                       const std::function<std::string(const StoredResult&)>& cell) {
  const std::vector<std::string> backends = report.run.backends();
  std::map<std::string, std::vector<const StoredResult*>> rows;
  for (const StoredResult& stored : report.run.results) {
    auto& row = rows.try_emplace(stored.result.case_id, backends.size()).first->second;
    const StoredResult*& kept = row[static_cast<size_t>(
        std::ranges::find(backends, stored.result.backend) - backends.begin())];
    if (kept == nullptr || stored.result.verdict < kept->result.verdict) kept = &stored;
  }
  std::vector<std::string> cells = {"case", "ops"};
  for (const std::string& backend : backends) cells.push_back(text_cell(backend));
  std::string text = csv_line(cells);
  for (const auto& [id, row] : rows) {
    cells = {text_cell(id), ""};
    for (const StoredResult* stored : row) {
      cells.push_back(stored != nullptr ? cell(*stored) : "");
      if (stored != nullptr) cells[1] = text_cell(join(stored->result.ops, " "));
    }
    text += csv_line(cells);
  }
  return text;
}

}  // namespace

std::string csv_report(const RunReport& report, const std::string& table) {
  if (table == "results") return long_table(report);
  return wide_table(report, [&](const StoredResult& stored) {
    if (table == "support") return std::string(label_of(stored));
    return table == "error" ? error_cell(stored.result) : number_cell(median_time(stored.result));
  });
}

}  // namespace opcliff
