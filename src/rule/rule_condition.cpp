#include "rule/rule_condition.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "suite/as_json.h"
#include "suite/scope.h"
#include "support/error.h"
#include "support/text.h"

namespace opcliff {
namespace {

/// A key is understood if it comes back when the condition is written again.
void check_condition_keys(suite::Node node, const Json& given, const Condition& condition) {
  const Json understood = to_json(condition);
  for (const auto& [key, value] : node.entries()) {
    const std::string word(key.text());
    const bool is_axis = (word == "axis" || word == "axes") && condition.axes.size() == 1;
    if (understood.contains(word) || is_axis || given[word] == Json::array()) continue;
    const suite::Words keys = {"quantity", "of",   "min",    "max",       "axis", "axes",
                               "modulus",  "name", "values", "passes_at", "gaps"};
    if (suite::is_one_of(word, keys))
      key.fail(fmt::format("{} has no effect on this condition; remove it", key.describe()));
    key.fail("unknown key " + key.describe() + " in a condition" + suite::suggest(word, keys));
  }
}

void check_numeric_condition(suite::Node node, const Condition& c) {
  using enum Condition::Quantity;
  const auto need = [&](bool holds, const char* what) {
    if (!holds) node.fail(fmt::format("a condition on \"{}\" needs {}", name(c.quantity), what));
  };
  if (c.quantity == dim || c.quantity == product) need(!c.axes.empty(), "an axis");
  if (c.quantity == numel || c.quantity == rank) need(c.axes.empty(), "no axis");
  if (c.quantity == remainder || c.modulus != 0) {
    const auto fits = [&](int64_t each) { return each >= 0 && each < c.modulus; };
    return need(!c.remainders.empty() && std::ranges::all_of(c.remainders, fits),
                R"(a "modulus", and "values" below it)");
  }
  const auto in_order = [](const auto& gap) { return gap.first <= gap.second; };
  need(std::ranges::all_of(c.gaps, in_order), R"(each of its "gaps" to start before it ends)");
  need(c.min || c.max || !c.gaps.empty(), R"("min", "max" or "gaps")");
  need(c.min.value_or(0) <= c.max.value_or(INT64_MAX), R"(a "min" that is at most its "max")");
}

void check_named_condition(suite::Node node, const Condition& c) {
  using enum Condition::Quantity;
  if (c.min || c.max)
    node.fail(
        fmt::format(R"("min" and "max" have no effect on "{}"; list "values")", name(c.quantity)));
  const bool named = c.quantity == attribute || c.quantity == option;
  if (named && c.name.empty()) node.fail(fmt::format(R"("{}" needs a "name")", name(c.quantity)));
  if (c.quantity == symbolic && c.axes.empty()) node.fail(R"("symbolic" needs an "axis")");
  if (c.quantity == power_of_two && c.values != std::vector<std::string>{"true"} &&
      c.values != std::vector<std::string>{"false"}) {
    node.fail(R"("power_of_two" needs "values" of ["true"] or ["false"])");
  }
  if (!named && c.quantity != dtype && c.quantity != value_class) return;
  if (c.values.empty()) node.fail(fmt::format(R"("{}" needs "values")", name(c.quantity)));
  for (const suite::Node value : node.find("values")->items()) {
    if (c.quantity == dtype && name(suite::read_dtype(value)) != value.text())
      value.fail(fmt::format("write this dtype as \"{}\"", name(suite::read_dtype(value))));
    if (c.quantity == value_class) {
      suite::read_choice(value, "class of values",
                         {"nan", "infinite", "denormal", "huge", "limit", "zero", "negative"});
    }
  }
}

}  // namespace

Condition read_condition(suite::Node node) {
  if (!node.find("quantity")) node.fail("a condition must be a mapping with a \"quantity\"");
  const Json given = suite::as_json(node);
  Condition condition;
  try {
    condition = condition_from_json(given);
  } catch (const Json::exception& problem) {
    const std::string_view text = problem.what();
    node.fail(fmt::format("a value of this condition is of the wrong kind: {}",
                          text.substr(text.find(' ') + 1)));
  } catch (const Error& problem) {
    node.fail(problem.what());
  }
  check_condition_keys(node, given, condition);
  if (std::ranges::any_of(condition.axes, [](int axis) { return axis >= 0; }))
    node.fail("a condition counts axes from the end, where -1 is the last");
  if (condition.quantity <= Condition::Quantity::remainder) {
    check_numeric_condition(node, condition);
  } else {
    check_named_condition(node, condition);
  }
  return condition;
}

void check_subject(suite::Node node, const Condition& condition, const Pattern& pattern) {
  using enum Condition::Quantity;
  if (condition.quantity == option || is_on_program(condition)) return;
  std::vector<std::string> names;
  for (const Step& step : pattern.reduced.steps) {
    names.push_back(step.name);
    if (condition.quantity == attribute) continue;
    for (const Ref& operand : refs_of(step)) names.push_back(operand.name);
  }
  // Without steps, a pattern is about any output whose shape depends on values.
  for (const Condition& other : pattern.conditions) {
    if (other.quantity == data_dependent && names.empty() && condition.quantity != attribute)
      names.push_back(other.of);
  }
  const auto of = node.find("of");
  if (!of) node.fail("a condition needs \"of\", the step or operand that it is about");
  if (std::ranges::count(names, condition.of) > 0) return;
  of->fail(fmt::format("there is no step {}{} in this pattern{}",
                       condition.quantity == attribute ? "" : "or operand ", of->describe(),
                       did_you_mean(condition.of, names)));
}

}  // namespace opcliff
