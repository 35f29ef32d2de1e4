#pragma once

#include "graph/case.h"

// A fault may need two or three changes, of which the optimiser minds none. One case that has
// several such changes tries every pair of them.
namespace opcliff {

/// Whether the near miss has the root's steps, so that its change can be carried to another.
bool keeps_the_steps(const Case& root, const Case& near_miss);

/// `c` with all in which `near_miss` differs from `root`, wherever `c` still has that step or
/// input. Eager PyTorch may reject it.
Case with_change_of(const Case& root, const Case& near_miss, Case c);

}  // namespace opcliff
