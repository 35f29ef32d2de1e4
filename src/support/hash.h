#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace opcliff {

uint64_t hash64(std::string_view bytes, uint64_t seed = 0);

/// A 128-bit content hash, as 32 hex digits.
std::string digest(std::string_view bytes);

}  // namespace opcliff
