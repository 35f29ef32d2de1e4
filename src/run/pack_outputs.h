#pragma once

#include "run/prepared.h"

// A pack gives the results of all its cases, and then the gradients of them all.

namespace opcliff {

BackwardJob backward_of_pack(std::span<const Prepared* const> cases);

/// Each case's part of the execution. Nothing if its outputs cannot be handed back to the cases.
std::optional<std::vector<Execution>> shares_of(std::span<const Prepared* const> cases,
                                                const Execution& execution);

}  // namespace opcliff
