#pragma once

#include <cmath>
#include <vector>

#include "tensor/tensor.h"

namespace opcliff {

/// In a model, a value of this size or more stands for infinity, as a dtype's least value does in
/// an attention mask, and so must not count as an overflow.
inline constexpr double kInfinityStandIn = 1e30;

/// A complex element gives two.
std::vector<double> parts_as_doubles(const Tensor& tensor);

bool all_finite(const Tensor& tensor);

/// Whether a narrower float dtype can hold the tensor's floats to its usual precision: none becomes
/// infinite, and they are not all denormal or lost. One of size `infinite` or more is not counted.
bool fits_range_of(Dtype narrow, const Tensor& tensor, double infinite = INFINITY);

/// Whether a result in a lower precision is still the same answer: no float is off by more than
/// `share` of its size, or of the result's spread; and few exact elements differ.
bool is_roughly(const Tensor& held, const Tensor& own, double share = 1.0 / 8);

/// The tensor in its own dtype, with each float rounded as `narrow` would hold it. One that would
/// become 0 or infinite is kept.
Tensor rounded_within(Dtype narrow, const Tensor& tensor);

}  // namespace opcliff
