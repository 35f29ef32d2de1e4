#pragma once

#include "oracle/nondeterminism.h"

namespace opcliff {

/// For each element of a disputed gradient: whether it is at a tie or a kink, and valid there.
std::vector<bool> valid_at_kinks(const Dispute& dispute);

/// With the two parts of each complex element side by side.
std::vector<double> reals_in(const Tensor& tensor);

/// How far rounding may move an element of a gradient, as a share of a typical one.
double share_of_rounding(const Dispute& dispute);

/// The values that the case gave what the gradient is of. Nothing for a module's parameter.
std::optional<Tensor> given_values(const Dispute& dispute, const Place& gradient);

}  // namespace opcliff
