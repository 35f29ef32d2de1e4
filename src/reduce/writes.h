#pragma once

#include "reduce/reducer.h"

// Reducing a case that writes in place. What it leaves in an input is compared, though no output
// may depend on that.
namespace opcliff {

/// A case that is made from the reducer's best, without the steps and inputs that neither an output
/// nor an input which the best writes to depends on.
Case pruned_but_for_writes(const Reducer& reducer, Case c);

/// A pass: makes a write from a tensor one of a number, so that the tensor's steps can go.
void write_numbers(Reducer& reducer);

}  // namespace opcliff
