#include <algorithm>
#include <cctype>

#include "suite/limits.h"
#include "suite/read.h"
#include "support/text.h"

namespace opcliff::suite {
namespace {

/// The values that each variable takes, sorted by name.
using Choices = std::map<std::string_view, std::vector<Node>>;

/// Python's str() of a value, or its repr() where it is `inside` a list or dict.
std::string python_text(Node node, bool inside) {
  std::vector<std::string> parts;
  switch (node.kind()) {
    case Kind::null: return "None";
    case Kind::boolean: return plain_truth(node.text()) ? "True" : "False";
    case Kind::integer: return std::to_string(*scalar_arg(node).get<int64_t>());
    case Kind::list:
      for (const Node item : node.items()) parts.push_back(python_text(item, true));
      return "[" + join(parts, ", ") + "]";
    case Kind::map:
      for (const auto& [key, value] : node.entries()) {
        parts.push_back(python_text(key, true) + ": " + python_text(value, true));
      }
      return "{" + join(parts, ", ") + "}";
    default:
      // opdiff reads 1e-3 as text, so its ids keep that spelling.
      if (node.is(Kind::real) && is_standard_real(node.text()))
        return float_text(plain_real(node.text()));
      return inside ? "'" + std::string(node.text()) + "'" : std::string(node.text());
  }
}

std::string id_part(Node value) {
  std::string text = python_text(value, false);
  std::ranges::replace_if(
      text, [](unsigned char c) { return c < 0x80 && std::isalnum(c) == 0 && c != '-'; }, '_');
  return text;
}

Choices read_vars(const Scope& scope, const Fields& fields) {
  Choices choices;
  const auto vars = fields.written("vars");
  if (!vars) return choices;
  for (const auto& [key, value] : scope.entries(*vars, "\"vars\"")) {
    std::vector<Node>& values = choices[key.text()] = read_list(value, "a variable's values");
    if (values.empty())
      value.fail("the variable " + key.describe() + " has no values; list one or more");
    const auto dim = scope.context().dims.find(key.text());
    if (dim == scope.context().dims.end()) continue;
    scope.object(key,
                 "the dim " + key.describe() + " overrides this variable's values; rename one");
    values = {dim->second};
  }
  return choices;
}

/// What each entry of `cases` sets. A template without any has one that sets nothing.
std::vector<Bindings> read_cases(const Scope& scope, const Fields& fields, const Choices& choices) {
  std::vector<Bindings> cases;
  const auto node = fields.get("cases");
  for (const Node each : node ? read_list(*node, "\"cases\"") : std::vector<Node>()) {
    Bindings& fixed = cases.emplace_back();
    for (const auto& [key, value] : scope.entries(each, "a case")) {
      fixed.emplace(key.text(), value);
      if (choices.contains(key.text())) continue;
      std::vector<std::string> declared;
      for (const auto& choice : choices) declared.emplace_back(choice.first);
      const std::string hint = did_you_mean(key.text(), declared);
      key.fail("unknown variable " + key.describe() +
               (hint.empty() ? "; declare it in \"vars\"" : hint));
    }
  }
  if (cases.empty()) cases.emplace_back();
  return cases;
}

/// The number of tests that the variables expand to. Counting stops once it exceeds the limit on
/// tests.
int64_t combinations(const Choices& choices, const Bindings& fixed) {
  int64_t count = 1;
  for (const auto& [name, values] : choices) {
    if (!fixed.contains(name)) count = std::min(count * std::ssize(values), kMaxTests + 1);
  }
  return count;
}

/// The combination of values with this number. The last variable varies fastest.
Variant nth_variant(const Choices& choices, const Bindings& fixed, size_t number) {
  Variant variant{fixed};
  for (auto choice = choices.rbegin(); choice != choices.rend(); ++choice) {
    const auto& [name, values] = *choice;
    if (variant.vars.emplace(name, values[number % values.size()]).second) number /= values.size();
  }
  for (const auto& [name, value] : variant.vars) {
    variant.id_suffix += "__" + std::string(name) + "=" + id_part(value);
  }
  return variant;
}

}  // namespace

void for_variants(const Scope& scope, const Fields& fields,
                  const std::function<void(Variant)>& visit) {
  const Choices choices = read_vars(scope, fields);
  const std::vector<Bindings> cases = read_cases(scope, fields, choices);
  int64_t total = std::ssize(scope.context().suite.tests);
  for (const Bindings& fixed : cases) total += combinations(choices, fixed);
  if (total > kMaxTests) {
    fields.node().fail("this template takes the suite past the limit of " +
                       plural(kMaxTests, "test") + "; list fewer values");
  }
  for (const Bindings& fixed : cases) {
    const auto count = static_cast<size_t>(combinations(choices, fixed));
    for (size_t number = 0; number < count; ++number) {
      Variant variant = nth_variant(choices, fixed, number);
      scope.context().count_bytes(fields.node(), variant.id_suffix.size());
      visit(std::move(variant));
    }
  }
}

}  // namespace opcliff::suite
