#include "rule/rule_names.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/text.h"

namespace opcliff {
namespace {

class NameChecker {
 public:
  explicit NameChecker(const Vocabulary& known) : known_(known) {
    for (const std::string& backend : known.backends) runtimes_.push_back(runtime_of(backend));
    for (const auto& [op, parameters] : known.operators) {
      const std::string& common = operators_.emplace_back(stem({"", op}));
      std::ranges::copy(parameters, std::back_inserter(parameters_[common]));
    }
  }

  void check(const Rule& rule) {
    for (const std::string& target : rule.targets) check_target(rule, target);
    for (const Pattern& pattern : rule.patterns) {
      for (const auto& [first, op] : pattern.siblings) check_operator(rule, op);
      for (const Condition& condition : pattern.conditions) {
        if (condition.quantity == Condition::Quantity::attribute)
          check_attribute(rule, pattern, condition);
      }
    }
  }

  NameProblems problems;

 private:
  static std::string runtime_of(const std::string& name) {
    return name.substr(0, name.find_first_of("_*"));
  }

  static bool names_one_of(const std::string& glob, const std::vector<std::string>& names) {
    return std::ranges::any_of(names,
                               [&](const std::string& name) { return glob_match(glob, name); });
  }

  void add(const Rule& rule, bool is_slip, const std::string& message) {
    (is_slip ? problems.slips : problems.doubts)
        .push_back(fmt::format("{}: {} (in the rule \"{}\")", rule.place, message, rule.id));
  }

  void check_target(const Rule& rule, const std::string& target) {
    if (target.starts_with("file:") || names_one_of(target, known_.backends) ||
        names_one_of(target.substr(0, target.find_first_of("[@")), known_.backends)) {
      return;
    }
    std::string hint = did_you_mean(target, known_.backends);
    if (const std::string wider = target + "_*"; names_one_of(wider, known_.backends))
      hint = fmt::format("; did you mean \"{}\"?", wider);
    if (hint.empty()) hint = did_you_mean(runtime_of(target), runtimes_);
    if (std::ranges::count(runtimes_, runtime_of(target)) > 0 && !contains(hint, "_"))
      hint = "; `opcliff backends` lists them";
    add(rule, !hint.empty(),
        fmt::format("the target \"{}\" matches no backend here{}", target, hint));
  }

  void check_operator(const Rule& rule, const std::string& op) {
    if (names_one_of(op, operators_)) return;
    // "mylib::op" exists only once the model's own code has loaded that library.
    const size_t colons = op.find("::");
    const bool custom =
        colons != std::string::npos && did_you_mean(op.substr(0, colons), {"aten"}).empty();
    const std::string hint = did_you_mean(op, operators_);
    add(rule, !custom,
        fmt::format("torch has no operator \"{}\"{}", op,
                    hint.empty() && !custom ? "; write it like \"add\" or \"aten::add\"" : hint));
  }

  void check_attribute(const Rule& rule, const Pattern& pattern, const Condition& condition) {
    const Step& step = *find_step(pattern.reduced, condition.of);
    std::vector<std::string> names;
    const auto [first, end] = pattern.siblings.equal_range(std::string(base_name(step.op)));
    for (auto sibling = first; sibling != end; ++sibling) {
      if (!parameters_.contains(sibling->second)) return;
      std::ranges::copy(parameters_[sibling->second], std::back_inserter(names));
    }
    if (std::ranges::count(names, condition.name) > 0) return;
    add(rule, true,
        fmt::format("{} has no parameter \"{}\"{}", step.op, condition.name,
                    did_you_mean(condition.name, names)));
  }

  const Vocabulary& known_;
  std::vector<std::string> runtimes_;
  /// By `stem`, as patterns match them.
  std::vector<std::string> operators_;
  std::map<std::string, std::vector<std::string>> parameters_;
};

}  // namespace

NameProblems check_names(const std::vector<Rule>& rules, const Vocabulary& known) {
  NameChecker checker(known);
  for (const Rule& rule : rules) checker.check(rule);
  return std::move(checker.problems);
}

}  // namespace opcliff
