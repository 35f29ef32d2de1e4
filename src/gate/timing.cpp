#include "gate/timing.h"

#include <algorithm>

namespace opcliff {
namespace {

/// A call from Python wanders by this much, whatever it calls.
constexpr double kLeastMilliseconds = 0.05;
constexpr size_t kFewestForSpread = 8;
/// Cases that really got faster must not hide a large slowdown of another.
constexpr double kMostNoise = 3;

/// Noise only adds time, so a real change moves the fastest timing too.
bool grew(const std::vector<double>& from, const std::vector<double>& to, double ratio) {
  const double low = quantile(from, 0.5);
  const double high = quantile(to, 0.5);
  return high >= ratio * low && high - low >= kLeastMilliseconds &&
         quantile(to, 0) >= ratio * quantile(from, 0) && quantile(to, 0) > quantile(from, 0.74);
}

/// Noise between runs goes both ways, so what moved one way says how far the other must move.
double noise_ratio(const std::vector<double>& opposite_ratios) {
  if (opposite_ratios.size() < kFewestForSpread) return 1;
  const double far = quantile(opposite_ratios, 0.94);
  return std::clamp(far * far, 1.0, kMostNoise);
}

}  // namespace

double quantile(std::vector<double> samples, double share) {
  const auto at = samples.begin() +
                  std::min(static_cast<ptrdiff_t>(share * static_cast<double>(samples.size())),
                           std::ssize(samples) - 1);
  std::ranges::nth_element(samples, at);
  return *at;
}

std::vector<TimeShift> shifts_beyond_noise(const std::vector<TimedPair>& pairs,
                                           double least_ratio) {
  std::vector<double> growth;
  std::vector<double> shrinkage;
  for (const TimedPair& pair : pairs) {
    growth.push_back(std::max(quantile(pair.after, 0.5), 1e-9) /
                     std::max(quantile(pair.before, 0.5), 1e-9));
    shrinkage.push_back(1 / growth.back());
  }
  const double slower = std::max(least_ratio, noise_ratio(shrinkage));
  const double faster = std::max(least_ratio, noise_ratio(growth));
  std::vector<TimeShift> shifts;
  for (const TimedPair& pair : pairs) {
    if (grew(pair.before, pair.after, slower) || grew(pair.after, pair.before, faster)) {
      shifts.push_back({pair.id, quantile(pair.before, 0.5), quantile(pair.after, 0.5)});
    }
  }
  return shifts;
}

}  // namespace opcliff
