// Reads lint rules strictly. A slip that was let through would make a rule never match, or match
// without its condition, and nothing would show it.

#include "rule/rule.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <strings.h>

#include <algorithm>

#include "finding/rewrites.h"
#include "result/verdict.h"
#include "rule/rule_condition.h"
#include "suite/as_json.h"
#include "suite/limits.h"
#include "suite/parse.h"
#include "suite/scope.h"
#include "support/error.h"
#include "support/text.h"

namespace opcliff {
namespace {

using suite::Fields;

/// The items of the list under `key`; none if the key is absent.
std::vector<suite::Node> items_under(const Fields& fields, std::string_view key) {
  const auto node = fields.get(key);
  return node ? suite::read_list(*node, suite::in_quotes(key)) : std::vector<suite::Node>();
}

/// The texts of the list under `key`, which must have one.
std::vector<std::string> texts_under(const Fields& fields, std::string_view key) {
  const suite::Node node = fields.need(key);
  std::vector<std::string> texts;
  for (const suite::Node item : items_under(fields, key))
    texts.push_back(suite::read_text(item, "an item of " + suite::in_quotes(key)));
  if (texts.empty()) node.fail(suite::in_quotes(key) + " is empty, so the rule never matches");
  return texts;
}

/// `names` are those of all the pattern's steps.
Ref read_operand(suite::Node node, const Case& earlier, const std::vector<std::string>& names) {
  const std::string operand = suite::read_text(node, "an operand");
  if (find_step(earlier, operand) != nullptr) return {operand};
  for (const std::string& name : names) {
    if (name == operand)
      node.fail(node.describe() + " is not an earlier step; list the steps in order");
    // Any new name matches any tensor, so these would silently lose the link between two steps.
    if (operand == "$" + name ||
        (find_step(earlier, name) != nullptr && ::strcasecmp(name.c_str(), operand.c_str()) == 0))
      node.fail(fmt::format("there is no step {}; did you mean \"{}\"?", node.describe(), name));
  }
  return {operand};
}

void read_steps(const suite::Scope& scope, const std::vector<suite::Node>& nodes,
                Pattern& pattern) {
  std::vector<Fields> steps;
  std::vector<std::string> names;
  for (const suite::Node node : nodes) {
    const suite::Node name =
        steps.emplace_back(scope, node, "a step", suite::Words{"name", "ops", "args"}).need("name");
    if (std::ranges::count(names, name.text()) > 0)
      name.fail("two steps have the name " + name.describe() + "; rename one");
    names.push_back(suite::read_text(name, "a step's name"));
  }
  for (size_t i = 0; i < steps.size(); ++i) {
    const std::vector<std::string> ops = texts_under(steps[i], "ops");
    Step step{names[i], ops[0]};
    for (const suite::Node operand : items_under(steps[i], "args"))
      step.args.emplace_back(read_operand(operand, pattern.reduced, names));
    for (const std::string& op : ops) pattern.siblings.emplace(base_name(ops[0]), stem({"", op}));
    pattern.reduced.steps.push_back(std::move(step));
  }
}

ValueNeed read_value_need(const suite::Scope& scope, suite::Node node, const Pattern& pattern) {
  const Fields fields(scope, node, "an item of \"values\"", {"of", "any", "magnitude", "spread"});
  ValueNeed need{suite::read_text(fields.need("of"), "a name")};
  check_subject(node, {Condition::Quantity::value_class, need.of}, pattern);
  for (const suite::Node each : items_under(fields, "any")) {
    need.classes.push_back(suite::read_choice(each, "class of values",
                                              {"nan", "infinite", "denormal", "huge", "limit",
                                               "zero", "negative", "negative_zero", "one_sign"}));
  }
  for (const auto& [key, size] :
       {std::pair("magnitude", &need.magnitude), std::pair("spread", &need.spread)}) {
    const auto given = fields.get(key);
    if (!given) continue;
    const Json number = suite::as_json(*given);
    if (!number.is_number() || number <= 0)
      given->fail(suite::in_quotes(key) + " must be a number above 0");
    *size = number.get<double>();
  }
  if (need.text().empty()) node.fail(R"(this needs "any", "magnitude" or "spread")");
  return need;
}

VersionRange read_range(const suite::Scope& scope, suite::Node node) {
  const Fields fields(scope, node, "an item of \"holds_for\"", {"package", "since", "fixed_in"});
  VersionRange range{suite::read_text(fields.need("package"), "a package")};
  for (const auto& [key, version] :
       {std::pair("since", &range.since), std::pair("fixed_in", &range.fixed_in)}) {
    const auto given = fields.get(key);
    if (given) *version = suite::read_text(*given, "a version");
    if (given && !is_version(*version))
      given->fail(given->describe() + " is no version; write it like \"2.13.0\"");
  }
  if (range.since.empty() && range.fixed_in.empty())
    node.fail(R"(this needs "since" or "fixed_in")");
  if (!range.since.empty() && !range.has(range.since))
    node.fail(R"("fixed_in" must come after "since", or the rule never holds)");
  return range;
}

void add_pattern(const suite::Scope& scope, suite::Node node, Rule& rule) {
  const Fields fields(scope, node, "a pattern", {"steps", "conditions", "values"});
  Pattern& pattern = rule.patterns.emplace_back();
  read_steps(scope, items_under(fields, "steps"), pattern);
  const std::vector<suite::Node> conditions = items_under(fields, "conditions");
  for (const suite::Node each : conditions) pattern.conditions.push_back(read_condition(each));
  for (size_t i = 0; i < conditions.size(); ++i)
    check_subject(conditions[i], pattern.conditions[i], pattern);
  if (pattern.reduced.steps.empty() && conditions.size() < 2)
    node.fail("a pattern needs \"steps\", or it never matches");
  for (const suite::Node each : items_under(fields, "values"))
    rule.value_needs[rule.patterns.size() - 1].push_back(read_value_need(scope, each, pattern));
}

Rule read_rule(const suite::Scope& scope, suite::Node node) {
  const Fields fields(
      scope, node, "a rule",
      {"id", "title", "targets", "patterns", "verdict", "versions", "source", "reported",
       "inferred", "workaround", "only_with", "fixes", "notes", "holds_for"});
  Rule rule{suite::read_text(fields.need("id"), "an id"),
            suite::read_text(fields.need("title"), "a title"), texts_under(fields, "targets")};
  rule.place = node.place();
  for (const suite::Node each : items_under(fields, "patterns")) add_pattern(scope, each, rule);
  for (const suite::Node each : items_under(fields, "holds_for"))
    rule.holds_for.push_back(read_range(scope, each));
  for (const auto& [key, text] :
       {std::pair("verdict", &rule.verdict), std::pair("versions", &rule.versions),
        std::pair("source", &rule.source), std::pair("reported", &rule.reported),
        std::pair("inferred", &rule.inferred), std::pair("workaround", &rule.advice),
        std::pair("only_with", &rule.only_with)}) {
    if (const auto value = fields.get(key)) *text = suite::read_text(*value, suite::in_quotes(key));
  }
  if (!rule.verdict.empty() && !parse_verdict(rule.verdict)) {
    fields.need("verdict").fail(fmt::format("\"{}\" is no verdict{}", rule.verdict,
                                            did_you_mean(rule.verdict, verdict_names())));
  }
  std::vector<std::string> known_fixes;
  for (const Rewrite& rewrite : rewrites()) known_fixes.emplace_back(rewrite.id);
  for (const suite::Node fix : items_under(fields, "fixes")) {
    const std::string& id = rule.fixes.emplace_back(suite::read_text(fix, "a fix"));
    if (find_rewrite(id) == nullptr)
      fix.fail("there is no fix " + fix.describe() + did_you_mean(id, known_fixes));
  }
  return rule;
}

}  // namespace

bool Rule::is_for(const std::string& backend) const {
  return std::ranges::any_of(targets,
                             [&](const std::string& each) { return glob_match(each, backend); });
}

std::vector<ValueNeed> Rule::needs_of(const Pattern& pattern) const {
  const auto own = value_needs.find(static_cast<size_t>(&pattern - patterns.data()));
  std::vector<ValueNeed> all = own != value_needs.end() ? own->second : std::vector<ValueNeed>();
  for (const Condition& each : pattern.conditions) {
    if (each.quantity != Condition::Quantity::value_class) continue;
    for (const std::string& kind : each.values) all.push_back({each.of, {kind}});
  }
  return all;
}

bool Rule::holds_in(const Facts& installed) const {
  return std::ranges::all_of(holds_for, [&](const VersionRange& range) {
    const auto version = installed.find(range.package);
    return version == installed.end() || range.has(version->second);
  });
}

std::vector<Rule> read_rules(const fs::path& file, std::vector<std::string>& slips) {
  const auto document = suite::parse_json_document(read_file(file, suite::kMaxFileBytes), file);
  suite::Context context;
  const suite::Scope scope(context, suite::Dialect::graph);
  const Fields fields(scope, document->root(), "a file of rules", {"format", "rules", "notes"});
  suite::check_format(fields.need("format"), kRulesFormat);
  std::vector<Rule> rules;
  for (const suite::Node node : suite::read_list(fields.need("rules"), "\"rules\"")) {
    try {
      rules.push_back(read_rule(scope, node));
    } catch (const Error& slip) {
      const auto id = node.find("id");
      slips.push_back(slip.what() + (id ? " (in the rule " + id->describe() + ")" : ""));
    }
  }
  return rules;
}

}  // namespace opcliff
