#pragma once

#include "oracle/lineage.h"

namespace opcliff {

/// What an operator's freedom of choice says about an output that differs from the reference's.
struct Leeway {
  /// Elements that were checked, and hold one of the other right results. May be empty.
  std::vector<bool> valid;
  /// If not empty: why the output has several right values, which cannot be checked.
  std::string unknowable;
  /// If not empty: why `valid` also holds elements that could not be checked.
  std::string unchecked;
};

/// One output that differs, and all that is known about it.
struct Dispute {
  const Case& c;
  const Evaluation& eager;
  size_t output;
  const Lineage& lineage;
  /// With the expected dtype and shape.
  const Tensor& got;
};

/// Looks for ties, repeated indices and the like in the data that the case really had.
Leeway find_leeway(const Dispute& dispute, Reference& reference);

}  // namespace opcliff
