#pragma once

#include "space/kernel_space.h"

// The sizes at which kernels go wrong.
namespace opcliff {

/// For each size that the assumptions admit, a tier from 0, for the likeliest, to 3. `usual` is the
/// example's.
std::map<int64_t, int> edge_sizes(const KernelSpace& space, const Dimension& dimension,
                                  int64_t usual);

/// That size or the next above it that is admitted; failing that, the next below.
std::optional<int64_t> nearest_admitted(const KernelSpace& space, const Dimension& dimension,
                                        int64_t size);

/// Forward calls with so many rows that a tensor passes 2^31 or 2^32 elements.
std::vector<Case> giant_cases(const KernelSpace& space);

}  // namespace opcliff
