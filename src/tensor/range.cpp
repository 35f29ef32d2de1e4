#include "tensor/range.h"

#include <algorithm>
#include <limits>

namespace opcliff {
namespace {

std::vector<double> parts_as_doubles(const Tensor& tensor) {
  const Tensor parts = tensor.parts();
  std::vector<double> values(static_cast<size_t>(parts.numel()));
  parts.read(0, values);
  return values;
}

}  // namespace

bool fits_range_of(Dtype narrow, const Tensor& tensor, double infinite) {
  double largest = 0;
  for (const double each : parts_as_doubles(tensor)) {
    if (std::fabs(each) < infinite) largest = std::max(largest, std::fabs(each));
  }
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
