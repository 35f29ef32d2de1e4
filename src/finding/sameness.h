#pragma once

#include "finding/fault.h"

// The one answer to "is this the same fault?", for hunts, gates, `compare` and `merge`. Joining two
// faults loses one, while parting one only repeats it, so it takes evidence to join them.
namespace opcliff {

enum class Sameness : uint8_t {
  different,
  /// Most likely one cause. That is enough to report the two as one finding.
  akin,
  /// Nothing suggests a second fault. It takes this for an accepted fault to excuse the other.
  same,
};

/// Whether a fault that gave `own` could give `other`, whatever the cases.
bool fails_alike(const Result& own, const Result& other);

/// `same` if it fails alike, and its graph holds the fault's operators, in the same modes, on
/// tensors that meet the fault's conditions.
///
/// `akin` if it is the fault seen through another operator: one that is the same under another
/// name; a related one that does the same damage, or mishandles the same special input; or any, if
/// one narrowing accounts for both or both are one unsteady death.
Sameness sameness(const Fault& known, const Failure& failure);

/// `akin` if the same operators fail in the same way, under conditions that overlap. `same` if each
/// one's reduced case also meets the other's conditions, for which both must have their cases.
/// It runs nothing, and does not look at backends.
Sameness sameness(const Fault& known, const Fault& other);

/// If the failure has the fault's operators at a size or dtype where that fault was measured to be
/// absent, gives the fault's own cases, which reducing the failure must keep out of.
std::optional<Pattern> region_to_avoid(const Fault& fault, const Failure& failure);

}  // namespace opcliff
