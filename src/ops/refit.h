#pragma once

#include <vector>

#include "graph/case.h"

// Keeps a step's arguments in step with its operands' shapes when a case is resized. The operator's
// row says which arguments those are. PyTorch alone says whether the result is valid.
namespace opcliff {

/// Whether `refit` could ever change the step.
bool follows_shapes(const Step& step);

/// Rewrites the arguments that were made for operands of the types `before`, to suit `after`.
void refit(Step& step, const std::vector<TensorType>& before, const std::vector<TensorType>& after);

/// Where the step has a list of sizes that are its own, as `expand` and `zeros` do; else null.
Args* own_sizes(Step& step);

}  // namespace opcliff
