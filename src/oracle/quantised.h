#pragma once

#include "oracle/examiner.h"

// A quantised value at a step's edge may land on either side, and that spreads: a whole step in one
// layer moves the next layer's values across their edges. So no tolerance for each element can tell
// this from a fault. Instead the reference is run with a little noise before each quantisation, and
// the backend's errors must look like those of such a run: no larger, no more, and no more to one
// side.
namespace opcliff {

/// For an output that differs, and that depends on a quantised value. Elements in `excused` may
/// hold anything.
Evidence examine_quantised(const Dispute& dispute, const Tensor& expected,
                           const std::vector<bool>& excused, NoiseMeter& meter);

}  // namespace opcliff
