#pragma once

#include <cstdio>

#include "model/lint.h"
#include "model/profile.h"

// What `check` and `lint` print.
namespace opcliff {

/// Error by depth, and the first step that overflows, if any does.
std::string drift_text(const Model& model, const std::vector<Drift>& drifts, Dtype precision);

/// Each rule that was met, with its places; then each note on the environment among `rules`.
std::string lint_text(const std::vector<Hit>& hits, const std::vector<Rule>& rules,
                      std::FILE* stream);

/// One line of `lint --results`.
Json to_json(const Hit& hit);

}  // namespace opcliff
