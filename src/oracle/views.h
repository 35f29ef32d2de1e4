#pragma once

#include <functional>

#include "oracle/evaluation.h"
#include "result/mismatch.h"

// Where a backend's results lie in memory, against where eager PyTorch's do.

namespace opcliff {

/// The first result that shares memory with an argument, a weight or another result, on one side
/// only. A missing view, or memory that a later call uses again, counts only if `keeps_views` says
/// that the backend makes views at all. One that makes none is a runtime with buffers of its own.
std::optional<Mismatch> find_aliasing(const Case& c, const Evaluation& eager, const Views& got,
                                      const std::function<bool()>& keeps_views);

/// The first result with another stride than eager's, along an axis that has several elements.
std::optional<Mismatch> find_other_strides(const Evaluation& eager, const Views& got);

}  // namespace opcliff
