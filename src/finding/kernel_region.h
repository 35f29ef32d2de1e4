#pragma once

#include "finding/condition.h"

namespace opcliff {

/// Whether a case of a kernel meets all the conditions of a fault of that kernel. An option that
/// was not seen to pass is taken to fail, unless it is a kind of value.
bool is_in_region(const std::vector<Condition>& conditions, const Case& c);

}  // namespace opcliff
