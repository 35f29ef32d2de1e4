#pragma once

#include <string>
#include <vector>

#include "graph/case.h"

// What an existing step's operator family knows: which of its arguments follow from its operands'
// shapes, and which operators could stand in its place. PyTorch alone says whether a result is
// valid.
namespace opcliff {

/// Whether `refit` could ever change the step.
bool follows_shapes(const Step& step);

/// Rewrites the arguments that were made for operands of the types `before`, to suit `after`.
void refit(Step& step, const std::vector<TensorType>& before, const std::vector<TensorType>& after);

/// Where the step has a list of sizes that are its own, as `expand` and `zeros` do; else null.
Args* own_sizes(Step& step);

/// The step with other operators of its family, which take the same arguments; nearest first.
std::vector<Step> siblings(const Step& step);

}  // namespace opcliff
