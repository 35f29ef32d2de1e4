#pragma once

#include "oracle/nondeterminism.h"

// A gradient is judged as any other output is, but for the points at which a function has no one
// derivative.

namespace opcliff {

/// At a tie or a kink, anything between the derivatives on its sides is right. Where eager's
/// gradient is not finite there is no derivative, and near a NaN there is no telling.
Nondeterminism allow_derivatives(const Dispute& dispute);

}  // namespace opcliff
