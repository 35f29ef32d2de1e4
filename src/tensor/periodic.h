#pragma once

#include "tensor/spec.h"

// Tensors too large to hold: one block of values, mapped over and over. See docs/giant.md.
namespace opcliff {

/// From this many elements on, a tensor is giant.
inline constexpr int64_t kGiantElements = int64_t{1} << 27U;
/// Elements that fill whole pages in any dtype, on any platform.
inline constexpr int64_t kPatchElements = 1 << 14;
/// An odd prime of those, so that an index which wraps at a power of two reads another value.
inline constexpr int64_t kPeriodElements = 251 * kPatchElements;

/// Whether `generate` makes the tensor periodic: it is giant, and its values have no order.
bool is_periodic(const TensorSpec& spec);

/// The recipes of the block, and then of each patch.
std::vector<TensorSpec> periodic_parts(const TensorSpec& spec);

/// Past 2^31 and 2^32, and at its end, the tensor has patches whose values reach further than any
/// before them, so that a maximum differs if they are not read.
Tensor generate_periodic(const TensorSpec& spec, uint64_t key);

}  // namespace opcliff
