#pragma once

#include "oracle/nondeterminism.h"

// A gradient is judged as any other output is, but for the points at which a function has no one
// derivative.

namespace opcliff {

/// At a tie or a kink, anything between the derivatives on its sides is right. Where eager's
/// gradient is not finite there is no derivative, and near a NaN there is no telling.
Nondeterminism allow_derivatives(const Dispute& dispute);

/// Whether the gradient is all but 0 on both sides, beside the largest of its call. That of a bias
/// before a norm, or of attention's keys, is nothing but rounding, and a mistake would stand out.
bool cancels_out(const Dispute& dispute);

/// Whether a norm or a softmax leaves nothing of the true gradient, and the backend's is only the
/// rounding of an upstream gradient of about 1. That may hold for every gradient of a call.
bool is_normalised_away(const Dispute& dispute);

}  // namespace opcliff
