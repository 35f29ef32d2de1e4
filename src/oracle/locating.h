#pragma once

#include "result/mismatch.h"

namespace opcliff {

/// Fills in `shape`, `bad`, `first`, `last`, `pattern` and `map` from one flag for each element.
void locate(Mismatch& mismatch, const std::vector<bool>& bad, const Shape& shape);

}  // namespace opcliff
