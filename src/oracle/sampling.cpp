#include "oracle/sampling.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "oracle/novelty.h"
#include "oracle/promises.h"
#include "support/text.h"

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

/// Something that no draw has shown is looked for in so many more, before it counts as impossible.
constexpr int kSearchedDraws = 2048;
constexpr int64_t kMostSearchedElements = int64_t{1} << 27U;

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

  std::vector<Statistic> measure(const Draw& draw, const Draw& partner) const {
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
        {"the share of zeros that the output before it has too", mean([&](size_t i) {
           return i < partner.size() && draw[i] == 0 && partner[i] == 0 ? 1.0 : 0.0;
         }),
         few + 4 * rounding_},
        {"the number of repeated integers", rounding_ == 0 ? count - distinct : 0, 2},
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

/// An earlier output of the same shape, which the same draw may have decided, as it does a mask.
std::optional<size_t> partner_of(const Dispute& dispute) {
  for (size_t other = dispute.output; other-- > 0;) {
    if (dispute.all_got[other].shape() == dispute.got.shape() &&
        dispute.eager.outputs[other].shape() == dispute.got.shape()) {
      return other;
    }
  }
  return std::nullopt;
}

/// A few values can be impossible without moving any statistic. Or they may only be rare.
void look_for_the_impossible(const Dispute& dispute, const Novelty& novelty, Novelty::Kind kind,
                             const Draw& got, Likeness& likeness) {
  const std::vector<double> strange = novelty.of(got, kind);
  if (strange.empty() || !likeness.fault.empty()) return;
  int draws = 0;
  for (; draws < kSearchedDraws && draws * dispute.got.numel() < kMostSearchedElements; ++draws) {
    const auto outputs = dispute.reference.eager(dispute.c);
    if (!outputs || outputs->at(dispute.output).shape() != dispute.got.shape()) break;
    if (2 * novelty.of(draw_from(outputs->at(dispute.output)), kind).size() >= strange.size())
      return;
  }
  const std::string found =
      fmt::format("it has {} such as {:g}, unlike any in {} draws of eager PyTorch",
                  plural(std::ssize(strange), "value"), strange[0],
                  static_cast<size_t>(draws) + kBaseDraws + kDraws);
  if (draws == kSearchedDraws) {
    likeness.fault = found;
  } else {
    likeness.doubt = fmt::format("the result is random, and {}; make it smaller", found);
  }
}

}  // namespace

Likeness check_random(const Dispute& dispute) {
  if (std::string broken = broken_promise(dispute); !broken.empty()) return {std::move(broken)};
  if (dispute.got.numel() > kMostDrawnElements) {
    return {.doubt = "the result is random, and too large to draw many times; make it smaller"};
  }
  const std::optional<size_t> partner = partner_of(dispute);
  std::vector<Draw> draws;
  std::vector<Draw> partners;
  while (draws.size() < kBaseDraws + kDraws) {
    const auto outputs = dispute.reference.eager(dispute.c);
    if (!outputs || outputs->at(dispute.output).shape() != dispute.got.shape()) {
      return {.doubt = "the result is random, and so is its shape; give it a fixed one"};
    }
    draws.push_back(draw_from(outputs->at(dispute.output)));
    partners.push_back(partner ? draw_from(outputs->at(*partner)) : Draw());
  }
  const Draw got = draw_from(dispute.got);
  const Draw beside = partner ? draw_from(dispute.all_got[*partner]) : Draw();
  const bool floats = is_inexact(dispute.got.dtype());
  const Dtype precision =
      coarser(dispute.lineage.precision, floats ? dispute.got.dtype() : Dtype::float32);
  const double rounding = floats ? kReach * epsilon(coarser(precision, Dtype::float32)) : 0;
  const Shape& shape = dispute.got.shape();
  const std::span<const Draw> all = draws;
  const Yardstick yardstick(all.first(kBaseDraws),
                            shape.size() > 1 ? static_cast<size_t>(shape.back()) : got.size() / 2,
                            rounding);
  std::vector<std::vector<Statistic>> usual;
  for (size_t i = kBaseDraws; i < draws.size(); ++i)
    usual.push_back(yardstick.measure(draws[i], partners[i]));

  Likeness likeness;
  if (got.size() >= kFewestElements)
    likeness.fault = first_unlike(yardstick.measure(got, beside), usual);
  if (got.size() < kFewestElements ||
      first_unlike(yardstick.measure(Draw(got.size()), beside), usual).empty()) {
    likeness.doubt =
        "the result is random, and has too few values to tell its distribution; make it larger";
  }
  // No float64 run measures a random result's noise, so a computed value may be off by half of its
  // bits; and after a 16-bit sum, by more.
  if (likeness.fault.empty() && !(is_16_bit(precision) && dispute.lineage.longest > 1)) {
    const Novelty novelty(draws, std::sqrt(rounding / kReach));
    using enum Novelty::Kind;
    for (const auto kind : {beyond_all, between, for_its_place})
      look_for_the_impossible(dispute, novelty, kind, got, likeness);
  }
  // Several elements change from any draw to the next.
  const auto are_alike = [](const Draw& a, const Draw& b) {
    const auto differ = [](double x, double y) { return x < y || x > y ? 1 : 0; };
    return std::inner_product(a.begin(), a.end(), b.begin(), 0, std::plus(), differ) < 8;
  };
  likeness.varies = std::ranges::adjacent_find(draws, are_alike) == draws.end();
  return likeness;
}

}  // namespace opcliff
