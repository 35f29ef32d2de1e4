#include "reduce/edge_search.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <set>

namespace opcliff {
namespace {

/// If the error drops by less than this while the size falls to a quarter, it is fading.
constexpr double kFadingRatio = 64;
/// Past 2^31, where a stray access first crashes depends on what else is in memory. So such an edge
/// is found only to within this share of the size, unless it is at a power of two.
constexpr int64_t kPartsOfAGiant = 2048;
constexpr int64_t kLeastOverflow = int64_t{1} << 31U;

class Search {
 public:
  Search(Prober& prober, const Line& line, int64_t failing, int64_t limit)
      : prober_(prober),
        line_(line),
        step_(limit < failing ? -1 : 1),
        bad_(failing),
        good_(limit + step_) {}

  Boundary run() {
    bad_units_ = prober_.target().units;
    // Most quantities do not matter at all, and one run at the far end shows it.
    if (open()) measure({good_ - step_});
    while (open() && !fading()) measure(next_points());
    if (fading()) return {bad_, std::nullopt, true};
    // The size at which an index overflows is often checked for, and only those past it are not.
    if (const auto below = step_ < 0 && !witness_ && is_past_overflow() && good_ > 1
                               ? line_.at(good_ - 1)
                               : std::nullopt;
        below && prober_.run(*below).sign == Sign::passes)
      witness_ = good_ - 1;
    return {bad_, witness_};
  }

 private:
  bool is_past_overflow() const { return bad_ >= kLeastOverflow / line_.elements; }
  bool open() const {
    const bool near_enough = tried_neighbours_ && witness_ && is_past_overflow() &&
                             high() - low() <= low() / kPartsOfAGiant;
    return high() - low() > 1 && !near_enough;
  }
  int64_t low() const { return std::min(good_, bad_); }
  int64_t high() const { return std::max(good_, bad_); }

  bool fading() const {
    return step_ < 0 && bad_units_ > 0 && bad_ * line_.elements >= 64 && good_ * 4 >= bad_ &&
           good_units_ > 4 && good_units_ * kFadingRatio > bad_units_;
  }

  /// Where indices overflow; then other powers of two; then their neighbours, as `>` and `>=`
  /// differ by one; then halving.
  std::vector<int64_t> next_points() {
    for (const int64_t limit : {kLeastOverflow, 2 * kLeastOverflow}) {
      const int64_t value = limit / line_.elements;
      if (value > low() && value < high()) return {value};
    }
    std::set<int64_t> landmarks;
    for (int64_t power = 1; power / line_.elements < high() && power < int64_t{1} << 60;
         power *= 2) {
      for (const int64_t value : {power, power / line_.elements}) {
        if (value > low() && value < high()) landmarks.insert(value);
      }
    }
    const auto ways = static_cast<int64_t>(std::min<size_t>(prober_.jobs(), 4)) + 1;
    std::set<int64_t> points;
    if (landmarks.empty() && !std::exchange(tried_neighbours_, true))
      return is_past_overflow() ? Shape{low() + 1} : Shape{low() + 1, high() - 1};
    const int64_t just_past = low() + low() / kPartsOfAGiant;
    if (landmarks.empty() && is_past_overflow() && just_past > low() &&
        !std::exchange(tried_just_past_, true))
      return {just_past};
    for (int64_t i = 1; i < ways; ++i) {
      points.insert(landmarks.empty()
                        ? std::max(low() + 1, low() + (high() - low()) * i / ways)
                        : *std::next(landmarks.begin(), std::ssize(landmarks) * i / ways));
    }
    return {points.begin(), points.end()};
  }

  /// The case at `value`, or at a value a little nearer to the failure where sizes must divide.
  std::optional<std::pair<int64_t, Case>> feasible_near(int64_t value) const {
    std::set<int64_t> distances = {0, 1, 2, 3};
    for (const int64_t divisor : {4, 6, 8, 9, 16, 32, 64}) {
      distances.insert(step_ < 0 ? (divisor - value % divisor) % divisor : value % divisor);
    }
    for (const int64_t distance : distances) {
      const int64_t near = value - step_ * distance;
      if (near <= low() || near >= high()) break;
      if (line_.admits && !line_.admits(near)) continue;
      if (auto c = line_.at(near)) return std::pair(near, std::move(*c));
    }
    return std::nullopt;
  }

  /// A kernel may take only multiples of its block, or powers of two. So this gives the nearest
  /// such value that is still in doubt, on either side, if the kernel does not reject it.
  std::optional<std::pair<int64_t, Case>> taken_near(int64_t value) const {
    constexpr int64_t kWidestBlock = 1024;
    std::set<int64_t> values = {value - 1, value, value + 1};
    for (int64_t block = 2; block <= std::max(kWidestBlock, value); block *= 2)
      values.insert({value / block * block, (value / block + 1) * block});
    std::vector<int64_t> nearest(values.begin(), values.end());
    std::ranges::stable_sort(nearest, {}, [&](int64_t each) { return std::llabs(each - value); });
    for (const int64_t near : nearest) {
      if (near <= low() || near >= high() || (line_.admits && !line_.admits(near))) continue;
      auto c = line_.at(near);
      if (c && prober_.run(*c).result.verdict != Verdict::unsupported)
        return std::pair(near, std::move(*c));
    }
    return std::nullopt;
  }

  /// Each point moved to an admitted value that is still in doubt, if there is one.
  std::vector<int64_t> admitted_near(const std::vector<int64_t>& points) const {
    std::set<int64_t> moved;
    for (const int64_t point : points) {
      for (const int64_t step : {-step_, step_}) {
        const auto near = next_admitted(line_.admits, point, step);
        if (!near || *near <= low() || *near >= high()) continue;
        moved.insert(*near);
        break;
      }
    }
    return {moved.begin(), moved.end()};
  }

  void measure(std::vector<int64_t> points) {
    if (line_.admits) points = admitted_near(points);
    if (points.empty()) good_ = bad_ + step_;
    if (step_ < 0) std::ranges::reverse(points);
    std::vector<Case> cases;
    std::vector<int64_t> values;
    std::optional<int64_t> infeasible;
    for (const int64_t point : points) {
      auto found = prober_.backend().runs_kernels ? taken_near(point) : feasible_near(point);
      if (!found && !infeasible) infeasible = point;
      // Two points may have moved to one value, or past each other.
      if (!found || infeasible ||
          (!values.empty() && (found->first - values.back()) * step_ <= 0 &&
           prober_.backend().runs_kernels))
        continue;
      values.push_back(found->first);
      cases.push_back(std::move(found->second));
    }
    const std::vector<Trial> trials =
        line_.careful ? prober_.run_carefully(cases) : prober_.run(cases);
    for (size_t i = 0; i < trials.size(); ++i) {
      if (trials[i].sign == Sign::fails) {
        bad_ = values[i];
        bad_units_ = trials[i].result.units;
        continue;
      }
      good_ = values[i];
      good_units_ = was_compared(trials[i].result.verdict) ? trials[i].result.units : 0;
      witness_ = trials[i].sign == Sign::passes ? std::optional(good_) : std::nullopt;
      return;
    }
    // An infeasible value narrows the search, and leaves the last pass as the nearest one.
    if (infeasible) good_ = *infeasible;
  }

  Prober& prober_;
  const Line& line_;
  const int64_t step_;
  int64_t bad_, good_;
  double bad_units_ = 0, good_units_ = 0;
  std::optional<int64_t> witness_;
  bool tried_neighbours_ = false, tried_just_past_ = false;
};

}  // namespace

std::optional<int64_t> next_admitted(const std::function<bool(int64_t)>& admits, int64_t value,
                                     int64_t step) {
  if (value < 1) return std::nullopt;
  for (int64_t near = value; near > 0 && std::llabs(near - value) <= kLongestPeriod; near += step) {
    if (admits(near)) return near;
  }
  const auto size = static_cast<uint64_t>(value);
  const auto power = static_cast<int64_t>(step > 0 ? std::bit_ceil(size) : std::bit_floor(size));
  return admits(power) ? std::optional(power) : std::nullopt;
}

Boundary find_boundary(Prober& prober, const Line& line, int64_t failing, int64_t limit) {
  if (failing == limit) return {failing};
  return Search(prober, line, failing, limit).run();
}

}  // namespace opcliff
