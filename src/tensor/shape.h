#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace opcliff {

using Shape = std::vector<int64_t>;

/// The number of elements, or INT64_MAX if that overflows.
int64_t numel(const Shape& shape);

/// The coordinates of a row-major position.
Shape unravel(int64_t position, const Shape& shape);

/// "[2,3]".
std::string shape_text(const Shape& shape);

}  // namespace opcliff
