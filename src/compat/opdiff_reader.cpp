#include "compat/opdiff_reader.h"

#include <fmt/format.h>

#include <cmath>
#include <csignal>

#include "process/backtrace.h"
#include "support/text.h"

namespace opcliff {
namespace {

std::string as_text(const Json& value) {
  if (value.is_null()) return {};
  if (value.contains("type"))
    return as_text(value["type"]) + ": " + as_text(value.value("msg", Json()));
  return value.is_string() ? value.get<std::string>() : dump(value);
}

Outcome side_outcome(const Json& side, const Json& times) {
  const std::string status = side.at("status");
  Outcome outcome{Verdict::error, status == "EXPORT_FAIL" ? Stage::convert : Stage::run,
                  as_text(side.value("err", Json()))};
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
      result.message = as_text(each["code"]) + ": " + as_text(each.value("msg", Json()));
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

}  // namespace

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

void OpdiffReader::add(const Json& line) {
  if (line.at("type") == "item") {
    add_item(line);
  } else if (snapshot_.runs.empty()) {
    const Json& meta = line.at("meta");
    for (const auto& [package, version] : meta.at("env").items()) {
      if (!version.is_null()) packages_[package] = as_text(version);
    }
    const std::string suite = as_text(meta.value("extra", Json::object()).value("yaml", Json()));
    snapshot_.runs.push_back({0,
                              "run",
                              suite,
                              "complete",
                              0,
                              {"run", suite},
                              as_text(meta.value("created_at", Json()))});
  }
}

void OpdiffReader::finish() {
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
}

void OpdiffReader::add_item(const Json& item) {
  Result common{{Verdict::inconclusive}};
  common.case_id = item.at("id").is_null() ? "None" : as_text(item["id"]);
  for (const Json& side : item.at("cases")) {
    const std::string op = as_text(side.at("op"));
    if (std::ranges::count(common.ops, op) == 0) common.ops.push_back(op);
  }
  std::vector<StoredResult>& results = items_[common.case_id] = {};
  for (const Json& entry : item.at("backends")) results.push_back(backend_result(entry, common));
  const Json baseline = item.value("baseline", Json());
  const auto is_baseline = [&](const StoredResult& each) {
    return each.result.backend == as_text(baseline.at("backend"));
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

}  // namespace opcliff
