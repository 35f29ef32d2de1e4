#include "tensor/range.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace opcliff {
namespace {

constexpr double kLargestHalf = 65504;
constexpr double kLeastNormalHalf = 0x1p-14;

double largest_below(double limit, const std::vector<double>& values) {
  double largest = 0;
  for (const double each : values) {
    if (std::fabs(each) < limit) largest = std::max(largest, std::fabs(each));
  }
  return largest;
}

double median_of(std::vector<double> values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

/// The commonest value does not count towards what may differ, or a rare flag could be lost whole.
bool few_differ(const std::vector<double>& got, const std::vector<double>& wanted, double share) {
  const double usual = median_of(wanted);
  double allowed = 0;
  for (size_t i = 0; i < wanted.size(); ++i)
    allowed += (wanted[i] != usual ? share : 0) - (got[i] != wanted[i] ? 1 : 0);
  return allowed >= 0;
}

/// What is small for each element of a result. Neither a few large values, such as a mask's, nor an
/// offset that all share, may make the others' errors look small.
class Scales {
 public:
  explicit Scales(std::vector<double> values) {
    std::erase_if(values, [](double each) { return !(std::fabs(each) < kInfinityStandIn); });
    std::ranges::sort(values);
    values.erase(std::ranges::unique(values).begin(), values.end());
    const auto distance_from = [&](double point) {
      std::vector<double> distances = values;
      for (double& each : distances) each = std::fabs(each - point);
      return median_of(std::move(distances));
    };
    centre_ = median_of(values);
    size_ = distance_from(0);
    spread_ = values.size() >= 8 ? distance_from(centre_) : INFINITY;
    negligible_ = std::min(largest_below(INFINITY, values) / 1024, kLeastNormalHalf);
  }

  double room_at(double value, double share) const {
    const double size = std::max(std::fabs(value), size_);
    const double spread = std::max(std::fabs(value - centre_), spread_);
    return std::max(share * std::clamp(spread, size / 16, size), negligible_);
  }

 private:
  double centre_, size_, spread_;
  /// The least probabilities of a softmax may become 0.
  double negligible_;
};

}  // namespace

std::vector<double> parts_as_doubles(const Tensor& tensor) {
  const Tensor parts = tensor.parts();
  std::vector<double> values(static_cast<size_t>(parts.numel()));
  parts.read(0, values);
  return values;
}

bool is_roughly(const Tensor& held, const Tensor& own, double share) {
  if (held.shape() != own.shape()) return false;
  const std::vector<double> got = parts_as_doubles(held);
  const std::vector<double> wanted = parts_as_doubles(own);
  if (!is_inexact(own.dtype())) return few_differ(got, wanted, share / 2);
  const Scales scales(wanted);
  return std::ranges::equal(got, wanted, [&](double is, double was) {
    if (std::isnan(was)) return std::isnan(is);
    if (std::fabs(was) >= kInfinityStandIn) return is * std::copysign(1, was) >= kLargestHalf;
    return std::fabs(is - was) <= scales.room_at(was, share);
  });
}

bool all_finite(const Tensor& tensor) {
  return std::ranges::all_of(parts_as_doubles(tensor),
                             [](double each) { return std::isfinite(each); });
}

bool fits_range_of(Dtype narrow, const Tensor& tensor, double infinite) {
  const double largest = largest_below(infinite, parts_as_doubles(tensor));
  const double least_normal =
      narrow == Dtype::float16 ? kLeastNormalHalf : std::numeric_limits<float>::min();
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
