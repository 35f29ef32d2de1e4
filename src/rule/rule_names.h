#pragma once

#include "rule/rule.h"

// Checks the names in a rule against those that exist.
namespace opcliff {

struct Vocabulary {
  std::vector<std::string> backends;
  /// The names of each operator's parameters, by its name without "aten::" and an overload.
  std::map<std::string, std::vector<std::string>> operators;
};

/// Each names the rule and its place.
struct NameProblems {
  std::vector<std::string> slips;
  /// Names that are unknown here, but may be those of a backend or library that is not installed.
  std::vector<std::string> doubts;
};

NameProblems check_names(const std::vector<Rule>& rules, const Vocabulary& known);

}  // namespace opcliff
