#pragma once

#include "hunt/deduplicator.h"

// A kernel is cheap to run and slow to load, so its search reuses workers, and a failure is
// confirmed only when it may be of a new fault.
namespace opcliff {

/// The failure as a fresh process shows it. If the case is right there, it gets earlier calls, as
/// the kernel may have kept something from them. Nothing if it was only slow; or if it is right,
/// and `knows_of_state` says that the kernel has such a finding already.
std::optional<Failure> in_a_fresh_process(Runner& runner, const Backend& backend, Failure failure,
                                          bool knows_of_state);

/// Whether a fault is known to need several calls.
bool has_fault_of_state(const std::list<Bucket>& buckets);

/// The cases of the kernel's other faults, which the study of this failure must keep out of.
Prober::Exclusion other_faults_of_kernel(const std::list<Bucket>& buckets, const Failure& failure);

/// The case with only the layout of upstream gradients that its result is about.
Case with_failing_upstream(Case c, const Result& result);

}  // namespace opcliff
