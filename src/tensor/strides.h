#pragma once

#include <optional>

#include "tensor/spec.h"

// Inputs that are not row-major: transposed, sliced or expanded. The engine holds every tensor
// row-major, and a worker lays it out before the reference or a backend sees it.
namespace opcliff {

Shape row_major_steps(const Shape& shape);

/// Whether two elements could share a place, other than along an axis whose stride is 0.
bool may_overlap(const Strides& strides);

/// The strides for the spec's present shape; nothing unless its layout is `strided`. If the shape
/// has changed, the order of the axes, the gaps and the expanded axes are kept. A change of rank
/// gives nothing.
std::optional<Strides> strides_of(const TensorSpec& spec);

/// The same for any layout.
Strides placement_of(const TensorSpec& spec);

/// What kind of layout it is, at its present shape: "contiguous"; "offset", if only its start is
/// off; "expanded"; with gaps, "sliced" if some elements are neighbours and else "strided"; and
/// with none, "channels_last", "permuted" if the last axis is still innermost, and else
/// "transposed".
std::string_view layout_name(const TensorSpec& spec);

/// How many elements a storage needs to hold them.
int64_t extent_of(const Strides& strides);

}  // namespace opcliff
