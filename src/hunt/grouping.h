#pragma once

#include "explain/finding.h"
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
/// operators, on tensors that meet the fault's conditions.
bool is_instance(const KnownFault& fault, const Case& c, const Evaluation& shapes,
                 const Result& result);

/// Whether a failure is, by all signs, this fault seen through another operator: one that is the
/// same under another name, one that mishandles the same special input in the same way, or any that
/// gives the same wrong dtype, or narrows the same 64-bit one.
bool is_akin(const KnownFault& fault, const Case& c, const Evaluation& shapes,
             const Result& result);

}  // namespace opcliff
