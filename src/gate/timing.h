#pragma once

#include <string>
#include <vector>

namespace opcliff {

inline constexpr size_t kFewestTimings = 3;

/// One case's timings in two runs, in milliseconds. Neither list is empty.
struct TimedPair {
  std::string id;
  std::vector<double> before, after;
};

/// Its medians.
struct TimeShift {
  std::string id;
  double before = 0, after = 0;
};

/// The value that this share of the samples is below. For a half, the upper median.
double quantile(std::vector<double> samples, double share);

/// The cases whose time has changed by `least_ratio` or more, and by more than noise: both that
/// within a case's own timings, and that between the two runs.
std::vector<TimeShift> shifts_beyond_noise(const std::vector<TimedPair>& pairs, double least_ratio);

}  // namespace opcliff
