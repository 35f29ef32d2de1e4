#include "oracle/draw_statistics.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <unordered_set>

namespace opcliff {
namespace {

template <class Term>
double mean_over(size_t count, Term term) {
  double sum = 0;
  for (size_t i = 0; i < count; ++i) sum += static_cast<double>(term(i));
  return sum / static_cast<double>(count);
}

/// The share of stretches of `length` items that repeat an earlier one, at whatever distance.
template <class Item>
double share_of_repeats(const std::vector<Item>& items, size_t length) {
  if (items.size() < 2 * length) return 0;
  std::unordered_set<std::string_view> seen;
  return mean_over(items.size() - length, [&](size_t i) {
    return !seen.emplace(reinterpret_cast<const char*>(&items[i]), length * sizeof(Item)).second;
  });
}

}  // namespace

DrawStatistics::DrawStatistics(std::span<const Draw> draws, const Shape& shape, double rounding,
                               bool coarse)
    : rounding_(rounding), few_(4 / static_cast<double>(draws[0].size())) {
  const size_t count = draws[0].size();
  for (size_t i = 0; i < count; ++i) {
    Draw values;
    for (const Draw& draw : draws) values.push_back(std::isfinite(draw[i]) ? draw[i] : 0);
    std::ranges::sort(values);
    centre_.push_back(values[values.size() / 2]);
    range_.push_back(values.back() - values.front());
  }
  size_ = mean_over(count, [&](size_t i) { return std::fabs(centre_[i]); });
  spread_ = mean_over(count, [&](size_t i) { return range_[i]; });
  rounded_ = rounding_ * size_ / (spread_ / 8 + 8 * rounding_ * size_ + 1e-300);

  for (const Draw& draw : coarse ? draws.first(0) : draws) {
    std::ranges::copy_if(draw, std::back_inserter(pooled_),
                         [](double value) { return std::isfinite(value); });
  }
  std::ranges::sort(pooled_);
  if (std::ranges::all_of(pooled_, [](double value) { return value == std::trunc(value); })) {
    for (const double value : pooled_)
      usual_counts_[value] += 1 / static_cast<double>(draws.size());
    std::erase_if(usual_counts_, [](const auto& each) { return each.second < 4; });
  }

  size_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0; stride *= static_cast<size_t>(shape[axis])) {
    if (shape[axis] > 1 && stride < count)
      axes_.push_back({axis, static_cast<size_t>(shape[axis]), stride});
  }
}

/// Each element's distance from its usual value, squashed, so that heavy tails do not drown the
/// rest.
Draw DrawStatistics::offsets(const Draw& draw) const {
  Draw off(draw.size());
  for (size_t i = 0; i < draw.size(); ++i) {
    const double unit = range_[i] + spread_ / 8 + 8 * rounding_ * (std::fabs(centre_[i]) + size_);
    const double distance = (std::isfinite(draw[i]) ? draw[i] : 0) - centre_[i];
    off[i] = distance == 0 ? 0 : std::tanh(distance / unit);
  }
  return off;
}

double DrawStatistics::farthest(const Draw& draw) const {
  double most = size_ / 4 + 1e-300;
  for (size_t i = 0; i < draw.size(); ++i) {
    most = std::max({most, std::fabs(centre_[i]),
                     std::isfinite(draw[i]) ? std::fabs(draw[i] - centre_[i]) : 0});
  }
  return most;
}

/// Which values occur, wherever they stand.
void DrawStatistics::add_values(const Draw& draw, std::vector<Statistic>& all) const {
  const auto count = static_cast<double>(draw.size());
  Draw sorted = draw;
  std::erase_if(sorted, [](double value) { return !std::isfinite(value); });
  all.push_back({"the share of NaNs and infinities", 1 - static_cast<double>(sorted.size()) / count,
                 few_ / 8});
  std::ranges::sort(sorted);
  const auto distinct = static_cast<double>(std::ranges::unique(sorted).begin() - sorted.begin());
  // Generators differ in how many bits they draw, but not as much as by repeating a few values.
  all.push_back({"the logarithm of the number of distinct values",
                 std::log2(std::clamp(distinct, 1.0, 64.0)), 1.5});
  std::vector<char> zeros;
  for (const double value : draw) zeros.push_back(value == 0 ? 1 : 0);
  all.push_back({"the share of zeros",
                 mean_over(draw.size(), [&](size_t i) { return draw[i] == 0; }),
                 few_ + 4 * rounding_});
  // A generator that starts again repeats at least half of its stretches.
  all.push_back(
      {"the share of stretches that repeat", share_of_repeats(draw, 16), 0.25 + 16 * few_});
  all.push_back({"the share of patterns of zeros that repeat", share_of_repeats(zeros, 96),
                 0.25 + 96 * few_});
  if (rounding_ > 0) return;
  all.push_back({"the number of repeated integers", count - distinct, 2});
  all.push_back({"the share of even integers",
                 mean_over(draw.size(), [&](size_t i) { return std::fmod(draw[i], 2) == 0; }),
                 few_});
}

/// How many values lie in each tail, at each end, and on each whole number. The root of a count
/// strays by about a half, however large the count is.
void DrawStatistics::add_counts(const Draw& draw, std::vector<Statistic>& all) const {
  if (pooled_.empty()) return;
  const auto add_root = [&](std::string name, auto test) {
    all.push_back({"the root of the number of values " + std::move(name),
                   std::sqrt(static_cast<double>(std::ranges::count_if(draw, test))), 1});
  };
  // Rounding must not carry a value that is common across a bound.
  const auto margin = [&](double bound) {
    return std::sqrt(rounding_) * (std::fabs(bound) + size_);
  };
  for (const size_t share : {200U, 20U}) {
    const double low = pooled_[pooled_.size() / share];
    const double high = pooled_[pooled_.size() - 1 - pooled_.size() / share];
    add_root(fmt::format("below {:.3g}", low),
             [&](double value) { return value < low - margin(low); });
    add_root(fmt::format("above {:.3g}", high),
             [&](double value) { return value > high + margin(high); });
  }
  std::map<double, double> counts;
  for (const double value : draw) {
    if (std::isfinite(value)) ++counts[usual_counts_.empty() ? value : std::round(value)];
  }
  double worst = 0;
  for (const auto& [value, usual] : usual_counts_)
    worst = std::max(worst, std::fabs(std::sqrt(counts[value]) - std::sqrt(usual)));
  all.push_back({"the largest gap in the root of a whole number's count", worst, 1});
  // A clamp piles values up at an end, where eager PyTorch has no two alike.
  const bool continuous = pooled_.front() != pooled_[pooled_.size() > 1 ? 1 : 0] &&
                          pooled_.size() > 1 && pooled_.back() != pooled_[pooled_.size() - 2];
  const double piled =
      continuous && !counts.empty() ? std::max(counts.begin()->second, counts.rbegin()->second) : 0;
  all.push_back(
      {"the number of values at one end", piled, 4 + rounding_ * static_cast<double>(draw.size())});
}

/// Repeats and order among the integers of one row, or one column. Each row may be a draw by
/// itself.
void DrawStatistics::add_lanes(const Draw& draw, std::vector<Statistic>& all) const {
  const size_t count = draw.size();
  for (const Axis& axis : axes_) {
    std::vector<std::pair<size_t, double>> in_lane;
    for (size_t i = 0; i < count; ++i)
      in_lane.emplace_back(i / (axis.stride * axis.length) * axis.stride + i % axis.stride,
                           draw[i]);
    std::ranges::sort(in_lane);
    const auto repeats = static_cast<double>(std::ranges::unique(in_lane).size());
    all.push_back({fmt::format("the share of integers that repeat along axis {}", axis.number),
                   repeats / static_cast<double>(count), few_});
    all.push_back(
        {fmt::format("the share of integers below their neighbour along axis {}", axis.number),
         mean_over(count, [&](size_t i) { return draw[i] < draw[(i + axis.stride) % count]; }),
         few_});
  }
}

/// How elements go together along each axis.
void DrawStatistics::add_axes(const Draw& off, std::vector<Statistic>& all) const {
  const size_t count = off.size();
  for (const Axis& axis : axes_) {
    const auto next = [&](size_t i) { return off[(i + axis.stride) % count]; };
    all.push_back({fmt::format("the likeness of neighbours along axis {}", axis.number),
                   mean_over(count, [&](size_t i) { return off[i] * next(i); }), few_ + rounded_});
    // Neighbours that share one draw may have any signs, as the elements of a dropped channel do.
    all.push_back(
        {fmt::format("the gap between neighbours along axis {}", axis.number),
         mean_over(count,
                   [&](size_t i) { return std::fabs(std::fabs(off[i]) - std::fabs(next(i))); }),
         few_ + rounded_});
    // A shift of whole channels, too small to show in one element, adds up here.
    Draw sums(std::min(axis.length, count));
    for (size_t i = 0; i < count; ++i) sums[i / axis.stride % axis.length] += off[i];
    const double members = static_cast<double>(count) / static_cast<double>(sums.size());
    all.push_back({fmt::format("the shift of the slices along axis {}", axis.number),
                   std::sqrt(mean_over(sums.size(),
                                       [&](size_t i) { return std::pow(sums[i] / members, 2); })),
                   few_ + rounded_ + 1 / members / std::sqrt(static_cast<double>(sums.size()))});
  }
}

std::vector<Statistic> DrawStatistics::measure(const Draw& draw, const Draw& partner) const {
  const Draw off = offsets(draw);
  std::vector<Statistic> all;
  add_values(draw, all);
  add_counts(draw, all);
  const auto add_mean = [&](const char* name, auto term) {
    all.push_back({name, mean_over(draw.size(), term), few_ + rounded_});
  };
  add_mean("the mean distance from the usual values", [&](size_t i) { return off[i]; });
  add_mean("the spread around the usual values", [&](size_t i) { return std::fabs(off[i]); });
  add_mean("the mean square distance from the usual values",
           [&](size_t i) { return off[i] * off[i]; });
  add_mean("the scale", [&](size_t i) {
    return centre_[i] == 0 ? 0 : centre_[i] > 0 ? off[i] : -off[i];
  });
  all.push_back(
      {"the share of zeros that the output before it has too",
       mean_over(draw.size(),
                 [&](size_t i) { return i < partner.size() && draw[i] == 0 && partner[i] == 0; }),
       few_ + 4 * rounding_});
  all.push_back(
      {"the logarithm of the largest distance from a usual value", std::log2(farthest(draw)), 3});
  if (rounding_ == 0) add_lanes(draw, all);
  add_axes(off, all);
  return all;
}

}  // namespace opcliff
