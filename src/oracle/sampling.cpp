#include "oracle/sampling.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace opcliff {
namespace {

/// So many draws give each element's usual value; and so many more, each statistic's usual range.
constexpr size_t kBaseDraws = 16, kDraws = 48;
/// Of a larger output, the first and the last elements stand for the rest.
constexpr int64_t kMostElements = 1 << 16;
/// Drawing a larger output so many times takes minutes.
constexpr int64_t kMostDrawnElements = 1 << 24;
/// Fewer values say nothing about a distribution.
constexpr size_t kFewestElements = 16;

using Draw = std::vector<double>;

Draw draw_from(const Tensor& tensor) {
  const Tensor parts = tensor.parts();
  const int64_t size = std::min(parts.numel(), kMostElements);
  Draw values(static_cast<size_t>(size));
  parts.read(0, std::span(values).first(values.size() / 2));
  parts.read(parts.numel() - (size - size / 2), std::span(values).subspan(values.size() / 2));
  return values;
}

struct Statistic {
  std::string_view name;
  double value;
  /// How far it may stray although no draw did: for rounding, or for a few rare events.
  double slack;
};

/// What the first draws say of each element, and statistics that are measured against that.
class Yardstick {
 public:
  Yardstick(std::span<const Draw> draws, size_t row, double rounding)
      : row_(row), rounding_(rounding) {
    for (size_t i = 0; i < draws[0].size(); ++i) {
      Draw values;
      for (const Draw& draw : draws) values.push_back(std::isfinite(draw[i]) ? draw[i] : 0);
      std::ranges::sort(values);
      centre_.push_back(values[values.size() / 2]);
      range_.push_back(values.back() - values.front());
      size_ += std::fabs(centre_.back()) / static_cast<double>(draws[0].size());
      spread_ += range_.back() / static_cast<double>(draws[0].size());
    }
  }

  std::vector<Statistic> measure(const Draw& draw) const {
    const auto count = static_cast<double>(draw.size());
    const double few = 4 / count;
    // Each element's distance from its usual value, squashed, so that heavy tails do not drown
    // the rest.
    Draw off(draw.size());
    for (size_t i = 0; i < draw.size(); ++i) {
      const double unit = range_[i] + spread_ / 8 + 8 * rounding_ * (std::fabs(centre_[i]) + size_);
      const double distance = (std::isfinite(draw[i]) ? draw[i] : 0) - centre_[i];
      off[i] = distance == 0 ? 0 : std::tanh(distance / unit);
    }
    const auto mean = [&](auto term) {
      double sum = 0;
      for (size_t i = 0; i < draw.size(); ++i) sum += term(i);
      return sum / count;
    };
    const auto likeness_at = [&](size_t lag) {
      return mean([&](size_t i) { return off[i] * off[(i + lag) % off.size()]; });
    };
    Draw sorted = draw;
    std::erase_if(sorted, [](double value) { return !std::isfinite(value); });
    const double nonfinite = 1 - static_cast<double>(sorted.size()) / count;
    std::ranges::sort(sorted);
    const auto distinct = static_cast<double>(std::ranges::unique(sorted).begin() - sorted.begin());
    const double rounded = rounding_ * size_ / (spread_ / 8 + 8 * rounding_ * size_ + 1e-300);
    return {
        {"the share of NaNs and infinities", nonfinite, few / 8},
        {"the share of zeros", mean([&](size_t i) { return draw[i] == 0 ? 1.0 : 0.0; }),
         few + 4 * rounding_},
        {"the mean distance from the usual values", mean([&](size_t i) { return off[i]; }),
         few + rounded},
        {"the spread around the usual values", mean([&](size_t i) { return std::fabs(off[i]); }),
         few + rounded},
        {"the mean square distance from the usual values",
         mean([&](size_t i) { return off[i] * off[i]; }), few + rounded},
        {"the scale", mean([&](size_t i) {
           return centre_[i] == 0 ? 0 : centre_[i] > 0 ? off[i] : -off[i];
         }),
         few + rounded},
        {"the likeness of neighbours", likeness_at(1), few + rounded},
        {"the likeness of rows", likeness_at(row_), few + rounded},
        // Generators differ in how many bits they draw, but not as much as by repeating a few
        // values.
        {"the logarithm of the number of distinct values",
         std::log2(std::clamp(distinct, 1.0, 64.0)), 1.5},
        {"the logarithm of the largest distance from a usual value", std::log2(farthest(draw)), 3},
    };
  }

 private:
  double farthest(const Draw& draw) const {
    double most = size_ / 4 + 1e-300;
    for (size_t i = 0; i < draw.size(); ++i) {
      most = std::max({most, std::fabs(centre_[i]),
                       std::isfinite(draw[i]) ? std::fabs(draw[i] - centre_[i]) : 0});
    }
    return most;
  }

  size_t row_;
  double rounding_;
  Draw centre_, range_;
  double size_ = 0, spread_ = 0;
};

/// The first statistic that is far outside the range of the reference's draws, in words.
std::string first_unlike(const std::vector<Statistic>& observed,
                         const std::vector<std::vector<Statistic>>& draws) {
  for (size_t which = 0; which < observed.size(); ++which) {
    const auto [low, high] =
        std::ranges::minmax(draws, {}, [&](const auto& draw) { return draw[which].value; });
    const double least = low[which].value;
    const double most = high[which].value;
    // The range is about 4.5 standard deviations, so this is about 9 from the middle.
    const double margin = 1.5 * (most - least) + observed[which].slack;
    const double value = observed[which].value;
    if (value >= least - margin && value <= most + margin) continue;
    return fmt::format("{} is {:.3g}, where {} draws of eager PyTorch give {:.3g} to {:.3g}",
                       observed[which].name, value, draws.size(), least, most);
  }
  return {};
}

}  // namespace

Likeness check_random(const Dispute& dispute) {
  if (dispute.got.numel() > kMostDrawnElements) {
    return {.doubt = "the result is random, and too large to draw many times; make it smaller"};
  }
  std::vector<Draw> draws;
  while (draws.size() < kBaseDraws + kDraws) {
    const auto outputs = dispute.reference.eager(dispute.c);
    if (!outputs || outputs->at(dispute.output).shape() != dispute.got.shape()) {
      return {.doubt = "the result is random, and so is its shape; give it a fixed one"};
    }
    draws.push_back(draw_from(outputs->at(dispute.output)));
  }
  const Draw got = draw_from(dispute.got);
  const Dtype precision = is_inexact(dispute.got.dtype())
                              ? coarser(dispute.lineage.precision, dispute.got.dtype())
                              : Dtype::float64;
  const Shape& shape = dispute.got.shape();
  const std::span<const Draw> all = draws;
  const Yardstick yardstick(all.first(kBaseDraws),
                            shape.size() > 1 ? static_cast<size_t>(shape.back()) : got.size() / 2,
                            kReach * epsilon(coarser(precision, Dtype::float32)));
  std::vector<std::vector<Statistic>> usual;
  for (const Draw& draw : all.subspan(kBaseDraws)) usual.push_back(yardstick.measure(draw));

  Likeness likeness;
  if (got.size() >= kFewestElements) likeness.fault = first_unlike(yardstick.measure(got), usual);
  if (got.size() < kFewestElements ||
      first_unlike(yardstick.measure(Draw(got.size())), usual).empty()) {
    likeness.doubt =
        "the result is random, and has too few values to tell its distribution; "
        "make it larger";
  }
  // Several elements change from any draw to the next.
  likeness.varies =
      std::ranges::adjacent_find(draws, [](const Draw& a, const Draw& b) {
        return std::inner_product(a.begin(), a.end(), b.begin(), 0, std::plus(),
                                  [](double x, double y) { return x < y || x > y ? 1 : 0; }) < 8;
      }) == draws.end();
  return likeness;
}

}  // namespace opcliff
