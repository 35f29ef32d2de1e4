#include "explain/size_pattern.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "reduce/edge_search.h"

namespace opcliff {
namespace {

/// Up to this modulus any remainders may fail, and each is run. With a larger one, almost any
/// samples would fit some set of them, so those that fail must be one stretch.
constexpr int64_t kShortPeriod = 16;
constexpr size_t kMostGaps = 2;

/// The samples from the least failing size to the greatest. Bounds explain the rest.
Samples within_failures(Samples samples) {
  while (!samples.empty() && samples.begin()->second != Sample::fails)
    samples.erase(samples.begin());
  while (!samples.empty() && samples.rbegin()->second != Sample::fails)
    samples.erase(std::prev(samples.end()));
  return samples;
}

/// A pattern must have repeated, so it must account for at least two passes.
bool explains_samples(const Condition& pattern, const Samples& inner) {
  int accounted = 0;
  for (const auto& [size, sample] : inner) {
    const bool allowed = allows(pattern, size);
    if (sample == (allowed ? Sample::passes : Sample::fails)) return false;
    accounted += allowed ? 0 : 1;
  }
  return accounted > 1;
}

/// For each remainder that has a sample, whether any of them fails.
std::map<int64_t, bool> by_remainder(const Samples& inner, int64_t modulus) {
  std::map<int64_t, bool> fails;
  for (const auto& [size, sample] : inner) fails[size % modulus] |= sample == Sample::fails;
  return fails;
}

/// Neighbouring sampled remainders that differ. The second of the last may be past the modulus.
std::vector<std::pair<int64_t, int64_t>> turns_of(const std::map<int64_t, bool>& fails,
                                                  int64_t modulus) {
  std::vector<std::pair<int64_t, int64_t>> turns;
  for (auto each = fails.begin(); each != fails.end(); ++each) {
    const bool wraps = std::next(each) == fails.end();
    const auto next = wraps ? fails.begin() : std::next(each);
    if (each->second != next->second)
      turns.emplace_back(each->first, next->first + (wraps ? modulus : 0));
  }
  return turns;
}

std::optional<Condition> fit_remainders(const Samples& inner, int64_t modulus) {
  const std::map<int64_t, bool> fails = by_remainder(inner, modulus);
  // This is the test of `explains_samples`, made before the pattern is built: a long pattern lists
  // thousands of remainders, and nearly every modulus is ruled out here.
  int accounted = 0;
  for (const auto& [size, sample] : inner) {
    const bool allowed = fails.at(size % modulus);
    if (allowed && sample == Sample::passes) return std::nullopt;
    accounted += allowed ? 0 : 1;
  }
  if (accounted < 2) return std::nullopt;
  const size_t turns = turns_of(fails, modulus).size();
  if (turns == 0 || (turns > 2 && modulus > kShortPeriod)) return std::nullopt;
  const bool most_fail =
      std::ranges::count_if(fails, [](const auto& each) { return each.second; }) * 2 >
      std::ssize(fails);
  Condition pattern{.quantity = Condition::Quantity::remainder, .modulus = modulus};
  for (int64_t remainder = 0; remainder < modulus; ++remainder) {
    // One that has no sample goes with its neighbours if they agree, and else with the majority.
    auto above = fails.lower_bound(remainder);
    const bool sampled = above != fails.end() && above->first == remainder;
    const auto below = sampled ? above : std::prev(above == fails.begin() ? fails.end() : above);
    if (above == fails.end()) above = fails.begin();
    if (above->second == below->second ? above->second : most_fail)
      pattern.remainders.push_back(remainder);
  }
  return pattern;
}

/// Every short period; and of the long ones, tile sizes and those that the samples suggest.
std::set<int64_t> moduli_for(const Samples& inner) {
  const int64_t least = inner.begin()->first;
  int64_t between_failures = 0;
  int64_t of_passes = 0;
  for (const auto& [size, sample] : inner) {
    if (sample == Sample::fails) between_failures = std::gcd(between_failures, size - least);
    if (sample != Sample::fails) of_passes = std::gcd(of_passes, size);
  }
  std::set<int64_t> moduli;
  const int64_t longest = std::min(kLongestPeriod, (inner.rbegin()->first - least) / 2);
  for (int64_t each = 2; each <= longest; ++each) {
    if (each <= 64 || 3 * kLongestPeriod % each == 0 || between_failures % each == 0 ||
        of_passes % each == 0)
      moduli.insert(each);
  }
  return moduli;
}

std::optional<Condition> fit_gaps(const Samples& inner) {
  Condition pattern{Condition::Quantity::dim};
  bool open = false;
  for (const auto& [size, sample] : inner) {
    if (sample == Sample::passes_faintly) continue;
    if (sample == Sample::passes && !open) pattern.gaps.emplace_back(size, size);
    open = sample == Sample::passes;
    if (open) pattern.gaps.back().second = size;
  }
  if (pattern.gaps.empty() || pattern.gaps.size() > kMostGaps) return std::nullopt;
  return pattern;
}

std::set<int64_t> tests_of_powers(int64_t least, int64_t greatest) {
  const auto first = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(least) + 3));
  const auto last = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(greatest)));
  return {first - 1, first,        first + 1,        first * 3 / 2, 2 * first,
          3 * first, last * 3 / 4, last * 5 / 8 + 1, last / 2,      last};
}

std::set<int64_t> tests_of_remainders(int64_t modulus, const Samples& inner) {
  const int64_t least = inner.begin()->first;
  const int64_t periods = (inner.rbegin()->first - least) / modulus;
  const auto size_with = [&](int64_t remainder, int64_t period) {
    return least + (remainder + modulus - least % modulus) % modulus + period * modulus;
  };
  const std::map<int64_t, bool> fails = by_remainder(inner, modulus);
  std::set<int64_t> sizes;
  for (const auto& [from, to] : turns_of(fails, modulus)) {
    if (to > from + 1) sizes.insert({size_with(from + 1, 0), size_with(to - 1, 0)});
    if (to > from + 3) sizes.insert(size_with((from + to) / 2, 0));
    // An odd and an even number of periods on, as the true modulus may be a multiple of this one.
    for (const int64_t period : Shape{0, 1, 2, std::min<int64_t>(periods - 1, 37)})
      sizes.insert({size_with(from, period), size_with(to, period)});
    // Or it may be a factor of this one.
    for (const int64_t factor : {2, 3, 5, 7}) {
      if (modulus % factor == 0) sizes.insert(size_with(to + modulus / factor, 0));
    }
  }
  for (int64_t part = 0; part < kShortPeriod; ++part) {
    const int64_t remainder = part * modulus / kShortPeriod;
    const bool wanted = modulus <= kShortPeriod || part % 4 == 0;
    if (wanted && !fails.contains(remainder)) sizes.insert(size_with(remainder, 0));
  }
  return sizes;
}

std::set<int64_t> tests_of_gaps(const Condition& pattern, const Samples& inner) {
  std::set<int64_t> sizes;
  for (const auto& [first, last] : pattern.gaps) {
    const int64_t before = std::prev(inner.find(first))->first;
    const int64_t after = std::next(inner.find(last))->first;
    sizes.insert({(before + first) / 2, (last + after) / 2});
    if (before + 1 < first || last + 1 < after) continue;
    // If the gap is the first of many, the next lies about as far on again.
    sizes.insert({(first + last) / 2, after + 1, after + 2, after + 3, after + first, 2 * first,
                  3 * first, 2 * after + 1, 2 * after - before, 3 * after - 2 * before});
  }
  return sizes;
}

}  // namespace

std::vector<int64_t> inner_passes(const Samples& samples) {
  std::vector<int64_t> sizes;
  for (const auto& [size, sample] : within_failures(samples)) {
    if (sample != Sample::fails) sizes.push_back(size);
  }
  return sizes;
}

std::optional<Condition> fit_pattern(const Samples& samples) {
  if (inner_passes(samples).empty()) return std::nullopt;
  const Samples inner = within_failures(samples);
  for (const char* powers_fail : {"true", "false"}) {
    Condition pattern{.quantity = Condition::Quantity::power_of_two, .values = {powers_fail}};
    if (explains_samples(pattern, inner)) return pattern;
  }
  for (const int64_t modulus : moduli_for(inner)) {
    if (auto pattern = fit_remainders(inner, modulus)) return pattern;
  }
  return fit_gaps(inner);
}

std::set<int64_t> tests_of_pattern(const Condition& pattern, const Samples& samples) {
  const Samples inner = within_failures(samples);
  if (pattern.quantity == Condition::Quantity::power_of_two)
    return tests_of_powers(inner.begin()->first, inner.rbegin()->first);
  return pattern.modulus > 0 ? tests_of_remainders(pattern.modulus, inner)
                             : tests_of_gaps(pattern, inner);
}

}  // namespace opcliff
