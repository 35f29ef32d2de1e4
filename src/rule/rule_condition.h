#pragma once

#include "finding/pattern.h"
#include "suite/tree.h"

// A condition as a person writes it in a lint rule. Each function throws Error at the slip's place.
namespace opcliff {

/// Refuses a key that would have no effect, and a condition that nothing or everything meets.
Condition read_condition(suite::Node node);

/// Refuses a condition whose `of` is nothing that a match of the pattern binds.
void check_subject(suite::Node node, const Condition& condition, const Pattern& pattern);

}  // namespace opcliff
