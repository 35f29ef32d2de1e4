#include "oracle/limits.h"

#include <algorithm>
#include <cmath>

namespace opcliff {

Limits limits_for(Dtype precision, const Lineage& lineage) {
  const double half_the_bits = std::exp2((significand_bits(precision) - 1) / 2.0);
  const double worst =
      std::min(8 + std::sqrt(static_cast<double>(lineage.terms)), half_the_bits / 4);
  if (!is_16_bit(precision)) {
    const double rms = worst / kOneRounding;
    return {.worst = {worst, half_the_bits},
            .rms = {rms, std::max(half_the_bits, 4 * rms)},
            .bias = {worst, half_the_bits},
            .ceiling = 0x1p-8};
  }
  // One long sum may be kept in 16 bits. In a model, as much allowance would hide a wrong layer.
  const double sums =
      lineage.deep() ? 1
                     : std::clamp(std::sqrt(static_cast<double>(lineage.longest)) / 10, 1.0, 4.0);
  return {.worst = {std::max(worst, std::min(worst * sums, half_the_bits / 2)), half_the_bits},
          .rms = {5 * sums, std::max(16.0, 10 * sums)},
          .bias = {sums, 5},
          .ceiling = precision == Dtype::bfloat16 ? 0x1p-3 : 0x1p-5,
          .sums = sums};
}

}  // namespace opcliff
