#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace opcliff {

inline float bfloat16_to_float(uint16_t bits) {
  return std::bit_cast<float>(uint32_t{bits} << 16U);
}

inline uint16_t float_to_bfloat16(float value) {
  if (std::isnan(value)) return 0x7fc0;
  const auto bits = std::bit_cast<uint32_t>(value);
  return static_cast<uint16_t>((bits + 0x7fffU + ((bits >> 16U) & 1U)) >> 16U);
}

inline float float16_to_float(uint16_t bits) {
  const uint32_t sign = (bits & 0x8000U) << 16U;
  const uint32_t rest = (bits & 0x7fffU) << 13U;
  if ((bits & 0x7c00U) == 0x7c00U) return std::bit_cast<float>(sign | rest | 0x7f800000U);
  if ((bits & 0x7c00U) != 0) return std::bit_cast<float>(sign | (rest + (112U << 23U)));
  const float denormal = static_cast<float>(bits & 0x3ffU) * 0x1p-24F;
  return sign != 0 ? -denormal : denormal;
}

inline uint16_t float_to_float16(float value) {
  const uint32_t sign = (std::bit_cast<uint32_t>(value) >> 16U) & 0x8000U;
  const float size = std::fabs(value);
  uint32_t rest = 0;
  if (std::isnan(value)) {
    rest = 0x7e00;
  } else if (size >= 65520.0F) {
    rest = 0x7c00;
  } else if (size < 0x1p-14F) {
    rest = static_cast<uint32_t>(std::nearbyint(size * 0x1p24F));
  } else {
    const uint32_t bits = std::bit_cast<uint32_t>(size) - (112U << 23U);
    rest = (bits + 0xfffU + ((bits >> 13U) & 1U)) >> 13U;
  }
  return static_cast<uint16_t>(sign | rest);
}

}  // namespace opcliff
