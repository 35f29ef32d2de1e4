#pragma once

#include "gate/comparison.h"

namespace opcliff {

/// For each backend: how the environments differ, and then what changed.
std::string comparison_text(const Comparison& comparison);
std::string comparison_markdown(const Comparison& comparison);
Json to_json(const Comparison& comparison);

}  // namespace opcliff
