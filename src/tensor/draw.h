#pragma once

#include <cstddef>
#include <cstdint>

namespace opcliff {

/// Numbers are drawn in blocks of this many. A block is a function of a key and its own number.
inline constexpr size_t kDrawBlock = 1024;

/// Each fills `out` with kDrawBlock numbers, with the widest SIMD that the processor has.
void draw_bits(uint64_t key, uint64_t block, uint32_t* out);
/// low + span * u, for u in [0, 1), and never above `top`.
void draw_uniform(uint64_t key, uint64_t block, float low, float span, float top, float* out);
void draw_normal(uint64_t key, uint64_t block, float mean, float deviation, float* out);

}  // namespace opcliff
