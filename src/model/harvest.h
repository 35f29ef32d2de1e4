#pragma once

#include "worker/model_file.h"
#include "worker/requests.h"

namespace opcliff {

/// The model's distinct operators, and pairs in which one is the only reader of another, at their
/// real shapes. Values are drawn from the ranges that they have in the model.
std::vector<Case> harvest(const Model& model, const ValueRanges& ranges);

}  // namespace opcliff
