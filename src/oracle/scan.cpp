#include "oracle/scan.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "oracle/scan.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace opcliff::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
HWY_INLINE bool close_span(const T* got, const T* expected, size_t count, Tolerance tolerance) {
  const hn::ScalableTag<T> d;
  const auto rtol = hn::Set(d, static_cast<T>(tolerance.rtol));
  const auto atol = hn::Set(d, static_cast<T>(tolerance.atol));
  const auto largest = hn::Set(d, std::numeric_limits<T>::max());
  size_t i = 0;
  for (; i + hn::Lanes(d) <= count; i += hn::Lanes(d)) {
    const auto a = hn::LoadU(d, got + i);
    const auto b = hn::LoadU(d, expected + i);
    const auto gap = hn::Abs(hn::Sub(a, b));
    const auto near =
        hn::And(hn::Le(gap, hn::Add(atol, hn::Mul(rtol, hn::Abs(b)))), hn::Le(gap, largest));
    if (HWY_LIKELY(hn::AllTrue(d, near))) continue;
    const auto both_nan = hn::And(hn::IsNaN(a), hn::IsNaN(b));
    if (!hn::AllTrue(d, hn::Or(near, hn::Or(hn::Eq(a, b), both_nan)))) return false;
  }
  for (; i < count; ++i) {
    if (!is_close(got[i], expected[i], tolerance)) return false;
  }
  return true;
}

bool close_floats(const float* got, const float* expected, size_t count, Tolerance tolerance) {
  return close_span(got, expected, count, tolerance);
}

bool close_doubles(const double* got, const double* expected, size_t count, Tolerance tolerance) {
  return close_span(got, expected, count, tolerance);
}

}  // namespace opcliff::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opcliff {

HWY_EXPORT(close_floats);
HWY_EXPORT(close_doubles);

bool is_close(double got, double expected, Tolerance tolerance) {
  if (got == expected || (std::isnan(got) && std::isnan(expected))) return true;
  const double gap = std::fabs(got - expected);
  return std::isfinite(gap) && gap <= tolerance.atol + tolerance.rtol * std::fabs(expected);
}

bool all_close(const Tensor& got, const Tensor& expected, Tolerance tolerance) {
  const Tensor a = got.parts();
  const Tensor b = expected.parts();
  const auto count = static_cast<size_t>(a.numel());
  if (is_integer(a.dtype())) return a.bytes() == b.bytes();
  if (a.dtype() == Dtype::boolean) {
    return a.bytes() == b.bytes() || std::ranges::equal(a.bytes(), b.bytes(), [](char x, char y) {
             return (x != 0) == (y != 0);
           });
  }
  if (a.dtype() == Dtype::float32) {
    return HWY_DYNAMIC_DISPATCH(close_floats)(a.as<float>(), b.as<float>(), count, tolerance);
  }
  const auto doubles = HWY_DYNAMIC_DISPATCH(close_doubles);
  if (a.dtype() == Dtype::float64) return doubles(a.as<double>(), b.as<double>(), count, tolerance);

  std::array<double, 1024> x;
  std::array<double, 1024> y;
  for (size_t first = 0; first < count; first += x.size()) {
    const size_t size = std::min(x.size(), count - first);
    if (a.bytes().substr(2 * first, 2 * size) == b.bytes().substr(2 * first, 2 * size)) continue;
    a.read(static_cast<int64_t>(first), {x.data(), size});
    b.read(static_cast<int64_t>(first), {y.data(), size});
    if (!doubles(x.data(), y.data(), size, tolerance)) return false;
  }
  return true;
}

}  // namespace opcliff
#endif
