#pragma once

#include "oracle/evaluation.h"
#include "result/result.h"

namespace opcliff {

/// A NaN or an infinity that both sides have counts as no error.
Difference measure_difference(const std::vector<Tensor>& got, const std::vector<Tensor>& expected);

/// Empty unless the first result of every call has its right shape.
std::vector<CallDifference> differences_by_call(const Evaluation& eager,
                                                const std::vector<Tensor>& got);

/// Whether there is at least one element, and every one is zero.
bool all_zero(const std::vector<Tensor>& tensors);

}  // namespace opcliff
