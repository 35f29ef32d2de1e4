#pragma once

#include "graph/case.h"

// A model that writes to a weight, such as a cache, has state, and only a later call shows whether
// a backend kept it.
namespace opcliff {

/// Two calls of `model` through one conversion: on its own inputs, and then on `later`, which has
/// one recipe for each input that is not a weight, in order.
///
/// The case holds the steps twice, over the same weights, so the reference and the oracle take it
/// as any other. Its outputs are the second call's. It cannot be packed or reduced, since a
/// backend converts the first half of its steps, and is called with each half of its arguments.
Case called_twice(const Case& model, std::span<const TensorSpec> later);

/// What the second call's inputs and steps have before their names.
std::string second_call_prefix(const Case& model);

/// The recipes of the inputs that are not weights.
std::vector<TensorSpec> arguments_of(const Case& model);

}  // namespace opcliff
