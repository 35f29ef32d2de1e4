#pragma once

#include <complex>
#include <cstdint>
#include <string>
#include <variant>

#include "tensor/dtype.h"

namespace opcliff {

/// One element of any dtype. Integers stay integers, so that 2^53 + 1 survives.
using Scalar = std::variant<bool, int64_t, double, std::complex<double>>;

/// A complex number gives its real part; a float outside int64's range gives the nearest limit.
double to_double(const Scalar& value);
int64_t to_integer(const Scalar& value);
std::complex<double> to_complex(const Scalar& value);

/// The shortest text that names the value within `dtype`: "0.1", not "0.10000000149011612".
std::string scalar_text(const Scalar& value, Dtype dtype);

/// The value with the fewest digits that names it within `dtype`.
Scalar shortest(const Scalar& value, Dtype dtype);

}  // namespace opcliff
