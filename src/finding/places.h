#pragma once

#include "finding/pattern.h"

// Where a graph that has failed holds the operators of a fault.
namespace opcliff {

/// Sizes that fail on two sides of a gap may be two faults, so this keeps only the side that the
/// reduced case is on.
Pattern on_own_side(Pattern pattern);

/// The places where the graph meets the pattern, on that side and in the pattern's named modes.
std::vector<Binding> places_of(const Pattern& pattern, const Case& c, const Evaluation& shapes);

}  // namespace opcliff
