#include "oracle/echo.h"

#include <algorithm>
#include <cmath>

namespace opcliff {

Echo find_echo(const Tensor& narrow_got, const Tensor& narrow_eager, const Tensor& wide_got,
               const Tensor& wide_eager) {
  constexpr int64_t kMostElements = 1 << 20;
  const int64_t size = wide_eager.numel();
  if (narrow_got.numel() != size || narrow_eager.numel() != size || wide_got.numel() != size)
    return Echo::unclear;
  // Sums of squares, and the product of the float32 error with the 16-bit difference from eager.
  double fault = 0;
  double difference = 0;
  double product = 0;
  double between = 0;
  double rounding = 0;
  double count = 0;
  for (int64_t i = 0; i < size; i += size / kMostElements + 1) {
    const double right = to_double(wide_eager.at(i));
    const double wide = to_double(wide_got.at(i)) - right;
    const double narrow = to_double(narrow_got.at(i)) - right;
    const double eager = to_double(narrow_eager.at(i)) - right;
    if (!std::isfinite(wide + narrow + eager)) continue;
    fault += wide * wide;
    difference += (narrow - eager) * (narrow - eager);
    product += wide * (narrow - eager);
    between += (narrow - wide) * (narrow - wide);
    rounding += eager * eager;
    ++count;
  }
  if (fault == 0) return Echo::unclear;
  // A backend that works in 16 bits whatever it is given has the same error twice, and no fault.
  if (between < rounding / 16) return Echo::absent;
  // The slope is 1 if the error is there, and 0 if not. Its standard error must be under an eighth.
  const double slope = product / fault;
  if (64 * std::max(difference - slope * product, rounding) > count * fault) return Echo::unclear;
  if (slope < 0.4) return Echo::absent;
  return slope > 0.6 && slope < 1.6 ? Echo::present : Echo::unclear;
}

}  // namespace opcliff
