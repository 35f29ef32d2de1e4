#pragma once

#include "oracle/freedom.h"

namespace opcliff {

/// Checks an output that depends on random numbers against many draws of the reference: it must be
/// finite where they are, and have about their mean, their spread and their share of zeros.
Leeway check_random(const Dispute& dispute, Reference& reference);

}  // namespace opcliff
