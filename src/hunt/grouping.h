#pragma once

// Decides whether a failure is a fault that has been found already. To join two that differ loses a
// fault, and to part two that are one only repeats it, so it takes evidence to join them.

#include "explain/finding.h"
#include "hunt/lead.h"
#include "known/pattern.h"

namespace opcliff {

/// As much of a finding as it takes to know its fault again.
struct KnownFault : Pattern {
  Result result;
  /// Whether its conditions have been looked for.
  bool bounded = true;
};

KnownFault known_fault(const Finding& finding);
/// From a saved finding's case and its finding.json. Throws Error or Json::exception.
KnownFault known_fault(Case reduced, const Json& facts);

/// Whether a failure is this fault again: it fails alike, and its graph holds the fault's
/// operators, in the same modes, on tensors that meet the fault's conditions.
bool is_instance(const KnownFault& fault, const Lead& lead);

/// Whether a failure is this fault, whose reduced case is `own`, seen through another operator: one
/// that is the same under another name; a related one that does the same damage, or mishandles the
/// same special input; or any, if one narrowing accounts for both or both are one unsteady death.
bool is_akin(const KnownFault& fault, const Lead& own, const Lead& lead);

/// If the lead has the fault's operators at a size or dtype where that fault was measured to be
/// absent, gives the fault's own cases, which reducing the lead must keep out of.
std::optional<Pattern> region_to_avoid(const KnownFault& fault, const Lead& lead);

/// What is left of an instance of the fault without the fault's steps, whose results are recorded
/// from eager mode. If that fails too, it shows another fault. Nothing if no step is left.
std::optional<Case> rest_of(Lab& lab, const KnownFault& fault, const Lead& lead);

/// Whether each fault's reduced case meets the other's conditions. It runs nothing, and so looks
/// only at conditions on inputs.
bool meet_each_other(const KnownFault& a, const KnownFault& b);

}  // namespace opcliff
