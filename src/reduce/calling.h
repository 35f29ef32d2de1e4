#pragma once

#include "reduce/reducer.h"

// The passes that make a program more like one forward call on fresh, separate inputs.

namespace opcliff {

/// Drops the calls after the one that is wrong, and then any others.
void drop_calls(Reducer& reducer);

/// Drops the backward pass; or else settles on one layout of upstream gradients, and few gradients.
void drop_gradients(Reducer& reducer);

/// Turns modes off, gives inputs memory of their own, and makes later calls like the first.
void plain_calls(Reducer& reducer);

/// Puts a branch, the steps of a mode, or one turn of a loop in the place of a region.
void inline_regions(Reducer& reducer);

/// Replaces a step inside a region by one of its operands, or drops it.
void shrink_bodies(Reducer& reducer);

// The variants that those try, which conditions are measured with too.

Case with_upstream(Case c, Upstream upstream);
/// Every input in that storage has memory of its own.
Case without_storage(Case c, const std::string& storage);
/// Every call gives that argument what the first does.
Case without_changes(Case c, const std::string& input);
/// Without the call at that place, of which there must be others.
Case without_call(const Case& c, int call);

}  // namespace opcliff
