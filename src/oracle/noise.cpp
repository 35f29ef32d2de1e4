#include "oracle/noise.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "oracle/scan.h"

namespace opcliff {
namespace {

/// An element's neighbours are the others in its block.
constexpr size_t kBlock = 512;
constexpr double kInfinity = std::numeric_limits<double>::infinity();
using Values = std::array<double, kBlock>;

template <class Visit>
void for_blocks(const Tensor& tensor, Visit visit) {
  const auto total = static_cast<size_t>(tensor.parts().numel());
  for (size_t first = 0; first < total; first += kBlock)
    visit(first, std::min(kBlock, total - first));
}

Values read(const Tensor& tensor, size_t first, size_t size) {
  Values values;
  tensor.parts().read(static_cast<int64_t>(first), {values.data(), size});
  return values;
}

/// Many processors flush results below the smallest normal float32 to zero.
double smallest_step(Dtype dtype) {
  if (dtype == Dtype::float16) return 0x1p-24;
  return dtype == Dtype::float64 ? std::numeric_limits<double>::min()
                                 : std::numeric_limits<float>::min();
}

uint8_t escape_bit(double value) {
  if (std::isnan(value)) return 1;
  return std::isinf(value) ? 2 : 0;
}

bool same(double a, double b) { return is_close(a, b, {}); }

}  // namespace

/// Up to kBlock real parts of the output.
struct Noise::Block {
  size_t first = 0, size = 0;
  Values expected, eager, precise;
  Values unit;   ///< The noise unit; 0 where the result must be exact.
  Values error;  ///< In noise units.
};

Limits limits_for(Dtype precision, int64_t terms) {
  const double wrong = std::exp2((significand_bits(precision) - 1) / 2.0);
  return {std::min(8 + std::sqrt(static_cast<double>(terms)), wrong / 4), wrong};
}

Noise::Noise(Tensor expected, const Tensor& eager, const Lineage& lineage, const Rules& rules)
    : expected_(std::move(expected)),
      eager_(eager.shape() == expected_.shape() &&
                     is_complex(eager.dtype()) == is_complex(expected_.dtype())
                 ? eager
                 : expected_),
      against_eager_(eager.data() == expected_.data()),
      exact_(lineage.exact),
      accumulates_(lineage.terms > 1),
      centred_(lineage.centred),
      tolerance_(rules.tolerance),
      working_(is_inexact(expected_.dtype()) ? rules.working(expected_.dtype()) : Dtype::float64),
      limits_(limits_for(coarser(working_, lineage.precision), lineage.terms)) {}

bool Noise::fits(const Tensor& other) const {
  return other.shape() == expected_.shape() &&
         is_complex(other.dtype()) == is_complex(expected_.dtype());
}

void Noise::add_precise(const Tensor& precise) {
  if (fits(precise)) precise_ = precise;
}

void Noise::add_nudged(const Tensor& nudged, const Nudge& nudge) {
  if (!precise_ || !fits(nudged)) return;
  const auto total = static_cast<size_t>(expected_.parts().numel());
  if (!is_inexact(expected_.dtype())) {
    least_.resize(total, kInfinity);
    most_.resize(total, -kInfinity);
  } else {
    moved_.resize(total);
    escaped_.resize(total);
  }
  for_blocks(expected_, [&](size_t first, size_t size) {
    const Values base = read(*precise_, first, size);
    const Values value = read(nudged, first, size);
    for (size_t i = 0; i < size; ++i) {
      const size_t at = first + i;
      if (moved_.empty()) {
        least_[at] = std::min({least_[at], value[i], base[i]});
        most_[at] = std::max({most_[at], value[i], base[i]});
      } else if (std::isfinite(value[i]) && std::isfinite(base[i])) {
        moved_[at] = std::max(moved_[at], std::fabs(value[i] - base[i]) / nudge.ulps);
      } else if (!nudge.operands && !same(value[i], base[i])) {
        // A computed value sits at the edge of a function's domain, so either side is right.
        escaped_[at] |= escape_bit(value[i]) | escape_bit(base[i]);
      }
    }
  });
}

void Noise::excuse(const std::vector<bool>& elements) {
  excused_.resize(elements.size());
  for (size_t i = 0; i < elements.size(); ++i) excused_[i] = excused_[i] || elements[i];
}

void Noise::find_units(Block& block) const {
  const double ulp = epsilon(working_);
  Values typical;
  size_t count = 0;
  for (size_t i = 0; i < block.size; ++i) {
    const bool both =
        std::isfinite(block.eager[i]) && std::isfinite(round_to(working_, block.precise[i]));
    const double centre = std::isfinite(block.eager[i]) ? block.eager[i] : block.precise[i];
    double unit = std::isfinite(centre) ? ulp * std::fabs(centre) : 0;
    if (both) unit = std::max(unit, std::fabs(block.eager[i] - block.precise[i]));
    if (both && !moved_.empty()) unit = std::max(unit, moved_[block.first + i]);
    block.unit[i] = unit;
    if (unit > 0) typical[count++] = unit;
  }
  // The median, so that one huge value hides nothing; and capped, so that many do not either.
  double floor = 0;
  if (count > 0) {
    const auto middle = typical.begin() + static_cast<ptrdiff_t>((count - 1) / 2);
    std::nth_element(typical.begin(), middle, typical.begin() + static_cast<ptrdiff_t>(count));
    floor = *middle;
  }
  // A sum is what can look quiet by chance, when its nudges happen to cancel.
  const double reach = accumulates_ ? 16 : 4;
  const Values own = block.unit;
  const bool complex = is_complex(expected_.dtype());
  for (size_t i = 0; i < block.size; ++i) {
    const double unit = complex ? std::max(own[i], own[i ^ 1U]) : own[i];
    block.unit[i] =
        std::max({unit, std::min(floor, std::max(ulp, reach * unit)), smallest_step(working_)});
  }
}

void Noise::measure_floats(const Tensor& got, Block& block) const {
  const Values values = read(got, block.first, block.size);
  block.eager = read(eager_, block.first, block.size);
  block.precise = precise_ ? read(*precise_, block.first, block.size) : block.eager;
  if (exact_ || tolerance_) {
    block.unit.fill(0);
  } else {
    find_units(block);
  }
  const bool complex = is_complex(expected_.dtype());
  for (size_t i = 0; i < block.size; ++i) {
    const double value = values[i];
    const double first = block.expected[i];
    const double second = against_eager_ ? block.precise[i] : first;
    double& error = block.error[i];
    if (tolerance_) {
      block.unit[i] = (tolerance_->atol + tolerance_->rtol * std::fabs(first)) / limits_.pass;
      error = is_close(value, first, *tolerance_) ? 0 : kInfinity;
      continue;
    }
    if (same(value, first) || same(value, round_to(working_, first)) ||
        same(value, round_to(working_, second))) {
      error = 0;
      continue;
    }
    const double gap = std::fmin(std::fabs(value - first), std::fabs(value - second));
    error = std::isfinite(gap) && !exact_ ? gap / block.unit[i] : kInfinity;
    if (exact_ || std::isfinite(gap)) continue;

    const uint8_t escaped = escaped_.empty() ? 0 : escaped_[block.first + i];
    const double reach = second + std::copysign(limits_.pass * block.unit[i], second);
    // Which part of an overflowed complex number is NaN, and which infinite, is not specified.
    const bool both_overflow = complex && !std::isfinite(value + values[i ^ 1U]) &&
                               !std::isfinite(first + block.expected[i ^ 1U]);
    // Nor is whether a sum whose terms overflow ends as NaN or as an infinity: that is up to order.
    const bool terms_overflow =
        accumulates_ && !std::isfinite(value) && !std::isfinite(first) && std::isfinite(second);
    // A running mean makes NaN of an infinite element, where a plain sum keeps it.
    const bool by_method = centred_ && std::isinf(value) && std::isnan(first);
    if (both_overflow || terms_overflow || by_method || value == round_to(working_, reach) ||
        (std::isfinite(value) ? escaped : escaped & escape_bit(value)) != 0) {
      error = 0;
    }
  }
}

void Noise::measure_integers(const Tensor& got, Block& block) const {
  const Values values = read(got, block.first, block.size);
  block.unit.fill(0);
  for (size_t i = 0; i < block.size; ++i) {
    const size_t at = block.first + i;
    const auto equals = [&](const Tensor& other) {
      const auto position = static_cast<int64_t>(at);
      return got.at(position) == other.at(position);
    };
    const bool unstable = !least_.empty() && least_[at] < most_[at] && least_[at] <= values[i] &&
                          values[i] <= most_[at];
    const bool right =
        equals(expected_) || unstable || (against_eager_ && precise_ && equals(*precise_));
    block.error[i] = right ? 0 : kInfinity;
  }
}

bool Noise::is_near(const Tensor& got, size_t first, size_t size) const {
  if (tolerance_ || got.dtype() != expected_.dtype()) return false;
  const Dtype dtype = real_dtype(got.dtype());
  const auto window = [&](const Tensor& whole) {
    return Tensor({dtype, {static_cast<int64_t>(size)}}, whole.memory(),
                  whole.offset() + first * static_cast<size_t>(item_size(dtype)));
  };
  const bool rounds = !exact_ && is_inexact(dtype);
  return all_close(window(got), window(expected_), {rounds ? 2 * epsilon(working_) : 0, 0});
}

Grade Noise::grade(const Tensor& got) const {
  const size_t width = is_complex(expected_.dtype()) ? 2 : 1;
  std::vector<bool> bad(static_cast<size_t>(expected_.numel()));
  Grade result;
  Mismatch& mismatch = result.mismatch;
  if (!exact_ && is_inexact(expected_.dtype())) {
    mismatch.tolerance.rtol = limits_.pass * epsilon(working_);
  }
  Block block;
  for_blocks(expected_, [&](size_t first, size_t size) {
    // Most of a large output is often right. A sample of that still goes into the tolerance.
    if (first / kBlock % 64 != 0 && is_near(got, first, size)) return;
    block.first = first;
    block.size = size;
    block.expected = read(expected_, first, size);
    is_inexact(expected_.dtype()) ? measure_floats(got, block) : measure_integers(got, block);
    const Values values = read(got, first, size);
    for (size_t i = 0; i < size; ++i) {
      const size_t element = (first + i) / width;
      if (!excused_.empty() && excused_[element]) continue;
      const double allowed = limits_.pass * block.unit[i];
      const double beyond_rtol = allowed - mismatch.tolerance.rtol * std::fabs(block.expected[i]);
      if (beyond_rtol > mismatch.tolerance.atol) mismatch.tolerance.atol = beyond_rtol;
      bad[element] = bad[element] || block.error[i] > limits_.pass;
      const double gap = std::fabs(values[i] - block.expected[i]);
      if (block.error[i] < result.units || block.error[i] == 0) continue;
      if (block.error[i] == result.units && !(gap > mismatch.error)) continue;
      result.units = block.error[i];
      mismatch.worst = static_cast<int64_t>(element);
      mismatch.error = gap;
      mismatch.tolerance_at_worst = allowed;
    }
  });
  if (result.units <= limits_.pass) return result;

  result.verdict = result.units >= limits_.wrong ? Verdict::wrong : Verdict::imprecise;
  if (tolerance_) mismatch.tolerance = *tolerance_;
  mismatch.kind =
      std::isfinite(mismatch.error) ? Mismatch::Kind::values : Mismatch::Kind::nonfinite;
  mismatch.units = result.units;
  mismatch.got = scalar_text(got.at(mismatch.worst), got.dtype());
  mismatch.expected = scalar_text(expected_.at(mismatch.worst), expected_.dtype());
  locate(mismatch, bad, expected_.shape());
  return result;
}

}  // namespace opcliff
