#include "known/rule.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "known/rewrites.h"
#include "support/error.h"
#include "support/text.h"

namespace opcliff {
namespace {

Pattern pattern_from(const Json& json) {
  Pattern pattern;
  for (const Json& each : json.value("steps", Json::array())) {
    const std::vector<std::string> ops = each.at("ops");
    if (ops.empty()) throw Error("a step has no operator");
    Step step{each.at("name"), ops[0]};
    for (const Json& operand : each.value("args", Json::array()))
      step.args.emplace_back(Ref{operand});
    for (const std::string& op : ops) pattern.siblings.emplace(base_name(ops[0]), base_name(op));
    pattern.reduced.steps.push_back(std::move(step));
  }
  const std::vector<Step>& steps = pattern.reduced.steps;
  for (const Step& step : steps) {
    for (const Ref& ref : refs_of(step)) {
      const Step* source = find_step(pattern.reduced, ref.name);
      if (source != nullptr && source >= &step) throw Error(step.name + " reads a later step");
    }
  }
  for (const Json& each : json.value("conditions", Json::array())) {
    const Condition& condition = pattern.conditions.emplace_back(condition_from_json(each));
    if (condition.quantity == Condition::Quantity::attribute &&
        find_step(pattern.reduced, condition.of) == nullptr) {
      throw Error("an attribute must be of a step, and there is no step " + condition.of);
    }
  }
  return pattern;
}

Rule rule_from(const Json& json) {
  Rule rule{json.at("id"), json.at("title"), json.at("targets")};
  for (const Json& each : json.value("patterns", Json::array()))
    rule.patterns.push_back(pattern_from(each));
  for (const auto& [key, text] :
       {std::pair("verdict", &rule.verdict), std::pair("versions", &rule.versions),
        std::pair("source", &rule.source), std::pair("reported", &rule.reported),
        std::pair("inferred", &rule.inferred), std::pair("workaround", &rule.advice),
        std::pair("only_with", &rule.only_with)}) {
    *text = json.value(key, "");
  }
  rule.fixes = json.value("fixes", std::vector<std::string>());
  for (const std::string& id : rule.fixes) {
    if (find_rewrite(id) == nullptr) throw Error("there is no fix \"" + id + "\"");
  }
  return rule;
}

}  // namespace

bool Rule::is_for(const std::string& backend) const {
  return std::ranges::any_of(targets,
                             [&](const std::string& each) { return glob_match(each, backend); });
}

std::vector<Rule> read_rules(const fs::path& file) {
  std::vector<Rule> rules;
  const std::string text = read_file(file);
  bool begun = false;
  try {
    const Json json = Json::parse(text);
    if (json.at("format") > kRulesFormat) throw Error("a later opcliff wrote it");
    const Json& listed = json.at("rules");
    begun = true;
    for (const Json& each : listed) rules.push_back(rule_from(each));
  } catch (const std::exception& problem) {
    throw Error(fmt::format("cannot read the rules in {}: {}{}", file.string(),
                            begun ? fmt::format("rule {}: ", rules.size() + 1) : "",
                            problem.what()));
  }
  return rules;
}

}  // namespace opcliff
