#pragma once

#include "oracle/noise_meter.h"

namespace opcliff {

/// What an operator's freedom of choice says about an output that differs from the reference's.
/// Each list has a flag for every element, or is empty.
struct Nondeterminism {
  /// Elements that were checked, and hold one of the other right results.
  std::vector<bool> right;
  /// Elements that have several right values, which cannot be checked.
  std::vector<bool> open;
  /// Why those are open.
  std::string why;

  void merge(const Nondeterminism& other);
};

/// One output that differs, and all that is known about it.
struct Dispute {
  const Case& c;
  const Evaluation& eager;
  size_t output;
  const Lineage& lineage;
  /// With the expected shape.
  const Tensor& got;
  /// All that the backend gave.
  const std::vector<Tensor>& all_got;
  Reference& reference;
  const NoiseMeter& meter;

  const Tensor& expected() const { return eager.outputs[output]; }
};

/// Looks for ties, repeated indices and the like in the data that the case really had.
Nondeterminism find_nondeterminism(const Dispute& dispute);

}  // namespace opcliff
