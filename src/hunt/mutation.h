#pragma once

#include "oracle/evaluation.h"
#include "support/random.h"

// An optimiser goes wrong on a graph that is nearly one of its patterns, as it checks less than its
// rewrite relies on. These changes know no pattern: each breaks one thing that any might rely on.
namespace opcliff {

/// Whether changes leave its result defined, which they may not with a write, a float cast to an
/// integer, or scales that must fit what they quantise.
bool can_be_mutated(const Case& c, const Evaluation& shapes);

/// The case with one change, which its id names. Eager PyTorch may reject it. `shapes` must have
/// the steps' parameters.
Case mutated(const Case& c, const Evaluation& shapes, Random& random);

}  // namespace opcliff
