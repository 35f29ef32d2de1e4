#pragma once

#include "finding/pattern.h"
#include "rule/value_need.h"
#include "rule/versions.h"
#include "support/files.h"

namespace opcliff {

/// The version of a file of rules.
inline constexpr int kRulesFormat = 2;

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
  /// What else it needs, that neither a graph nor its values show. A match is then only a caution.
  std::string only_with;
  /// Such as "rules.json:3:5", for one that was read from a file.
  std::string place;
  /// For each pattern that has any, by its position.
  std::map<size_t, std::vector<ValueNeed>> value_needs;
  /// It holds only where every package is within its range.
  std::vector<VersionRange> holds_for;
  /// The target's versions that are not those that it has been seen in.
  std::string unseen_in;

  bool is_for(const std::string& backend) const;
  /// Of one of its patterns: the rule's own, and those that a finding states as conditions.
  std::vector<ValueNeed> needs_of(const Pattern& pattern) const;
  /// True unless a package is known to be out of its range.
  bool holds_in(const Facts& installed) const;
};

/// The sound rules of a file. For each other one, a message that names the place of its first slip
/// is added to `slips`. Throws Error if the file as a whole cannot be read.
std::vector<Rule> read_rules(const fs::path& file, std::vector<std::string>& slips);

}  // namespace opcliff
