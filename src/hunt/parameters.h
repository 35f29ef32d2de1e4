#pragma once

#include "reduce/prober.h"
#include "support/random.h"

namespace opcliff {

/// The case with each other value of each number that its step `out` takes, one at a time, as far
/// as eager PyTorch accepts them. If there are very many, `random` picks some. Each id ends with
/// its change, such as "+alpha=0.25".
std::vector<Case> with_other_parameters(Prober& prober, const Case& c, Random& random);

}  // namespace opcliff
