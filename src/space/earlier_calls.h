#pragma once

#include "space/kernel_space.h"

namespace opcliff {

/// A case of one call, after each kind of other call that a kernel might keep something of: the
/// same one, other values, other sizes, and another option of each facet. Their ids say which.
std::vector<Case> after_other_calls(const KernelSpace& space, const Case& c);

}  // namespace opcliff
