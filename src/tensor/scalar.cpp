#include "tensor/scalar.h"

#include <fmt/format.h>

#include <cmath>
#include <cstdlib>

#include "support/overloaded.h"
#include "support/text.h"

namespace opcliff {
namespace {

std::string real_text(double value, Dtype dtype) {
  if (std::isfinite(value) && is_inexact(dtype)) {
    // Whole numbers keep every digit: 65504 in float16 must not read as 65500.
    if (value == std::trunc(value) && std::fabs(value) < 1e15) return float_text(value);
    for (int digits = 1; digits < 17; ++digits) {
      const double shorter = std::strtod(fmt::format("{:.{}g}", value, digits).c_str(), nullptr);
      if (round_to(dtype, shorter) == value) return float_text(shorter);
    }
  }
  return float_text(value);
}

}  // namespace

std::complex<double> to_complex(const Scalar& value) {
  return std::visit(Overloaded{[](std::complex<double> z) { return z; },
                               [](auto x) { return std::complex<double>(static_cast<double>(x)); }},
                    value);
}

double to_double(const Scalar& value) { return to_complex(value).real(); }

int64_t to_integer(const Scalar& value) {
  if (const auto* integer = std::get_if<int64_t>(&value)) return *integer;
  const double real = to_double(value);
  if (std::isnan(real)) return 0;
  if (real >= 0x1p63) return INT64_MAX;
  return real <= -0x1p63 ? INT64_MIN : static_cast<int64_t>(real);
}

std::string scalar_text(const Scalar& value, Dtype dtype) {
  return std::visit(Overloaded{[](bool truth) -> std::string { return truth ? "true" : "false"; },
                               [](int64_t integer) { return std::to_string(integer); },
                               [&](double real) { return real_text(real, dtype); },
                               [&](std::complex<double> z) {
                                 const std::string imaginary = real_text(z.imag(), dtype);
                                 return fmt::format("{}{}{}j", real_text(z.real(), dtype),
                                                    imaginary.starts_with('-') ? "" : "+",
                                                    imaginary);
                               }},
                    value);
}

}  // namespace opcliff
