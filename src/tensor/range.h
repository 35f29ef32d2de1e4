#pragma once

#include <cmath>

#include "tensor/tensor.h"

namespace opcliff {

/// In a model, a value of this size or more stands for infinity, as a dtype's least value does in
/// an attention mask, and so must not count as an overflow.
inline constexpr double kInfinityStandIn = 1e30;

/// Whether a narrower float dtype can hold the tensor's floats to its usual precision: none becomes
/// infinite, and they are not all denormal or lost. One of size `infinite` or more is not counted.
bool fits_range_of(Dtype narrow, const Tensor& tensor, double infinite = INFINITY);

/// The tensor in its own dtype, with each float rounded as `narrow` would hold it. One that would
/// become 0 or infinite is kept.
Tensor rounded_within(Dtype narrow, const Tensor& tensor);

}  // namespace opcliff
