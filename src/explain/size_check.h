#pragma once

#include "explain/probes.h"
#include "explain/size_space.h"

namespace opcliff {

/// Holds a finding's size conditions against every run of the space. One that a failing run misses
/// is replaced by a note; and a run that meets them all and passes gets a note too, unless one
/// has `warned` of such runs already.
void check_size_conditions(SizeSpace& space, Finding& finding, bool warned);

/// Whether a bound between these two points is chance: the fault needs a rare value, which one
/// of them happens to hold. Then the point that passes fails on other values.
bool is_chance_bound(SizeSpace& space, const Shape& fails, const Shape& passes);

/// Says so where no simple condition fits a group, and where the error fades as it grows.
void note_irregular_sizes(SizeSpace& space, const Shape& base, const SizeSurvey& survey,
                          Finding& finding);

}  // namespace opcliff
