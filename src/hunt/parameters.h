#pragma once

#include "reduce/prober.h"
#include "support/random.h"

namespace opcliff {

/// Eager PyTorch may take such a step with sizes or numbers that do not fit, and then reads out of
/// bounds or draws at random. So its accepting a changed one does not show that to be valid.
bool trusts_its_caller(const Step& step);

/// The case with each other value of each number that its step `out` takes, one at a time, as far
/// as eager PyTorch accepts them. If there are very many, `random` picks some. Each id ends with
/// its change, such as "+alpha=0.25".
std::vector<Case> with_other_parameters(Prober& prober, const Case& c, Random& random);

}  // namespace opcliff
