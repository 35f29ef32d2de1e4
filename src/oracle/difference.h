#pragma once

#include <string>
#include <vector>

#include "tensor/tensor.h"

namespace opcliff {

/// Plain error measures, pooled over all outputs. They inform; they never decide a verdict.
struct Difference {
  /// Empty; or why there are no figures, as one of opdiff's codes, such as "NAN_IN_OUTPUT".
  std::string obstacle;
  double mse = 0, max_abs = 0, mean_abs = 0;
};

/// A NaN or an infinity that both sides have counts as no error.
Difference measure_difference(const std::vector<Tensor>& got, const std::vector<Tensor>& expected);

/// Whether there is at least one element, and every one is zero.
bool all_zero(const std::vector<Tensor>& tensors);

}  // namespace opcliff
