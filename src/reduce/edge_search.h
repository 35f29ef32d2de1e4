#pragma once

#include "reduce/prober.h"

namespace opcliff {

/// Cases that differ in one number.
struct Line {
  /// Nothing where PyTorch rejects that value.
  std::function<std::optional<Case>(int64_t)> at;
  /// Elements for each unit of the number, since boundaries favour powers of two in either.
  int64_t elements = 1;
  /// Whether a pass must hold up on other values too.
  bool careful = false;
  /// If set, the values that a pattern allows. The others pass anyway, and bound nothing.
  std::function<bool(int64_t)> admits;
};

/// The longest period of a pattern that is recognised.
inline constexpr int64_t kLongestPeriod = 4096;

/// The first value from `value` on, by `step` (1 or -1), that a pattern admits: one within a
/// period, or else a power of two. Nothing if there is none above 0.
std::optional<int64_t> next_admitted(const std::function<bool(int64_t)>& admits, int64_t value,
                                     int64_t step);

struct Boundary {
  /// The last value that fails.
  int64_t fails = 0;
  /// The nearest feasible value beyond it, if that was measured to pass.
  std::optional<int64_t> passes;
  /// The error fades rather than stops, so there is no threshold to find.
  bool smooth = false;
};

/// Searches from a value that fails towards `limit`, which may be above or below it.
Boundary find_boundary(Prober& prober, const Line& line, int64_t failing, int64_t limit);

}  // namespace opcliff
