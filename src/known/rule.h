#pragma once

#include "known/pattern.h"
#include "support/files.h"

namespace opcliff {

/// The version of a file of rules.
inline constexpr int kRulesFormat = 1;

/// A known fault, as data. docs/lint.md has the file format.
struct Rule {
  std::string id, title;
  /// Globs on the names of backends.
  std::vector<std::string> targets;
  /// Empty for a note on the environment, which holds for every model.
  std::vector<Pattern> patterns;
  std::string verdict;
  /// The versions that it has been seen in, and where it is described.
  std::string versions, source;
  /// What has been seen to happen; and what the rule assumes beyond that.
  std::string reported, inferred;
  /// What to do about it; and the ids of rewrites that do so, best first.
  std::string advice;
  std::vector<std::string> fixes;
  /// Values that it needs, and that a graph does not show. A match is then only a caution.
  std::string only_with;

  bool is_for(const std::string& backend) const;
};

/// Throws Error, naming the file and the rule.
std::vector<Rule> read_rules(const fs::path& file);

}  // namespace opcliff
