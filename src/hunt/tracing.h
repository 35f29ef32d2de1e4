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

/// Whether the fault's steps can be cut out of the failure, and would then show it if it is there.
bool can_be_tried_in_part(const Fault& fault, const Failure& failure);

/// Whether they fail by themselves, on the values that they get in the failure. They are taken to,
/// unless each place that has them is seen to pass.
bool fails_in_part(Prober& prober, const Fault& fault, const Failure& failure);

/// Whether a large case that ran out of time has stopped answering, and is not just slow: at a half
/// or a quarter of its size, it takes far less than that share of the time.
bool stops_answering(Runner& runner, const Backend& backend, const Case& c);

}  // namespace opcliff
