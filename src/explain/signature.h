#pragma once

#include "run/result.h"

namespace opcliff {

/// Whether two failures look like one fault: the same verdict and stage, and the same signal,
/// top frame and last words; or the same exception; or the same kind of mismatch.
bool same_fault(const Result& a, const Result& b);

}  // namespace opcliff
