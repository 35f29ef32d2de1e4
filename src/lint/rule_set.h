#pragma once

#include "lint/rule.h"
#include "session/session.h"

namespace opcliff {

/// The rules for these backends: the built-in ones, and those in `paths`, each of which is a file
/// of rules or a folder of findings. Prints every slip in them, and then throws Error.
std::vector<Rule> rules_for(Session& session, const std::vector<std::string>& targets,
                            const std::vector<std::string>& paths);

}  // namespace opcliff
