// A result as it is saved: in results files, stores, caches and findings.

#include <nlohmann/json.hpp>

#include "result/result.h"
#include "support/error.h"
#include "support/text.h"

namespace opcliff {
namespace {

Json outcome_json(const Outcome& outcome, Json json = Json::object()) {
  json["verdict"] = name(outcome.verdict);
  json["stage"] = name(outcome.stage);
  json["message"] = outcome.message;
  json["signal"] = outcome.signal.empty() ? Json() : Json(outcome.signal);
  json["exit_status"] = outcome.exit_status ? Json(*outcome.exit_status) : Json();
  json["stderr"] = outcome.output;
  json["backtrace"] = outcome.backtrace;
  json["python_backtrace"] = outcome.python_backtrace;
  if (!outcome.milliseconds.empty()) json["milliseconds"] = outcome.milliseconds;
  return json;
}

Outcome outcome_from(const Json& json) {
  const auto verdict = parse_verdict(json.at("verdict").get<std::string>());
  const auto stage = parse_stage(json.at("stage").get<std::string>());
  if (!verdict || !stage) throw Error("a saved result has an unknown verdict or stage");
  Outcome outcome{*verdict, *stage, json.at("message")};
  if (!json.at("signal").is_null()) outcome.signal = json.at("signal");
  if (!json.at("exit_status").is_null()) outcome.exit_status = json.at("exit_status").get<int>();
  outcome.output = json.at("stderr");
  json.at("backtrace").get_to(outcome.backtrace);
  json.at("python_backtrace").get_to(outcome.python_backtrace);
  outcome.milliseconds = json.value("milliseconds", std::vector<double>());
  return outcome;
}

Json mismatch_json(const Mismatch& m) {
  Json json = {{"kind", name(m.kind)},
               {"output", m.output},
               {"got", text_of(m.got)},
               {"expected", text_of(m.expected)}};
  if (m.where.call > 0) json["call"] = m.where.call;
  if (m.where.result) json["result"] = *m.where.result;
  if (!m.where.written.empty()) json["written"] = m.where.written;
  if (!m.where.gradient_of.empty())
    json.update(Json{{"gradient_of", m.where.gradient_of}, {"upstream", m.where.upstream}});
  if (m.bad == 0) return json;
  json.update(Json{{"shape", m.shape},
                   {"bad", m.bad},
                   {"first", m.first},
                   {"last", m.last},
                   {"worst", m.worst},
                   {"pattern", m.pattern},
                   {"map", m.map},
                   {"error", json_number(m.error)},
                   {"rtol", json_number(m.tolerance.rtol)},
                   {"atol", json_number(m.tolerance.atol)},
                   {"atol_at_worst", json_number(m.tolerance_at_worst)}});
  return json;
}

/// The reverse of `scalar_text`.
Scalar scalar_from(const std::string& text) {
  if (text == "true" || text == "false") return text == "true";
  if (text.find_first_not_of("-0123456789") == std::string::npos)
    return int64_t{std::strtoll(text.c_str(), nullptr, 10)};
  char* end = nullptr;
  const double real = std::strtod(text.c_str(), &end);
  if (!text.ends_with('j')) return real;
  return std::complex(real, std::strtod(end, nullptr));
}

/// The reverse of `type_text`.
TensorType type_from(const std::string& text) {
  const size_t bracket = text.find('[');
  const auto dtype = parse_dtype(text.substr(0, bracket));
  if (!dtype || bracket == std::string::npos)
    throw Error("a saved result has the unknown type \"" + one_line(text, 80) + "\"");
  return {*dtype, Json::parse(text.substr(bracket)).get<Shape>()};
}

Observed observed_from(Mismatch::Kind kind, const std::string& text) {
  if (kind >= Mismatch::Kind::clobbered) return text;
  if (kind == Mismatch::Kind::shape || kind == Mismatch::Kind::dtype) return type_from(text);
  return scalar_from(text);
}

Mismatch mismatch_from(const Json& json, double units) {
  const Mismatch::Kind kind = parse_mismatch_kind(json.at("kind").get<std::string>());
  Mismatch m{kind, json.at("output"), observed_from(kind, json.at("got")),
             observed_from(kind, json.at("expected"))};
  m.where = {json.value("call", 0), std::nullopt, json.value("gradient_of", ""),
             json.value("upstream", ""), json.value("written", "")};
  if (json.contains("result")) m.where.result = json["result"].get<int>();
  if (!json.contains("bad")) return m;
  json.at("shape").get_to(m.shape);
  m.bad = json.at("bad");
  m.first = json.at("first");
  m.last = json.at("last");
  m.worst = json.at("worst");
  m.pattern = json.at("pattern");
  json.at("map").get_to(m.map);
  m.error = number_from(json.at("error"));
  m.units = units;
  m.tolerance = {number_from(json.at("rtol")), number_from(json.at("atol"))};
  m.tolerance_at_worst = number_from(json.at("atol_at_worst"));
  return m;
}

}  // namespace

void to_json(Json& json, const Mark& mark) { json = {mark.number, mark.rewrites, mark.operators}; }

void from_json(const Json& json, Mark& mark) { mark = {json.at(0), json.at(1), json.at(2)}; }

Json to_json(const Result& result) {
  Json json = outcome_json(result, {{"case", result.case_id}, {"backend", result.backend}});
  json["ops"] = result.ops;
  json["noise_units"] = json_number(result.units);
  json["mismatch"] = result.mismatch ? mismatch_json(*result.mismatch) : Json();
  json["placement"] = result.placement;
  json["packed"] = result.packed;
  json["cached"] = result.cached;
  if (result.sample > 0) json["sample"] = result.sample;
  if (!result.findings.empty()) json["findings"] = result.findings;
  if (!result.reached.empty()) json["reached"] = result.reached;
  if (!result.members.empty()) json["members"] = result.members;
  if (const auto& kernels = result.integer_kernels)
    json["integer_kernels"] = {kernels->count, kernels->of};
  for (const CallDifference& call : result.calls) {
    json["calls"].push_back({{"max_abs", json_number(call.max_abs)},
                             {"top_got", call.top_got},
                             {"top_expected", call.top_expected}});
  }
  if (result.off_device) json["off_device"] = true;
  if (result.by_rows) json["by_rows"] = true;
  if (result.by_stretches) json["by_stretches"] = true;
  for (const Difference& difference : result.differences) {
    json["differences"].push_back({{"obstacle", difference.obstacle},
                                   {"mse", json_number(difference.mse)},
                                   {"max_abs", json_number(difference.max_abs)},
                                   {"mean_abs", json_number(difference.mean_abs)}});
  }
  if (result.baseline) json["baseline"] = outcome_json(*result.baseline);
  if (result.rate) json["rate"] = {result.rate->failures, result.rate->runs};
  json["format"] = kResultFormat;
  return json;
}

Result result_from_json(const Json& json) {
  Result result{outcome_from(json), json.at("case"), json.at("backend"), json.at("ops")};
  result.units = number_from(json.at("noise_units"));
  result.reached = json.value("reached", std::vector<Mark>());
  if (!json.at("mismatch").is_null())
    result.mismatch = mismatch_from(json.at("mismatch"), result.units);
  json.at("placement").get_to(result.placement);
  result.packed = json.at("packed");
  result.cached = json.at("cached");
  result.sample = json.value("sample", 0);
  result.findings = json.value("findings", std::vector<std::string>());
  result.members = json.value("members", std::vector<std::string>());
  if (json.contains("integer_kernels"))
    result.integer_kernels = {json["integer_kernels"].at(0), json["integer_kernels"].at(1)};
  for (const Json& each : json.value("calls", Json::array())) {
    result.calls.push_back(
        {number_from(each.at("max_abs")), each.at("top_got"), each.at("top_expected")});
  }
  result.off_device = json.value("off_device", false);
  result.by_rows = json.value("by_rows", false);
  result.by_stretches = json.value("by_stretches", false);
  for (const Json& each : json.value("differences", Json::array())) {
    result.differences.push_back({each.at("obstacle"), number_from(each.at("mse")),
                                  number_from(each.at("max_abs")),
                                  number_from(each.at("mean_abs"))});
  }
  if (json.contains("baseline")) result.baseline = outcome_from(json.at("baseline"));
  if (json.contains("rate")) result.rate = {json["rate"].at(0), json["rate"].at(1)};
  return result;
}

}  // namespace opcliff
