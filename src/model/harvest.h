#pragma once

#include "worker/model_file.h"
#include "worker/requests.h"

namespace opcliff {

/// The model's distinct operators, and pairs in which one is the only reader of another, at their
/// real shapes. Values are drawn from the ranges that they have in the model. For each of
/// `lengths`, each step also comes with the steps that feed it, up to so many in all.
std::vector<Case> harvest(const Model& model, const ValueRanges& ranges,
                          const std::vector<size_t>& lengths = {});

}  // namespace opcliff
