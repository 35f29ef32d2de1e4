#include "tensor/scalar.h"

#include <fmt/format.h>

#include <cmath>
#include <cstdlib>

#include "support/overloaded.h"
#include "support/text.h"

namespace opcliff {
namespace {

double shortest_real(double value, Dtype dtype) {
  // Whole numbers keep every digit: 65504 in float16 must not read as 65500.
  if (!std::isfinite(value) || !is_inexact(dtype) ||
      (value == std::trunc(value) && std::fabs(value) < 1e15))
    return value;
  for (int digits = 1; digits < 17; ++digits) {
    const double shorter = std::strtod(fmt::format("{:.{}g}", value, digits).c_str(), nullptr);
    if (round_to(dtype, shorter) == value) return shorter;
  }
  return value;
}

std::string shortest_text(double value, Dtype dtype) {
  return float_text(shortest_real(value, dtype));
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

Scalar shortest(const Scalar& value, Dtype dtype) {
  if (const auto* real = std::get_if<double>(&value)) return shortest_real(*real, dtype);
  const auto* z = std::get_if<std::complex<double>>(&value);
  if (z == nullptr) return value;
  return std::complex(shortest_real(z->real(), dtype), shortest_real(z->imag(), dtype));
}

std::string scalar_text(const Scalar& value, Dtype dtype) {
  return std::visit(Overloaded{[](bool truth) -> std::string { return truth ? "true" : "false"; },
                               [](int64_t integer) { return std::to_string(integer); },
                               [&](double real) { return shortest_text(real, dtype); },
                               [&](std::complex<double> z) {
                                 const std::string imaginary = shortest_text(z.imag(), dtype);
                                 return fmt::format("{}{}{}j", shortest_text(z.real(), dtype),
                                                    imaginary.starts_with('-') ? "" : "+",
                                                    imaginary);
                               }},
                    value);
}

}  // namespace opcliff
