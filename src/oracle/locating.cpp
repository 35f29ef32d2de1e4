#include "oracle/locating.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/interrupt.h"
#include "support/text.h"

namespace opcliff {
namespace {

/// Whether a region of `size` elements is mostly bad. Wrong values are sometimes right by chance.
bool fills(const Mismatch& mismatch, int64_t size) { return mismatch.bad * 4 >= size * 3; }

/// A range of indices along one axis that holds all the bad elements.
std::string axis_pattern(const Mismatch& mismatch, const std::vector<bool>& bad) {
  int64_t stride = 1;
  for (size_t axis = mismatch.shape.size(); axis-- > 0; stride *= mismatch.shape[axis]) {
    if (std::ssize(bad) > 1 << 24) throw_if_interrupted();
    const int64_t size = mismatch.shape[axis];
    int64_t low = size;
    int64_t high = -1;
    for (int64_t i = mismatch.first; i <= mismatch.last && high - low + 1 < size; ++i) {
      if (!bad[static_cast<size_t>(i)]) continue;
      low = std::min(low, i / stride % size);
      high = std::max(high, i / stride % size);
    }
    const int64_t width = high - low + 1;
    if (width * 8 > size * 7 || !fills(mismatch, std::ssize(bad) / size * width)) continue;
    if (width == 1) return fmt::format("at index {} of axis {}", with_commas(low), axis);
    return fmt::format("at indices {} to {} of axis {}", with_commas(low), with_commas(high), axis);
  }
  return {};
}

std::string find_pattern(const Mismatch& mismatch, const std::vector<bool>& bad, int64_t step) {
  const int64_t total = std::ssize(bad);
  const int64_t span = mismatch.last - mismatch.first + 1;
  if (mismatch.bad < 2 || mismatch.bad == total) return {};
  const bool dense = fills(mismatch, span);
  if (dense && mismatch.first * 16 >= span && (total - 1 - mismatch.last) * 16 <= span) {
    return mismatch.bad < 64 && mismatch.bad == total - mismatch.first && span * 2 < total
               ? fmt::format("the last {}", mismatch.bad)
               : fmt::format("from position {} on", with_commas(mismatch.first));
  }
  if (mismatch.shape.size() > 1) {
    if (std::string along = axis_pattern(mismatch, bad); !along.empty()) return along;
  }
  if (step > 1 && mismatch.bad > 2 && fills(mismatch, span / step + 1)) {
    return fmt::format("one in every {} from position {}", with_commas(step),
                       with_commas(mismatch.first));
  }
  if (dense && span * 8 < total * 7) {
    return fmt::format("positions {} to {}", with_commas(mismatch.first),
                       with_commas(mismatch.last));
  }
  return {};
}

}  // namespace

void locate(Mismatch& mismatch, const std::vector<bool>& bad, const Shape& shape) {
  const int64_t total = std::ssize(bad);
  const int64_t stretch = std::max<int64_t>((total + 63) / 64, 1);
  mismatch.shape = shape;
  mismatch.bad = 0;
  mismatch.map.assign(static_cast<size_t>((total + stretch - 1) / stretch), 0);
  int64_t step = 0;
  for (int64_t i = 0; i < total; ++i) {
    if (!bad[static_cast<size_t>(i)]) continue;
    if (mismatch.bad++ == 0) {
      mismatch.first = i;
    } else if (step != 1) {
      step = std::gcd(step, i - mismatch.last);
    }
    mismatch.last = i;
    ++mismatch.map[static_cast<size_t>(i / stretch)];
  }
  for (int64_t part = 0; part < std::ssize(mismatch.map); ++part) {
    double& share = mismatch.map[static_cast<size_t>(part)];
    const auto size = static_cast<double>(std::min(stretch, total - part * stretch));
    share = std::ceil(100 * share / size) / 100;
  }
  mismatch.pattern = find_pattern(mismatch, bad, step);
}

}  // namespace opcliff
