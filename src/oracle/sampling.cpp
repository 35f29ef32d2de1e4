#include "oracle/sampling.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace opcliff {
namespace {

constexpr int kDraws = 64;
constexpr int64_t kMostElements = 1 << 22;

std::vector<double> values_of(const Tensor& tensor) {
  std::vector<double> values(static_cast<size_t>(tensor.parts().numel()));
  tensor.parts().read(0, values);
  return values;
}

/// The mean, the mean square, and the share of zeros.
std::array<double, 3> statistics(const std::vector<double>& values) {
  std::array<double, 3> sums{};
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    sums[0] += value;
    sums[1] += value * value;
    sums[2] += value == 0 ? 1 : 0;
  }
  for (double& sum : sums) sum /= static_cast<double>(values.size());
  return sums;
}

}  // namespace

Leeway check_random(const Dispute& dispute, Reference& reference) {
  Leeway unknowable{{}, "the result is random"};
  const std::vector<double> got = values_of(dispute.got);
  if (std::ssize(got) > kMostElements) return unknowable;
  std::vector<double> least(got.size(), HUGE_VAL);
  std::vector<double> most(got.size(), -HUGE_VAL);
  std::vector<std::array<double, 3>> draws;
  for (int draw = 0; draw < kDraws; ++draw) {
    const auto outputs = reference.eager(dispute.c);
    if (!outputs || outputs->at(dispute.output).shape() != dispute.got.shape()) return unknowable;
    const std::vector<double> values = values_of(outputs->at(dispute.output));
    for (size_t i = 0; i < got.size(); ++i) {
      least[i] = std::min(least[i], values[i]);
      most[i] = std::max(most[i], values[i]);
    }
    draws.push_back(statistics(values));
  }

  const double slack = 64 * epsilon(coarser(dispute.lineage.precision, Dtype::float32));
  const auto observed = statistics(got);
  for (size_t which = 0; which < observed.size(); ++which) {
    const auto [low, high] =
        std::ranges::minmax(draws, {}, [&](auto& draw) { return draw[which]; });
    // Twice the range of the draws is about nine standard deviations. A rare event may not have
    // come up in any draw, so a few elements may always differ.
    const double margin = 2 * (high[which] - low[which]) + slack * std::fabs(high[which]) +
                          (which == 2 ? 3 / static_cast<double>(got.size()) : 0);
    if (observed[which] < low[which] - margin || observed[which] > high[which] + margin) {
      return got.size() < 16 ? unknowable : Leeway{};
    }
  }
  const size_t width = is_complex(dispute.got.dtype()) ? 2 : 1;
  std::vector<bool> valid(got.size() / width, true);
  for (size_t i = 0; i < got.size(); ++i) {
    const bool was_finite = std::isfinite(least[i]) && std::isfinite(most[i]);
    if (was_finite && !std::isfinite(got[i])) valid[i / width] = false;
  }
  // Too few values say nothing about a distribution.
  return got.size() < 16 && std::ranges::count(valid, false) == 0 ? unknowable : Leeway{valid};
}

}  // namespace opcliff
