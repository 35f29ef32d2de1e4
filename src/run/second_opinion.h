#pragma once

#include "run/attempt.h"

namespace opcliff {

/// Runs the case on the other values that the oracle thinks worth trying. They may show a fault
/// that its own values hide, or give the check the power that it lacked. They never excuse one.
Result reconsider(const Executor& executor, const Prepared& prepared, Attempt first);

}  // namespace opcliff
