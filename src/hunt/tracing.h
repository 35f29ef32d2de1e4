#pragma once

#include "finding/fault.h"
#include "reduce/prober.h"

// What a hunt must run to tell which fault a failure shows.
namespace opcliff {

/// Fills in the failure's `graph`, `shapes` and `narrowing`.
Failure traced(Runner& runner, const Backend& backend, Failure failure);

/// What is left of a case of the fault without the fault's steps, whose results are recorded from
/// eager mode. If that fails too, it shows another fault. Nothing if no step is left.
std::optional<Case> rest_of(Prober& prober, const Fault& fault, const Failure& failure);

}  // namespace opcliff
