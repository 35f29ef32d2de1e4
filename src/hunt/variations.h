#pragma once

#include "reduce/sizing.h"

// Other cases from one, each of which eager PyTorch accepts. Its id gets a suffix that says how it
// differs. Each function gives nothing if its draw finds no such case.
namespace opcliff {

/// With one change of hunt/mutation.h, and sometimes a second.
std::optional<Case> near_miss_of(Prober& prober, Case c, uint64_t seed);

/// One group of coupled axes takes other sizes: smaller, just larger, and past a vector's width.
std::optional<Case> made_symbolic(const Sizer& sizer, uint64_t seed);

/// With the last axis of an input at each length that a loop over vectors can leave a different
/// tail of: as one symbolic case if `swept` and the program allows that, and else as a case for
/// each. Later visits take other inputs and lengths.
std::vector<Case> at_every_tail(const Sizer& sizer, size_t visit, bool swept);

/// With each of the sizer's groups at a size near its own.
std::optional<Case> resized(const Sizer& sizer, Random& random);

}  // namespace opcliff
