#include "tensor/range.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace opcliff {
namespace {

constexpr double kLargestHalf = 65504;

double largest_below(double limit, const std::vector<double>& values) {
  double largest = 0;
  for (const double each : values) {
    if (std::fabs(each) < limit) largest = std::max(largest, std::fabs(each));
  }
  return largest;
}

}  // namespace

std::vector<double> parts_as_doubles(const Tensor& tensor) {
  const Tensor parts = tensor.parts();
  std::vector<double> values(static_cast<size_t>(parts.numel()));
  parts.read(0, values);
  return values;
}

bool is_roughly(const Tensor& held, const Tensor& own) {
  if (held.shape() != own.shape()) return false;
  const std::vector<double> got = parts_as_doubles(held);
  const std::vector<double> wanted = parts_as_doubles(own);
  const bool exact = !is_inexact(own.dtype());
  const double room = exact ? 0 : largest_below(kInfinityStandIn, wanted) / 8;
  size_t differing = 0;
  for (size_t i = 0; i < wanted.size(); ++i) {
    const bool both_infinite = std::fabs(wanted[i]) >= kInfinityStandIn &&
                               got[i] * std::copysign(1, wanted[i]) >= kLargestHalf;
    const bool both_nan = std::isnan(got[i]) && std::isnan(wanted[i]);
    differing += both_infinite || both_nan || std::fabs(got[i] - wanted[i]) <= room ? 0 : 1;
  }
  return differing <= (exact ? wanted.size() / 16 : 0);
}

bool fits_range_of(Dtype narrow, const Tensor& tensor, double infinite) {
  const double largest = largest_below(infinite, parts_as_doubles(tensor));
  const double least_normal =
      narrow == Dtype::float16 ? 0x1p-14 : std::numeric_limits<float>::min();
  return largest == 0 || (largest >= least_normal && std::isfinite(round_to(narrow, largest)));
}

Tensor rounded_within(Dtype narrow, const Tensor& tensor) {
  std::vector<double> values = parts_as_doubles(tensor);
  for (double& each : values) {
    const double rounded = round_to(narrow, each);
    if (rounded != 0 && std::isfinite(rounded)) each = rounded;
  }
  Tensor result(tensor.dtype(), tensor.shape());
  result.parts().write(0, values);
  return result;
}

}  // namespace opcliff
