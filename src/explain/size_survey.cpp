// Looks far to both sides of a failing size, before any bound is searched for.
//
// Bisection assumes that the sizes which fail form one range. From 1, a fault at "no multiple of 8"
// would be bisected to "at most 7". So each group is first run at a few sizes that tell the usual
// patterns from a range. Only if one of those passes is the group sampled closely; a pattern is
// then fitted, tested at sizes that could refute it, and fitted again until it stands.

#include <algorithm>
#include <bit>
#include <ranges>

#include "explain/size_space.h"

namespace opcliff {
namespace {

/// After this many sizes of one group, no pattern that is still untested is believed.
constexpr size_t kMostSizes = 160;
constexpr size_t kMostSizesOfALargeCase = 32;

int64_t power_at_least(int64_t size) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(size)));
}

/// A number that most periods divide, and that is at most `most` if there is one.
int64_t round_number(int64_t most) {
  for (const int64_t round : {100'800, 6720, 960, 192}) {
    if (round <= most) return round;
  }
  return 12;
}

int64_t next_multiple(int64_t size, int64_t of) { return (size / of + 1) * of; }

/// The next two sizes; odd ones near, far and between; and a multiple of every vector width, a
/// power of two and a round number.
std::set<int64_t> first_sizes_above(int64_t size, int64_t farthest) {
  int64_t power = power_at_least(std::max<int64_t>(4 * size, 4096));
  while (power > farthest) power /= 2;
  return {size + 1,
          size + 2,
          2 * size + 11,
          8 * size + 325,
          farthest - 1 + farthest % 2,
          next_multiple(size + 1, 64),
          power,
          next_multiple(size, round_number(farthest - size))};
}

/// Sizes that fall by a third each time, and so have mixed remainders; or by more, to be `most`.
std::set<int64_t> first_sizes_below(int64_t size, size_t most) {
  std::vector<int64_t> ladder;
  for (int64_t rung = size - 1; rung > 0; rung = rung * 2 / 3) ladder.push_back(rung);
  std::set<int64_t> sizes;
  const size_t count = std::min(most, ladder.size());
  for (size_t i = 0; i < count; ++i) sizes.insert(ladder[i * ladder.size() / count]);
  return sizes;
}

/// Neighbours, multiples, a tile or a round number further on, and around powers of two.
std::set<int64_t> closer_sizes(int64_t size, int64_t farthest) {
  std::set<int64_t> sizes;
  for (const int64_t step : {3, 4, 5, 6, 7, 8, 16, 32, 64, 128, 256}) sizes.insert(size + step);
  for (const int64_t times : {2, 3, 5}) sizes.insert(size * times);
  sizes.insert({2 * size - 1, size + round_number(farthest - size)});
  for (int64_t power = power_at_least(size + 15); power <= std::min(farthest, 1024 * size);
       power *= 4) {
    sizes.insert({power, power * 3 / 2 - 1, 3 * power});
  }
  return sizes;
}

class Surveyor {
 public:
  Surveyor(SizeSpace& space, const std::set<int64_t>& hints)
      : space_(space), base_(space.sizer().sizes()), hints_(hints) {}

  SizeSurvey run() {
    for (size_t i = 0; i < space_.count(); ++i) {
      if (base_[i] > 0) survey(i);
    }
    for (size_t k = 0; k < survey_.patterns.size(); ++k) link(k);
    return std::move(survey_);
  }

 private:
  /// Runs the sizes that are new and within reach. False if there are none.
  bool sample(size_t i, const std::set<int64_t>& sizes) {
    std::vector<Shape> points;
    for (const int64_t size : sizes) {
      if (size > 0 && size <= farthest_ && tried_.insert(size).second)
        points.push_back(resized(base_, i, size));
    }
    space_.run(points);
    return !points.empty();
  }

  /// Whether any sample is at odds with "every size from the case's own upwards fails".
  bool is_surprising(size_t i) const {
    return std::ranges::any_of(space_.along(base_, i), [&](const auto& each) {
      return (each.second == Sample::fails) != (each.first >= base_[i]);
    });
  }

  void survey(size_t i) {
    const int64_t size = base_[i];
    const bool large = space_.is_large();
    farthest_ = space_.farthest(base_, i);
    tried_ = {size};
    std::set<int64_t> above = first_sizes_above(size, farthest_);
    if (large) above = {size + 1, next_multiple(size + 1, 64)};
    std::erase_if(above, [&](int64_t each) { return each < size; });
    sample(i, above);
    sample(i, first_sizes_below(size, large ? 2 : 10));
    if (!is_surprising(i)) return;
    sample(i, large ? std::set{size + 2, size + 4, size + 8, size + 16, size + 64}
                    : closer_sizes(size, farthest_));
    if (!large) sample(i, hints_);
    while (tried_.size() < (large ? kMostSizesOfALargeCase : kMostSizes)) {
      const Samples samples = space_.along(base_, i);
      const auto pattern = fit_pattern(samples);
      if (!pattern) break;
      if (sample(i, tests_of_pattern(*pattern, samples))) continue;
      survey_.patterns.push_back({{i}, *pattern});
      return;
    }
    const Samples samples = space_.along(base_, i);
    const auto is_clear = [&](int64_t each) { return samples.at(each) == Sample::passes; };
    if (std::ranges::any_of(inner_passes(samples), is_clear)) survey_.irregular.insert(i);
  }

  /// Whether the pattern of group i is one of its product with group j, as when a kernel's loop
  /// runs over all elements. That shows at points where the two would differ.
  bool follows_product(const Condition& pattern, size_t i, size_t j) {
    const Samples own = space_.along(base_, i);
    const Samples other = space_.along(base_, j);
    const auto fails = [](const auto& each) { return each.second == Sample::fails; };
    const int64_t greatest = std::ranges::find_if(own | std::views::reverse, fails)->first;
    const int64_t least = std::ranges::find_if(own, fails)->first;
    std::vector<Shape> points;
    std::vector<Sign> if_product;
    for (const int64_t times : {2, 3, 4, 5, 8, 16}) {
      const auto grown = other.find(base_[j] * times);
      // If the other group passes there by itself, a pass of both says nothing.
      const bool masked = grown != other.end() && !fails(*grown);
      for (const auto& [size, known] : own) {
        const bool product_fails = allows(pattern, size * times);
        if (points.size() == 3 || size * times < least || size * times > greatest ||
            (known == Sample::fails) == product_fails || (masked && !product_fails) ||
            (known != Sample::fails && allows(pattern, size)))
          continue;
        points.push_back(resized(resized(base_, i, size), j, base_[j] * times));
        if_product.push_back(product_fails ? Sign::fails : Sign::passes);
        // A pass is the product's doing only if the other group fails there by itself.
        if (!product_fails && space_.run({resized(base_, j, base_[j] * times)})[0] != Sign::fails) {
          points.pop_back();
          if_product.pop_back();
        }
        break;
      }
    }
    return !points.empty() && space_.run(points) == if_product;
  }

  /// Makes the k-th pattern one of a product if it is, in place of those of the other factors.
  void link(size_t k) {
    SizeRule rule = survey_.patterns[k];
    const size_t i = *rule.groups.begin();
    for (size_t j = 0; j < space_.count() && !space_.is_large(); ++j) {
      if (j != i && base_[j] > 0 && follows_product(rule.condition, i, j)) rule.groups.insert(j);
    }
    if (rule.groups.size() == 1) return;
    Samples products;
    for (const size_t j : rule.groups) {
      for (const auto& [size, known] : space_.along(base_, j)) {
        // Another factor's passes may be owed to a bound of its own.
        if (j == i || known == Sample::fails)
          products[rule.product(resized(base_, j, size))] = known;
      }
    }
    const auto pattern = fit_pattern(products);
    if (!pattern) return;
    rule.condition = *pattern;
    survey_.patterns[k] = rule;
    const auto is_part = [&](const SizeRule& other) {
      return std::ranges::includes(rule.groups, other.groups);
    };
    auto& all = survey_.patterns;
    all.erase(std::remove_if(all.begin() + static_cast<ptrdiff_t>(k) + 1, all.end(), is_part),
              all.end());
    for (const size_t j : rule.groups) survey_.irregular.erase(j);
  }

  SizeSpace& space_;
  const Shape base_;
  const std::set<int64_t>& hints_;
  SizeSurvey survey_;
  /// Of the group being surveyed.
  int64_t farthest_ = 0;
  std::set<int64_t> tried_;
};

}  // namespace

SizeSurvey survey_sizes(SizeSpace& space, const std::set<int64_t>& hints) {
  return Surveyor(space, hints).run();
}

}  // namespace opcliff
