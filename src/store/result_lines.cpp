#include "store/result_lines.h"

#include <fmt/format.h>

#include <cmath>
#include <csignal>

#include "process/backtrace.h"
#include "support/encoding.h"
#include "support/text.h"

namespace opcliff {
namespace {

/// Python writes NaN and Infinity bare. They become the strings that `number_from` reads.
std::string made_strict(std::string_view line) {
  std::string text;
  bool in_string = false;
  while (!line.empty()) {
    size_t length = in_string && line[0] == '\\' ? std::min<size_t>(2, line.size()) : 1;
    std::string_view piece = line.substr(0, length);
    for (const auto& [bare, quoted] :
         {std::pair<std::string_view, std::string_view>{"NaN", "\"nan\""},
          {"Infinity", "\"inf\""},
          {"-Infinity", "\"-inf\""}}) {
      if (in_string || !line.starts_with(bare)) continue;
      length = bare.size();
      piece = quoted;
    }
    if (line[0] == '"') in_string = !in_string;
    text += piece;
    line.remove_prefix(length);
  }
  return text;
}

std::string text_of(const Json& value) {
  if (value.is_null()) return {};
  if (value.contains("type"))
    return text_of(value["type"]) + ": " + text_of(value.value("msg", Json()));
  return value.is_string() ? value.get<std::string>() : dump(value);
}

Outcome side_outcome(const Json& side, const Json& times) {
  const std::string status = side.at("status");
  Outcome outcome{Verdict::error, status == "EXPORT_FAIL" ? Stage::convert : Stage::run,
                  text_of(side.value("err", Json()))};
  if (status == "OK") outcome = {Verdict::converted, Stage::compare};
  if (status == "SKIPPED") outcome.verdict = Verdict::skipped;
  if (outcome.message.starts_with("TIMEOUT")) outcome.verdict = Verdict::hang;
  if (outcome.message.starts_with("CRASH: exitcode=")) {
    outcome.verdict = Verdict::crash;
    const auto code = static_cast<int>(std::strtol(&outcome.message[16], nullptr, 10));
    if (code < 0 && -code < NSIG) outcome.signal = signal_name(-code);
  }
  if (times.is_array()) {
    times.get_to(outcome.milliseconds);
  } else if (side.contains("ms") && side["ms"].is_number()) {
    outcome.milliseconds = {side["ms"].get<double>()};
  }
  return outcome;
}

Json times_of_side(const Json& entry, size_t side) {
  const Json all = entry.value("times_all", Json());
  return all.is_array() && side < all.size() ? all[side] : Json();
}

StoredResult backend_result(const Json& entry, Result result) {
  std::vector<Outcome> sides;
  for (const Json& side : entry.at("res"))
    sides.push_back(side_outcome(side, times_of_side(entry, sides.size())));
  if (sides.empty()) throw Error("a backend has no result");
  if (sides.size() > 1) result.baseline = sides[0];
  static_cast<Outcome&>(result) = sides[0].verdict < sides.back().verdict ? sides[0] : sides.back();
  result.backend = entry.at("backend");
  for (const Json& each : entry.value("diff_all", Json())) {
    if (!each.at("ok")) {
      result.differences.push_back({each.at("code")});
      result.message = text_of(each["code"]) + ": " + text_of(each.value("msg", Json()));
      continue;
    }
    result.differences.push_back({"", number_from(each.at("mse")), number_from(each.at("max_abs")),
                                  number_from(each.at("mean_abs"))});
  }
  // opdiff has no tolerance, so that a case ran says nothing of whether it was right.
  const auto verdict = parse_verdict(entry.value("verdict", ""));
  if (!verdict && entry.contains("verdict"))
    throw Error("unknown verdict " + dump(entry["verdict"]));
  const bool judged = verdict || result.verdict != Verdict::converted;
  result.verdict = verdict.value_or(result.verdict);
  result.message = entry.value("message", result.message);
  if (entry.contains("rate")) result.rate = {entry["rate"].at(0), entry["rate"].at(1)};
  return {.result = std::move(result), .judged = judged};
}

class LineReader {
 public:
  explicit LineReader(const fs::path& path) : snapshot_{path} {}

  void add(const Json& line) {
    if (line.contains("case")) {
      Result result = result_from_json(line);
      const int64_t environment = snapshot_.place_of({{"backend", result.backend}});
      snapshot_.results.push_back(
          {"", std::ssize(snapshot_.results), environment, std::move(result)});
    } else if (line.at("type") == "item") {
      add_item(line);
    } else if (snapshot_.runs.empty()) {
      const Json& meta = line.at("meta");
      for (const auto& [package, version] : meta.at("env").items()) {
        if (!version.is_null()) packages_[package] = text_of(version);
      }
      const std::string suite = text_of(meta.value("extra", Json::object()).value("yaml", Json()));
      snapshot_.runs.push_back({0,
                                "run",
                                suite,
                                "complete",
                                0,
                                {"run", suite},
                                text_of(meta.value("created_at", Json()))});
    }
  }

  Snapshot finish() {
    bool unjudged = false;
    for (auto& [id, results] : items_) {
      for (StoredResult& stored : results) {
        unjudged = unjudged || !stored.judged;
        stored.position = std::ssize(snapshot_.results);
        snapshot_.results.push_back(std::move(stored));
      }
    }
    if (unjudged) {
      snapshot_.notes.emplace_back(
          "opdiff has no tolerance, so a case that ran is unjudged, whatever its error.");
    }
    return std::move(snapshot_);
  }

  void mark_cut_short() {
    snapshot_.notes.emplace_back("The last line is cut short, so the run did not end.");
    snapshot_.cut_short = true;
  }

 private:
  void add_item(const Json& item) {
    Result common{{Verdict::inconclusive}};
    common.case_id = item.at("id").is_null() ? "None" : text_of(item["id"]);
    for (const Json& side : item.at("cases")) {
      const std::string op = text_of(side.at("op"));
      if (std::ranges::count(common.ops, op) == 0) common.ops.push_back(op);
    }
    std::vector<StoredResult>& results = items_[common.case_id] = {};
    for (const Json& entry : item.at("backends")) results.push_back(backend_result(entry, common));
    const Json baseline = item.value("baseline", Json());
    const auto is_baseline = [&](const StoredResult& each) {
      return each.result.backend == text_of(baseline.at("backend"));
    };
    if (baseline.is_object() && std::ranges::none_of(results, is_baseline)) {
      results.push_back(backend_result({{"backend", baseline.at("backend")},
                                        {"res", Json::array({baseline})},
                                        {"times_all", baseline.value("times_all", Json())}},
                                       common));
    }
    for (StoredResult& stored : results) {
      stored.environment =
          snapshot_.place_of({{"backend", stored.result.backend}, {"packages", packages_}});
    }
  }

  Snapshot snapshot_;
  std::map<std::string, std::string> packages_;
  std::map<std::string, std::vector<StoredResult>> items_;
};

}  // namespace

Snapshot read_result_lines(const fs::path& path) {
  const std::string text = decoded_text(read_file(path));
  if (!trim(text).starts_with('{')) {
    throw Error(fmt::format("{} is {}", path.string(),
                            text.empty() ? "empty" : "neither a store nor JSON Lines"));
  }
  LineReader reader(path);
  const std::vector<std::string> lines =
      split(std::string_view(text).substr(0, text.find_last_not_of(" \t\n") + 1), '\n');
  for (size_t i = 0; i < lines.size(); ++i) {
    if (trim(lines[i]).empty()) continue;
    Json line = Json::parse(lines[i], nullptr, false);
    if (line.is_discarded()) line = Json::parse(made_strict(lines[i]), nullptr, false);
    if (line.is_discarded() && i > 0 && i + 1 == lines.size()) {
      reader.mark_cut_short();
      break;
    }
    try {
      if (!line.is_object()) throw Error("it is not a JSON object");
      reader.add(line);
    } catch (const std::exception& problem) {
      throw Error(fmt::format("{}:{}: not a result of opcliff's or opdiff's: {}", path.string(),
                              i + 1, problem.what()));
    }
  }
  return reader.finish();
}

}  // namespace opcliff
