#pragma once

// Finds the simplest rule for which sizes of one axis fail, where that is not a single range. It
// runs nothing: it reads samples, and says which sizes would put a rule to the test.

#include <map>
#include <set>

#include "finding/condition.h"

namespace opcliff {

enum class Sample : uint8_t {
  fails,
  passes,
  /// It passes at a size where the fault's error has faded to about that of rounding. So it can
  /// support a pattern, but can neither refute one nor set a bound.
  passes_faintly,
};
/// By size.
using Samples = std::map<int64_t, Sample>;

/// The sizes that pass, and lie between two that fail.
std::vector<int64_t> inner_passes(const Samples& samples);

/// The simplest rule that explains every sample from the least failing size to the greatest: being
/// a power of two or not, then remainders by the least modulus, then at most two gaps. Its `of` and
/// `axes` are left empty. Nothing if no rule fits, or none is needed.
std::optional<Condition> fit_pattern(const Samples& samples);

/// Sizes to run before the pattern is believed. Some may have been run, or lie past the failures.
std::set<int64_t> tests_of_pattern(const Condition& pattern, const Samples& samples);

}  // namespace opcliff
