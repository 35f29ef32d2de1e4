#pragma once

#include "oracle/other_values.h"

// Values on which a long sum rounds little or not at all, so that its allowance hides no fault.
// Each function gives nothing if its values do not suit the case.
namespace opcliff {

/// With new values in each floating-point input.
std::optional<Case> refilled(Case c, const Fill& fill, bool weights_too);

/// Inputs of -1, 0 and 1. A sweep loses the sizes at which those would no longer add up exactly.
std::optional<Case> with_exact_values(const Case& c, const Evaluation& eager, const Rules& rules,
                                      const Evaluate& evaluate);

/// Inputs that are mostly zeros, and for a long softmax, logits that are mostly far below 0.
std::optional<Case> with_sparse_values(const Case& c, const Evaluation& eager,
                                       const Evaluate& evaluate);

}  // namespace opcliff
