#pragma once

#include "result/result.h"

namespace opcliff {

/// A NaN or an infinity that both sides have counts as no error.
Difference measure_difference(const std::vector<Tensor>& got, const std::vector<Tensor>& expected);

/// Whether there is at least one element, and every one is zero.
bool all_zero(const std::vector<Tensor>& tensors);

}  // namespace opcliff
