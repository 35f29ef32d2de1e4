// A finding as it is saved in finding.json, both ways. docs/explain.md has the format.

#include <nlohmann/json.hpp>

#include "finding/finding.h"
#include "support/error.h"

namespace opcliff {
namespace {

/// The value of a key that may be missing or null, as it is in a known-failures file.
const Json& value_or_null(const Json& json, const char* key) {
  static const Json kNull;
  return json.contains(key) ? json[key] : kNull;
}

Result result_with_verdict(const Json& json) {
  const auto verdict = parse_verdict(json.at("verdict").get<std::string>());
  if (!verdict) throw Error("unknown verdict " + dump(json["verdict"]));
  return {{*verdict}};
}

Site site_from(const Json& json) {
  return {json.at("op"), json.at("module"), json.at("class"), json.at("file"), json.at("line")};
}

void read_fault(const Json& json, Fault& fault) {
  for (const Json& op : json.at("ops")) fault.reduced.steps.push_back({"", op});
  for (const Json& each : json.at("conditions"))
    fault.conditions.push_back(condition_from_json(each));
  for (const auto& [op, siblings] : value_or_null(json, "failing_siblings").items()) {
    for (const Json& sibling : siblings) fault.siblings.emplace(op, sibling);
  }
  fault.result = result_from_json(json.at("result"));
  const Depth unfinished = fault.conditions.empty() ? Depth::reduced : Depth::bounded;
  fault.depth = json.value("complete", true) ? Depth::complete : unfinished;
}

void read_measurements(const Json& json, Finding& finding) {
  for (const Json& run : value_or_null(json, "runs")) {
    const std::string outcome = run.at("outcome");
    const Sign sign = outcome == "fails"   ? Sign::fails
                      : outcome == "works" ? Sign::passes
                                           : Sign::other;
    finding.experiments.push_back(
        {run.at("group"), run.at("change"), {sign, result_with_verdict(run)}});
  }
  for (const Json& point : value_or_null(json, "curve")) {
    finding.curve.push_back({point.at("elements"), result_with_verdict(point)});
    finding.curve.back().result.units = number_from(point.at("noise_units"));
  }
  if (const Json& map = value_or_null(json, "boundary"); !map.is_null()) {
    finding.size_map = {condition_from_json(map.at("x")), condition_from_json(map.at("y"))};
    for (const Json& point : map.at("points"))
      finding.size_map.points.insert({point.at(0), point.at(1), point.at(2)});
  }
  if (const Json& rate = value_or_null(json, "rate"); rate.is_object()) {
    finding.failures = rate.at("failures");
    finding.tries = rate.at("tries");
  }
  finding.runs_to_narrow = json.value("runs_to_narrow", 0);
  finding.runs = json.value("backend_runs", 0);
}

}  // namespace

Json to_json(const Site& site) {
  return {{"op", site.op},
          {"module", site.module},
          {"class", site.kind},
          {"file", site.file},
          {"line", site.line}};
}

Json to_json(const Finding& finding) {
  Json json = {{"format", kFindingFormat},
               {"title", finding.title},
               {"backend", finding.backend.name},
               {"verdict", name(finding.result.verdict)}};
  json["urgency"] = finding.urgency;
  json["ops"] = Json::array();
  for (const Step& step : finding.reduced.steps) json["ops"].push_back(target_of(step));
  json["conditions"] = Json::array();
  for (const Condition& condition : finding.conditions)
    json["conditions"].push_back(to_json(condition));
  json["failing_siblings"] = Json::object();
  for (const auto& [op, sibling] : finding.siblings)
    json["failing_siblings"][op].push_back(sibling);
  json["culprit"] = finding.culprit.empty() ? Json() : Json(finding.culprit);
  json["project"] = Json();
  if (const auto& project = finding.project)
    json["project"] = {{"name", project->name}, {"tracker", project->tracker}};
  json["cause"] = finding.cause;
  json["inputs"] = finding.inputs;
  json["code"] = finding.code;
  json["sites"] = Json::array();
  for (const Site& site : finding.sites) json["sites"].push_back(to_json(site));
  for (const Site& site : finding.other_sites) json["other_sites"].push_back(to_json(site));
  if (finding.runs_to_narrow > 0) json["runs_to_narrow"] = finding.runs_to_narrow;
  json["rate"] = {{"failures", finding.failures}, {"tries", finding.tries}};
  json["runs"] = Json::array();
  for (const Experiment& each : finding.experiments) {
    json["runs"].push_back({{"group", each.group},
                            {"change", each.change},
                            {"outcome", outcome_word(each.trial)},
                            {"verdict", name(each.trial.result.verdict)}});
  }
  json["curve"] = Json::array();
  for (const auto& [elements, result] : finding.curve) {
    json["curve"].push_back({{"elements", elements},
                             {"noise_units", json_number(result.units)},
                             {"verdict", name(result.verdict)}});
  }
  if (const SizeMap& map = finding.size_map; !map.points.empty()) {
    json["boundary"] = {{"x", to_json(map.x)}, {"y", to_json(map.y)}};
    for (const auto& [x, y, fails] : map.points)
      json["boundary"]["points"].push_back({x, y, fails});
  }
  json["workarounds"] = Json::array();
  for (const Workaround& workaround : finding.workarounds)
    json["workarounds"].push_back(workaround.advice);
  json["notes"] = finding.notes;
  json["complete"] = finding.depth == Depth::complete;
  if (finding.repro_fails) json["repro_fails"] = *finding.repro_fails;
  json["backend_runs"] = finding.runs;
  json["seed"] = finding.seed;
  json["result"] = to_json(finding.result);
  json["original_result"] = to_json(finding.original_result);
  json["environment"] = Json::parse(finding.environment);
  return json;
}

Finding finding_from_json(const Json& json) {
  Finding finding;
  read_fault(json, finding);
  read_measurements(json, finding);
  finding.backend.name = json.at("backend");
  finding.title = json.value("title", "");
  finding.inputs = json.value("inputs", "");
  finding.code = json.value("code", "");
  finding.cause = json.value("cause", "");
  if (const Json& culprit = value_or_null(json, "culprit"); !culprit.is_null())
    finding.culprit = culprit;
  if (const Json& project = value_or_null(json, "project"); !project.is_null())
    finding.project = {project.at("name"), project.at("tracker")};
  for (const Json& site : value_or_null(json, "sites")) finding.sites.push_back(site_from(site));
  for (const Json& site : value_or_null(json, "other_sites"))
    finding.other_sites.push_back(site_from(site));
  for (const Json& advice : value_or_null(json, "workarounds"))
    finding.workarounds.push_back({advice});
  for (const Json& note : value_or_null(json, "notes")) finding.notes.push_back(note);
  finding.urgency = json.value("urgency", finding.urgency);
  if (json.contains("repro_fails")) finding.repro_fails = json.at("repro_fails").get<bool>();
  finding.seed = json.value("seed", uint64_t{0});
  if (json.contains("original_result"))
    finding.original_result = result_from_json(json["original_result"]);
  const Json& environment = value_or_null(json, "environment");
  finding.environment = dump(environment);
  if (environment.contains("packages")) environment["packages"].get_to(finding.backend.versions);
  return finding;
}

}  // namespace opcliff
