#pragma once

#include "hunt/mutation.h"
#include "reduce/sizing.h"

// Other cases from one, each of which eager PyTorch accepts. Its id gets a suffix that says how it
// differs. Each function gives nothing if its draw finds no such case.
namespace opcliff {

/// With one change of hunt/mutation.h, and sometimes a second.
std::optional<Case> near_miss_of(Prober& prober, Case c, uint64_t seed, Leaning leaning = {});

/// With one change alone: over all `turn`s, each that the case allows. Where eager PyTorch rejects
/// it, it is tried with equal axes. Past the last, they start again with other draws.
std::optional<Case> near_miss_in_turn(Prober& prober, const Case& c, size_t turn);

/// The first of the root's near misses, with the change of each of the others that eager PyTorch
/// then accepts. See hunt/crossing.h.
std::optional<Case> crossed(Prober& prober, const Case& root,
                            std::span<const std::shared_ptr<const Case>> near_misses);

/// One group of coupled axes takes other sizes: smaller, just larger, and past a vector's width.
std::optional<Case> made_symbolic(const Sizer& sizer, uint64_t seed);

/// A case for each length of an input's last axis that a loop over vectors can leave a different
/// tail of. Later visits take other inputs and lengths.
std::vector<Case> at_every_tail(const Sizer& sizer, size_t visit);

/// One symbolic case that runs at those lengths, at other small sizes, and past each power of two
/// at which kernels mostly change their way, up to about `most_elements`. Its id counts the small
/// sizes and the others, as in "+sizes=60+3".
std::optional<Case> at_every_size(Prober& prober, const Case& c, size_t visit,
                                  int64_t most_elements, Random& random);

/// With each of the sizer's groups at a size near its own.
std::optional<Case> resized(const Sizer& sizer, Random& random);

}  // namespace opcliff
