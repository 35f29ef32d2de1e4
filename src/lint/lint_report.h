#pragma once

#include <cstdio>

#include "lint/lint.h"

// What `lint` prints.
namespace opcliff {

/// Each rule that was met, with its places; then each note on the environment among `rules`.
std::string lint_text(const std::vector<Hit>& hits, const std::vector<Rule>& rules,
                      std::FILE* stream);

/// One line of `lint --results`.
std::string json_line(const Hit& hit);

}  // namespace opcliff
