#pragma once

#include "run/executor.h"

// Which of a pack's cases an error is about. Each function gives a flag for each case, or nothing
// if the error does not say.
namespace opcliff {

/// The cases whose outputs an adapter has listed at the end of an error.
std::vector<bool> listed(std::span<const Prepared* const> cases, const std::string& message);

/// The cases that an error names, by a step or by an operator.
std::vector<bool> blamed(std::span<const Prepared* const> cases, const std::string& message);

}  // namespace opcliff
