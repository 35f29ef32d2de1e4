#include "compat/opdiff_log.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

#include "process/backtrace.h"
#include "support/clock.h"
#include "support/text.h"

namespace opcliff {
namespace {

std::string_view status_of(const Outcome& outcome) {
  if (outcome.verdict == Verdict::inconclusive) return "OK";
  if (outcome.stage == Stage::compare)
    return outcome.verdict == Verdict::error ? "TIMING_FAIL" : "OK";
  if (outcome.verdict == Verdict::skipped) return "SKIPPED";
  if (is_death(outcome.verdict)) return "TIMED_ERROR";
  // An unknown operator never gets as far as running.
  const bool ran = outcome.stage == Stage::run && !outcome.message.starts_with("unknown operator");
  return ran || outcome.verdict == Verdict::converted ? "INFER_FAIL" : "EXPORT_FAIL";
}

Json error_of(const Outcome& outcome, double timeout) {
  const std::string_view status = status_of(outcome);
  if (status == "OK" || status == "SKIPPED") return {};
  if (outcome.verdict == Verdict::hang) return "TIMEOUT: timeout_s=" + float_text(timeout);
  if (!is_death(outcome.verdict)) return outcome.message;
  int code = outcome.exit_status.value_or(-9);
  for (int signal = 1; signal < 32; ++signal) {
    if (signal_name(signal) == outcome.signal) code = -signal;
  }
  return fmt::format("CRASH: exitcode={}", code);
}

/// `ms` is the upper median, to four decimals.
Json side_json(const Outcome& outcome, double timeout) {
  Json side = {
      {"status", status_of(outcome)}, {"err", error_of(outcome, timeout)}, {"ms", nullptr}};
  if (std::vector<double> times = outcome.milliseconds; !times.empty()) {
    std::ranges::sort(times);
    side["ms"] = std::round(times[times.size() / 2] * 1e4) / 1e4;
  }
  return side;
}

/// A side that ran and was timed, and that had nothing to be compared with.
Outcome timed_side(const Outcome& outcome) {
  return {.verdict = Verdict::inconclusive, .milliseconds = outcome.milliseconds};
}

Json times_of(const Outcome& outcome) {
  return outcome.milliseconds.empty() ? Json() : Json(outcome.milliseconds);
}

Json difference_json(const Difference& difference) {
  if (!difference.obstacle.empty()) {
    const bool shape = difference.obstacle == "NOT_COMPARABLE_SHAPE";
    return {{"ok", false},
            {"code", difference.obstacle},
            {"msg", shape ? "the outputs differ in number or shape" : "only one side has a NaN"}};
  }
  // Readers expect numbers, and strict JSON has none for infinity.
  const auto finite = [](double value) {
    return std::min(value, std::numeric_limits<double>::max());
  };
  return {{"ok", true},
          {"mse", finite(difference.mse)},
          {"max_abs", finite(difference.max_abs)},
          {"mean_abs", finite(difference.mean_abs)}};
}

Json meta_json(const OpdiffLog::Header& header) {
  Json environment = Json::object();
  for (const char* package : {"python", "torch", "torchvision", "torchaudio", "coremltools",
                              "onnxruntime", "executorch"}) {
    const auto found = header.versions.find(package);
    environment[package] = found != header.versions.end() ? Json(found->second) : Json();
  }
  const std::string torch = environment["torch"].is_string() ? environment["torch"] : Json("");
  const size_t cuda = torch.find("+cu");
  environment["torch_cuda"] = cuda == std::string::npos
                                  ? Json()
                                  : Json(torch.substr(cuda + 3, 2) + "." + torch.substr(cuda + 5));
  environment["torch_mps_available"] = header.mps;
  const Settings& settings = header.settings;
  Json params = {{"seed", settings.seed},
                 {"repeats", settings.repeats},
                 {"num_sampled_inputs", settings.samples},
                 {"allow_all_zero_output", settings.allow_all_zero},
                 {"backend_overrides", Json::parse(header.overrides)},
                 {"mode", header.mode}};
  if (header.timeout_given) params["timeout_s"] = settings.timeout_seconds;
  return {{"format_name", "opdiff_run"},
          {"format_version", 1},
          {"created_at", replace_all(timestamp(), "Z", "+00:00")},
          {"env", environment},
          {"extra", {{"yaml", header.yaml}, {"params", params}}}};
}

}  // namespace

OpdiffLog::OpdiffLog(LineFile file, Header header, std::vector<Item> items)
    : file_(std::move(file)), header_(std::move(header)), items_(std::move(items)) {
  file_.add(dump({{"type", "meta"}, {"meta", meta_json(header_)}}));
}

void OpdiffLog::add(size_t item, const Result& result) {
  waiting_[item].push_back(result);
  for (; waiting_.contains(next_) && waiting_[next_].size() == header_.backends.size(); ++next_) {
    file_.add(dump(item_json(items_[next_], waiting_[next_])));
    waiting_.erase(next_);
  }
}

Json OpdiffLog::item_json(const Item& item, const std::vector<Result>& results) const {
  const bool pair = item.sides.size() > 1;
  Json json = {{"type", "item"}, {"id", item.id}, {"test_type", pair ? "pair" : "single"}};
  for (const Side& side : item.sides) {
    json["cases"].push_back({{"yaml", side.yaml}, {"id", side.id}, {"op", side.op}});
  }
  json["baseline"] = pair ? Json() : baseline_json(results);
  for (const std::string& backend : header_.backends) {
    json["backends"].push_back(
        backend_json(item, *std::ranges::find(results, backend, &Result::backend)));
  }
  return json;
}

Json OpdiffLog::baseline_json(const std::vector<Result>& results) const {
  if (header_.baseline.empty()) return {};
  Json json = {{"backend", header_.baseline}};
  const auto ran =
      std::ranges::find_if(results, [](const Result& r) { return r.baseline.has_value(); });
  const bool invalid = std::ranges::count(results, Verdict::invalid, &Result::verdict) > 0;
  Outcome outcome{Verdict::skipped, Stage::exporting};
  if (ran != results.end()) {
    outcome = *ran->baseline;
  } else if (invalid) {
    outcome = static_cast<const Outcome&>(
        *std::ranges::find(results, Verdict::invalid, &Result::verdict));
  }
  json.update(side_json(outcome, header_.settings.timeout_seconds));
  if (outcome.verdict != Verdict::skipped) {
    json["times_all"] = header_.mode == 2 ? Json::array({times_of(outcome)}) : Json();
  }
  return json;
}

Json OpdiffLog::backend_json(const Item& item, const Result& result) const {
  std::vector<Outcome> sides = {result};
  if (item.sides.size() > 1 && status_of(result) != "SKIPPED" && !is_death(result.verdict)) {
    // A result with times and a failure is a first side's failure beside a good second side.
    if (!result.milliseconds.empty()) sides[0] = timed_side(result);
    sides.insert(sides.begin(), result.baseline.value_or(result));
  } else if (result.verdict == Verdict::invalid && !result.milliseconds.empty()) {
    sides[0] = timed_side(result);
  }
  Json json = {
      {"backend", result.backend}, {"res", nullptr}, {"times_all", nullptr}, {"diff_all", nullptr}};
  for (const Outcome& side : sides) {
    json["res"].push_back(side_json(side, header_.settings.timeout_seconds));
    if (header_.mode == 2 && status_of(side) != "SKIPPED")
      json["times_all"].push_back(times_of(side));
  }
  const size_t entries = header_.mode == 2 ? static_cast<size_t>(header_.settings.repeats) : 1;
  for (size_t i = 0; i < entries && !result.differences.empty(); ++i) {
    json["diff_all"].push_back(difference_json(result.differences[i % result.differences.size()]));
  }
  json["verdict"] = name(result.verdict);
  if (result.verdict == Verdict::inconclusive) json["message"] = result.message;
  if (result.rate) json["rate"] = {result.rate->failures, result.rate->runs};
  return json;
}

}  // namespace opcliff
