#pragma once

#include "run/runner.h"

namespace opcliff {

/// A few words for a way of holding a dtype that gives exactly this wrong result, whatever the
/// operator: "int64 in 32 bits", for one. Empty if there is none. Two failures with the same words
/// have one cause. It may run eager PyTorch, and never runs the backend.
std::string narrowing_behind(Runner& runner, const Backend& backend, const Case& c,
                             const Result& result);

}  // namespace opcliff
