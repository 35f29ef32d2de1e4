#include "oracle/novelty.h"

#include <algorithm>
#include <cmath>

namespace opcliff {
namespace {

/// A value is far from a range if it is this many widths outside.
constexpr double kWidths = 4;
/// The width of a tail is that of so many of the most extreme values.
constexpr size_t kTail = 16;

}  // namespace

Novelty::Novelty(std::span<const Draw> draws, double rounding)
    : rounding_(rounding),
      least_(draws[0].size(), HUGE_VAL),
      most_(draws[0].size(), -HUGE_VAL),
      many_(draws[0].size()) {
  for (const Draw& draw : draws) {
    learn(draw);
    std::ranges::copy_if(draw, std::back_inserter(pooled_),
                         [](double value) { return std::isfinite(value); });
  }
  std::ranges::sort(pooled_);
  for (size_t i = 0; i < pooled_.size(); ++i) {
    size_ += std::fabs(pooled_[i]) / static_cast<double>(pooled_.size());
    const bool repeated = (i > 0 && pooled_[i - 1] == pooled_[i]) ||
                          (i + 1 < pooled_.size() && pooled_[i + 1] == pooled_[i]);
    complete_ = complete_ && repeated;
  }
}

void Novelty::learn(const Draw& draw) {
  for (size_t i = 0; i < draw.size(); ++i) {
    if (least_[i] < most_[i] && draw[i] != least_[i] && draw[i] != most_[i]) many_[i] = true;
    least_[i] = std::fmin(least_[i], draw[i]);
    most_[i] = std::fmax(most_[i], draw[i]);
  }
}

bool Novelty::is_novel(size_t element, double value, Kind kind) const {
  if (!std::isfinite(value) || pooled_.size() <= kTail) return false;
  const double slack = rounding_ * (std::fabs(value) + size_);
  const auto is_outside = [&](double least, double most, double below, double above) {
    return value < least - kWidths * below - slack || value > most + kWidths * above + slack;
  };
  if (kind == Kind::for_its_place) {
    const double width = most_[element] - least_[element];
    return is_outside(least_[element], most_[element], width, width);
  }
  if (kind == Kind::between_its_own) {
    return !many_[element] && std::fabs(value - least_[element]) > slack &&
           std::fabs(value - most_[element]) > slack;
  }
  if (kind == Kind::beyond_all) {
    // An index one past the end is no nearer to right for the last one being rare.
    if (rounding_ == 0) return is_outside(pooled_.front(), pooled_.back(), 0, 0);
    return is_outside(pooled_.front(), pooled_.back(), pooled_[kTail] - pooled_.front(),
                      pooled_.back() - pooled_[pooled_.size() - 1 - kTail]);
  }
  const auto nearest = std::ranges::lower_bound(pooled_, value - slack);
  return complete_ && (nearest == pooled_.end() || *nearest > value + slack);
}

std::vector<double> Novelty::of(const Draw& draw, Kind kind) const {
  std::vector<double> novel;
  for (size_t i = 0; i < draw.size(); ++i) {
    if (is_novel(i, draw[i], kind)) novel.push_back(draw[i]);
  }
  return novel;
}

}  // namespace opcliff
