#pragma once

#include "backend/rules.h"
#include "tensor/tensor.h"

namespace opcliff {

/// Whether two floats are equal, both NaN, or both finite and within the tolerance.
bool is_close(double got, double expected, Tolerance tolerance);

/// Whether every element is close, in one SIMD pass that copies nothing. The tensors have one
/// type. Integers and bools must be equal; a complex number's parts are compared one by one.
bool all_close(const Tensor& got, const Tensor& expected, Tolerance tolerance);

}  // namespace opcliff
