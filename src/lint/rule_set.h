#pragma once

#include "rule/rule.h"
#include "session/session.h"

namespace opcliff {

struct RuleSet {
  std::vector<Rule> rules;
  /// How many more are for these backends, but not at their versions.
  int64_t for_other_versions = 0;
};

/// The rules for these backends: the built-in ones, and those in `paths`, each of which is a file
/// of rules or a folder of findings. Prints every slip in them, and then throws Error.
/// `versions` hold in place of those that are installed.
RuleSet rules_for(Session& session, const std::vector<std::string>& targets,
                  const std::vector<std::string>& paths, const Facts& versions);

}  // namespace opcliff
