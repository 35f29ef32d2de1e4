#include "tensor/draw.h"

#include <array>

#include "support/random.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/draw.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// Only correctly rounded operations are used here (no fused multiply-add, no library logarithm or
// sine), so that every target gives the same bits.
HWY_BEFORE_NAMESPACE();
namespace opcliff::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, 16>;
using Words = hn::RebindToUnsigned<Floats>;
using Ints = hn::RebindToSigned<Floats>;
using FloatVec = hn::Vec<Floats>;
using WordVec = hn::Vec<Words>;

HWY_INLINE FloatVec splat(float value) { return hn::Set(Floats(), value); }
HWY_INLINE WordVec word(uint32_t value) { return hn::Set(Words(), value); }

HWY_INLINE WordVec scramble(WordVec x) {
  x = hn::Mul(hn::Xor(x, hn::ShiftRight<16>(x)), word(0x21f0aaadU));
  x = hn::Mul(hn::Xor(x, hn::ShiftRight<15>(x)), word(0x735a2d97U));
  return hn::Xor(x, hn::ShiftRight<15>(x));
}

HWY_INLINE uint64_t block_key(uint64_t key, uint64_t block) {
  return Random(key ^ Random(block).bits()).bits();
}

HWY_INLINE WordVec bits_at(uint64_t key, size_t position) {
  const WordVec counter = hn::Iota(Words(), static_cast<uint32_t>(position));
  const WordVec first = scramble(hn::Add(counter, word(static_cast<uint32_t>(key))));
  return scramble(hn::Xor(first, word(static_cast<uint32_t>(key >> 32U))));
}

HWY_INLINE FloatVec as_number(WordVec x) { return hn::ConvertTo(Floats(), hn::BitCast(Ints(), x)); }

/// The top 24 bits as a number in [0, 1).
HWY_INLINE FloatVec unit(WordVec bits) {
  return hn::Mul(as_number(hn::ShiftRight<8>(bits)), splat(0x1p-24F));
}

/// a + x * (b + x * (c + x * (d + x * e))).
HWY_INLINE FloatVec series(FloatVec x, float a, float b, float c, float d, float e) {
  FloatVec sum = hn::Add(splat(d), hn::Mul(x, splat(e)));
  sum = hn::Add(splat(c), hn::Mul(x, sum));
  sum = hn::Add(splat(b), hn::Mul(x, sum));
  return hn::Add(splat(a), hn::Mul(x, sum));
}

/// For x = m * 2^e with m near 1: e * log(2) + 2 * atanh((m - 1) / (m + 1)).
HWY_INLINE FloatVec logarithm(FloatVec x) {
  constexpr uint32_t kRootHalf = 0x3f3504f3U;
  const WordVec shifted = hn::Add(hn::BitCast(Words(), x), word(0x3f800000U - kRootHalf));
  const FloatVec exponent = hn::Sub(as_number(hn::ShiftRight<23>(shifted)), splat(127));
  const FloatVec m =
      hn::BitCast(Floats(), hn::Add(hn::And(shifted, word(0x7fffffU)), word(kRootHalf)));
  const FloatVec s = hn::Div(hn::Sub(m, splat(1)), hn::Add(m, splat(1)));
  return hn::Add(hn::Mul(exponent, splat(0.69314718F)),
                 hn::Mul(s, series(hn::Mul(s, s), 2, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9)));
}

HWY_INLINE FloatVec flip_sign(FloatVec x, WordVec top_bit) {
  return hn::Xor(x, hn::BitCast(Floats(), hn::And(top_bit, word(0x80000000U))));
}

void bits_block(uint64_t key, uint64_t block, uint32_t* out) {
  key = block_key(key, block);
  for (size_t i = 0; i < kDrawBlock; i += hn::Lanes(Words())) {
    hn::StoreU(bits_at(key, i), Words(), out + i);
  }
}

void uniform_block(uint64_t key, uint64_t block, float low, float span, float top, float* out) {
  key = block_key(key, block);
  for (size_t i = 0; i < kDrawBlock; i += hn::Lanes(Floats())) {
    const FloatVec value = hn::Add(splat(low), hn::Mul(splat(span), unit(bits_at(key, i))));
    hn::StoreU(hn::Min(value, splat(top)), Floats(), out + i);
  }
}

/// Box-Muller, with the angle in the first quadrant and a random sign for each coordinate.
void normal_block(uint64_t key, uint64_t block, float mean, float deviation, float* out) {
  constexpr size_t kHalf = kDrawBlock / 2;
  // In three passes, as one long chain of steps would leave the processor waiting on each.
  HWY_ALIGN std::array<uint32_t, kDrawBlock> drawn;
  bits_block(key, block, drawn.data());
  for (size_t i = 0; i < kHalf; i += hn::Lanes(Floats())) {
    const FloatVec height = hn::Add(unit(hn::Load(Words(), &drawn[i])), splat(0x1p-24F));
    hn::StoreU(hn::Abs(hn::Mul(splat(2), logarithm(height))), Floats(), out + i);
  }
  for (size_t i = 0; i < kHalf; i += hn::Lanes(Floats())) {
    const FloatVec radius = hn::Mul(splat(deviation), hn::Sqrt(hn::LoadU(Floats(), out + i)));
    const WordVec bits = hn::Load(Words(), &drawn[i + kHalf]);
    const FloatVec angle = hn::Mul(hn::Sub(unit(bits), splat(0.5F)), splat(1.57079633F));
    const FloatVec square = hn::Mul(angle, angle);
    const FloatVec sine =
        hn::Mul(angle, series(square, 1, -1.0F / 6, 1.0F / 120, -1.0F / 5040, 1.0F / 362880));
    const FloatVec cosine = series(square, 1, -0.5F, 1.0F / 24, -1.0F / 720, 1.0F / 40320);
    const FloatVec scale = hn::Mul(radius, splat(0.70710678F));
    const FloatVec x = flip_sign(hn::Mul(scale, hn::Sub(cosine, sine)), hn::ShiftLeft<31>(bits));
    const FloatVec y = flip_sign(hn::Mul(scale, hn::Add(cosine, sine)), hn::ShiftLeft<30>(bits));
    hn::StoreU(hn::Add(splat(mean), x), Floats(), out + i);
    hn::StoreU(hn::Add(splat(mean), y), Floats(), out + i + kHalf);
  }
}

}  // namespace opcliff::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opcliff {

HWY_EXPORT(bits_block);
HWY_EXPORT(uniform_block);
HWY_EXPORT(normal_block);

void draw_bits(uint64_t key, uint64_t block, uint32_t* out) {
  HWY_DYNAMIC_DISPATCH(bits_block)(key, block, out);
}

void draw_uniform(uint64_t key, uint64_t block, float low, float span, float top, float* out) {
  HWY_DYNAMIC_DISPATCH(uniform_block)(key, block, low, span, top, out);
}

void draw_normal(uint64_t key, uint64_t block, float mean, float deviation, float* out) {
  HWY_DYNAMIC_DISPATCH(normal_block)(key, block, mean, deviation, out);
}

}  // namespace opcliff
#endif
