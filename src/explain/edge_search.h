#pragma once

#include "explain/lab.h"

namespace opcliff {

/// Cases that differ in one number.
struct Line {
  /// Nothing where PyTorch rejects that value.
  std::function<std::optional<Case>(int64_t)> at;
  /// Elements for each unit of the number, since boundaries favour powers of two in either.
  int64_t elements = 1;
  /// Whether a pass must hold up on other values too.
  bool careful = false;
};

struct Boundary {
  /// The last value that fails.
  int64_t fails = 0;
  /// The nearest feasible value beyond it, if that was measured to pass.
  std::optional<int64_t> passes;
  /// The error fades rather than stops, so there is no threshold to find.
  bool smooth = false;
};

/// Searches from a value that fails towards `limit`, which may be above or below it.
Boundary find_boundary(Lab& lab, const Line& line, int64_t failing, int64_t limit);

}  // namespace opcliff
