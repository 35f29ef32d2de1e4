#include "oracle/noise.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "oracle/locating.h"
#include "oracle/scan.h"

namespace opcliff {
namespace {

/// An element's neighbours are the others in its block.
constexpr size_t kBlock = 512;
/// So many blocks, evenly spaced, stand for the whole output in its RMS error and its bias.
constexpr size_t kSampledBlocks = 64;
constexpr double kInfinity = std::numeric_limits<double>::infinity();
/// With the user's own tolerance, only an error of half of a value's size is gross.
constexpr double kUsersCeiling = 0.5;
using Values = std::array<double, kBlock>;

/// What some run made of an element.
enum Seen : uint8_t {
  kAsGot = 1,     ///< The backend's value, within the run's own perturbation.
  kNan = 2,       ///< NaN in one run and not in another: it sits at the edge of a domain.
  kInfinite = 4,  ///< Likewise infinite.
  kOverflow = 8,  ///< Not finite in a narrow run.
  kAsGotNarrow = 16,
};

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

/// The median of the sizes that are finite and not 0, so that one huge value hides nothing.
double typical_size(const Values& values, size_t size) {
  Values sizes;
  size_t count = 0;
  for (size_t i = 0; i < size; ++i) {
    if (std::isfinite(values[i]) && values[i] != 0) sizes[count++] = std::fabs(values[i]);
  }
  if (count == 0) return 0;
  const auto middle = sizes.begin() + static_cast<ptrdiff_t>((count - 1) / 2);
  std::nth_element(sizes.begin(), middle, sizes.begin() + static_cast<ptrdiff_t>(count));
  return *middle;
}

/// Many processors flush results below the smallest normal float32 to zero.
double smallest_step(Dtype dtype) {
  if (dtype == Dtype::float16) return 0x1p-24;
  return dtype == Dtype::float64 ? std::numeric_limits<double>::min()
                                 : std::numeric_limits<float>::min();
}

uint8_t escape_of(double value) {
  if (std::isnan(value)) return kNan;
  return std::isinf(value) ? kInfinite : 0;
}

/// A run's sizes with eager PyTorch's signs or phases. A vector that it has turned is no noise.
Tensor turned_like(const Tensor& run, const Tensor& eager) {
  const Tensor turned(run.dtype(), run.shape());
  for (int64_t i = 0; i < run.numel(); ++i) {
    const std::complex<double> value = to_complex(run.at(i));
    const std::complex<double> phase = to_complex(eager.at(i)) / std::abs(to_complex(eager.at(i)));
    const std::complex<double> like = std::isnan(std::abs(phase)) ? value : std::abs(value) * phase;
    turned.set(i, is_complex(run.dtype()) ? Scalar(like) : Scalar(like.real()));
  }
  return turned;
}

bool same(double a, double b) { return is_close(a, b, {}); }

}  // namespace

/// Up to kBlock real parts of the output.
struct Noise::Block {
  size_t first = 0, size = 0;
  Values got, expected, eager, precise;
  Values unit;   ///< The noise unit; 0 where the result must be exact.
  Values error;  ///< In noise units.
  /// Whether the narrow runs explain the error; and whether it is gross, if within the noise.
  std::array<bool, kBlock> explained, gross;
};

/// A grade as it is being added up.
struct Noise::Tally {
  Grade grade;
  std::vector<bool> bad;
  ErrorSample sample;
};

Noise::Noise(Tensor got, Tensor expected, const Tensor& eager, const Lineage& lineage,
             const Rules& rules)
    : got_(std::move(got)),
      expected_(std::move(expected)),
      eager_(fits(eager) ? eager : expected_),
      against_eager_(eager.data() == expected_.data()),
      lineage_(lineage),
      tolerance_(rules.tolerance),
      working_(is_inexact(expected_.dtype()) ? rules.working(expected_.dtype()) : Dtype::float64),
      coarsest_(coarser(working_, lineage.precision)),
      limits_(limits_for(coarsest_, lineage)) {}

bool Noise::fits(const Tensor& other) const {
  return other.shape() == expected_.shape() &&
         is_complex(other.dtype()) == is_complex(expected_.dtype());
}

bool Noise::is_sampled(size_t first) const {
  const size_t blocks = (static_cast<size_t>(expected_.parts().numel()) + kBlock - 1) / kBlock;
  return first / kBlock % ((blocks + kSampledBlocks - 1) / kSampledBlocks) == 0;
}

Tensor Noise::comparable(const Tensor& run) const {
  return lineage_.has_bases && is_inexact(run.dtype()) ? turned_like(run, eager_) : run;
}

void Noise::add_precise(const Tensor& precise) {
  if (fits(precise)) precise_ = comparable(precise);
}

void Noise::note_move(size_t at, double value, double base, const Perturbation& perturbation) {
  const bool narrow = perturbation.reach == Perturbation::Reach::narrow;
  if (!least_.empty() && !narrow) {
    least_[at] = std::min({least_[at], value, base});
    most_[at] = std::max({most_[at], value, base});
  } else if (std::isfinite(value) && std::isfinite(base)) {
    double& moved = narrow ? moved_narrow_[at] : moved_[at];
    moved = std::max(moved, std::fabs(value - base) / (least_.empty() ? perturbation.ulps : 1));
  } else if (narrow && !same(value, base)) {
    seen_[at] |= kOverflow;
  } else if (perturbation.ulps > 1 && !same(value, base)) {
    seen_[at] |= escape_of(value) | escape_of(base);
  }
}

void Noise::add_perturbed(const Tensor& run, const Perturbation& perturbation) {
  if (!precise_ || !fits(run)) return;
  const Tensor perturbed = comparable(run);
  const auto total = static_cast<size_t>(expected_.parts().numel());
  const bool floats = is_inexact(expected_.dtype());
  const bool narrow = perturbation.reach == Perturbation::Reach::narrow;
  seen_.resize(total);
  if (floats || narrow) (narrow ? moved_narrow_ : moved_).resize(total);
  if (!floats) {
    least_.resize(total, kInfinity);
    most_.resize(total, -kInfinity);
  }
  Moves moves;
  for_blocks(expected_, [&](size_t first, size_t size) {
    const Values base = read(*precise_, first, size);
    const Values value = read(perturbed, first, size);
    const Values got = read(got_, first, size);
    const bool sampled = floats && is_sampled(first);
    for (size_t i = 0; i < size; ++i) {
      note_move(first + i, value[i], base[i], perturbation);
      const double slack = floats ? 4 * perturbation.ulps * epsilon(coarsest_) : 0;
      if (is_close(got[i], value[i], {slack, 0}))
        seen_[first + i] |= narrow ? kAsGotNarrow : kAsGot;
      const double move = (value[i] - base[i]) / perturbation.ulps;
      if (sampled) moves.push_back(std::isfinite(move) ? move : 0);
    }
  });
  // The large perturbations look for jumps, and say little of the usual error.
  if (floats && perturbation.ulps == 1) (narrow ? narrow_ : perturbed_).push_back(std::move(moves));
}

void Noise::excuse(const std::vector<bool>& elements) {
  excused_.resize(std::max(excused_.size(), elements.size()));
  for (size_t i = 0; i < elements.size(); ++i) excused_[i] = excused_[i] || elements[i];
}

void Noise::find_units(Block& block) const {
  const double ulp = epsilon(working_);
  Values own;
  for (size_t i = 0; i < block.size; ++i) {
    const bool both =
        std::isfinite(block.eager[i]) && std::isfinite(round_to(working_, block.precise[i]));
    const double centre = std::isfinite(block.eager[i]) ? block.eager[i] : block.precise[i];
    own[i] = std::isfinite(centre) ? ulp * std::fabs(centre) : 0;
    if (both) own[i] = std::max(own[i], std::fabs(block.eager[i] - block.precise[i]));
    if (both && !moved_.empty()) own[i] = std::max(own[i], moved_[block.first + i]);
  }
  // The neighbours' unit is capped, so that many huge ones do not hide a small element either.
  // A sum is what can look quiet by chance, when its perturbations happen to cancel. In 16 bits, as
  // much allowance for that would be the whole value.
  const double floor = typical_size(own, block.size);
  const double reach = lineage_.terms > 1 && !is_16_bit(coarsest_) ? 16 : 4;
  const bool complex = is_complex(expected_.dtype());
  const double flushed = coarsest_ == Dtype::float16 ? std::min(ulp, 0x1p-14 / kReach) : 0;
  for (size_t i = 0; i < block.size; ++i) {
    const double unit = complex ? std::max(own[i], own[i ^ 1U]) : own[i];
    // Library functions are good to an ULP of 1 near their roots. Other results may only be
    // flushed.
    const bool masked =
        lineage_.ends_in_exponential && block.eager[i] == 0 && block.precise[i] == 0;
    const double absolute = lineage_.relative || masked ? flushed : ulp;
    block.unit[i] = std::max(
        {unit, std::min(floor, std::max(absolute, reach * unit)), smallest_step(working_)});
  }
}

/// Where one side is not finite, the error is 0 if rounding explains that, and else infinite.
void Noise::measure_nonfinite(Block& block, size_t i) const {
  const double value = block.got[i];
  const double first = block.expected[i];
  const double second = against_eager_ ? block.precise[i] : first;
  const uint8_t seen = seen_.empty() ? 0 : seen_[block.first + i];
  const double reach = second + std::copysign(limits_.worst.pass * block.unit[i], second);
  // Which part of an overflowed complex number is NaN, and which infinite, is not specified.
  const bool both_overflow = is_complex(expected_.dtype()) &&
                             !std::isfinite(value + block.got[i ^ 1U]) &&
                             !std::isfinite(first + block.expected[i ^ 1U]);
  // Nor is whether a sum whose terms overflow ends as NaN or as an infinity: that is up to order.
  const bool terms_overflow =
      lineage_.terms > 1 && !std::isfinite(value) && !std::isfinite(first) && std::isfinite(second);
  // A running mean makes NaN of an infinite element, where a plain sum keeps it.
  const bool by_method = lineage_.centred && std::isinf(value) && std::isnan(first);
  if (both_overflow || terms_overflow || by_method || value == round_to(working_, reach)) return;
  // A computed value sits at the edge of a function's domain, so either side may be right.
  const bool at_edge = (seen & (std::isfinite(value) ? kNan | kInfinite : escape_of(value))) != 0;
  block.error[i] = at_edge ? 0 : kInfinity;
  block.gross[i] = true;
  block.explained[i] = (seen & kOverflow) != 0;
}

void Noise::measure_floats(Block& block) const {
  block.eager = read(eager_, block.first, block.size);
  block.precise = precise_ ? read(*precise_, block.first, block.size) : block.eager;
  block.unit.fill(0);
  if (!lineage_.exact && !tolerance_) find_units(block);
  Values narrow{};
  if (!moved_narrow_.empty()) std::copy_n(&moved_narrow_[block.first], block.size, narrow.begin());
  const double narrow_floor = typical_size(narrow, block.size);
  const double typical = typical_size(block.expected, block.size);
  for (size_t i = 0; i < block.size; ++i) {
    const double value = block.got[i];
    const double first = block.expected[i];
    const double second = against_eager_ ? block.precise[i] : first;
    if (same(value, first) || (!tolerance_ && same(value, round_to(working_, first)))) continue;
    const double gap = std::fmin(std::fabs(value - first), std::fabs(value - second));
    // The float64 run leaves out the program's own casts, so being like it is no sign of being
    // right.
    const double apparent = lineage_.narrows ? std::fabs(value - first) : gap;
    const double ceiling = tolerance_ ? kUsersCeiling : limits_.ceiling;
    const bool as_precise = !tolerance_ && same(value, round_to(working_, second));
    block.gross[i] = (lineage_.narrows || !as_precise) && std::isfinite(apparent) &&
                     apparent > ceiling * std::fmax(std::fabs(first), typical);
    if (as_precise && lineage_.narrows && std::isinf(first)) block.gross[i] = true;
    if (as_precise) continue;
    if (tolerance_) {
      block.unit[i] = (tolerance_->atol + tolerance_->rtol * std::fabs(first)) / limits_.worst.pass;
      block.error[i] = is_close(value, first, *tolerance_) ? 0 : kInfinity;
    } else if (lineage_.exact) {
      block.error[i] = kInfinity;
    } else if (std::isfinite(gap)) {
      block.error[i] = gap / block.unit[i];
      // A norm's bias may cancel all of an element, and none of its error.
      const double cap = lineage_.centred ? narrow_floor : 16 * narrow[i];
      const double moved = std::max(narrow[i], std::min(narrow_floor, cap));
      block.explained[i] = gap < kNarrowWorst * moved;
    } else {
      measure_nonfinite(block, i);
    }
  }
}

void Noise::measure_integers(Block& block) const {
  block.unit.fill(0);
  for (size_t i = 0; i < block.size; ++i) {
    const size_t at = block.first + i;
    const auto equals = [&](const Tensor& other) {
      const auto position = static_cast<int64_t>(at);
      return got_.at(position) == other.at(position);
    };
    if (equals(expected_) || (against_eager_ && precise_ && equals(*precise_))) continue;
    const double value = block.got[i];
    const bool unstable = !least_.empty() && least_[at] < most_[at];
    // A count or a rounded number may lie between two that are right. An index may not.
    const bool within = unstable && (lineage_.indexed ? (seen_[at] & kAsGot) != 0
                                                      : least_[at] <= value && value <= most_[at]);
    block.error[i] = within ? 0 : kInfinity;
    const double gap = std::fabs(value - block.expected[i]);
    block.gross[i] = lineage_.indexed || gap > limits_.ceiling * std::fabs(value);
    block.explained[i] =
        !moved_narrow_.empty() && moved_narrow_[at] > 0 &&
        (lineage_.indexed ? (seen_[at] & kAsGotNarrow) != 0 : gap <= moved_narrow_[at]);
  }
}

bool Noise::is_near(size_t first, size_t size) const {
  if (tolerance_ || got_.dtype() != expected_.dtype()) return false;
  const Dtype dtype = real_dtype(got_.dtype());
  const auto window = [&](const Tensor& whole) {
    return Tensor({dtype, {static_cast<int64_t>(size)}}, whole.memory(),
                  whole.offset() + first * static_cast<size_t>(item_size(dtype)));
  };
  const bool rounds = !lineage_.exact && is_inexact(dtype);
  return all_close(window(got_), window(expected_), {rounds ? 2 * epsilon(working_) : 0, 0});
}

/// Every element of a sampled block has a place in the sample, so that those of `Moves` line up.
void Noise::add_to_sample(const Block& block, ErrorSample& sample) const {
  const size_t width = is_complex(expected_.dtype()) ? 2 : 1;
  sample.perturbed.resize(perturbed_.size());
  sample.narrow.resize(narrow_.size());
  for (size_t i = 0; i < block.size; ++i) {
    const size_t place = sample.value.size();
    const double right = against_eager_ ? block.precise[i] : block.expected[i];
    const bool excused = !excused_.empty() && excused_[(block.first + i) / width];
    const bool counts = !excused && std::isfinite(block.got[i] + block.eager[i] + right +
                                                  round_to(working_, block.precise[i]));
    const auto in_units = [&](double value) { return counts ? value / block.unit[i] : 0; };
    sample.value.push_back(in_units(right));
    sample.error.push_back(in_units(block.got[i] - right));
    sample.eager_error.push_back(in_units(block.eager[i] - block.precise[i]));
    sample.ulp.push_back(in_units(
        std::max(epsilon(working_) * std::fabs(right), smallest_step(working_) / kOneRounding)));
    for (size_t run = 0; run < perturbed_.size(); ++run)
      sample.perturbed[run].push_back(in_units(perturbed_[run][place]));
    for (size_t run = 0; run < narrow_.size(); ++run)
      sample.narrow[run].push_back(in_units(narrow_[run][place]));
  }
}

void Noise::count(const Block& block, double limit, Tally& tally) const {
  const size_t width = is_complex(expected_.dtype()) ? 2 : 1;
  Grade& grade = tally.grade;
  Mismatch& mismatch = grade.mismatch;
  for (size_t i = 0; i < block.size; ++i) {
    const size_t element = (block.first + i) / width;
    if (!excused_.empty() && excused_[element]) continue;
    const double error = block.error[i];
    grade.compared += block.got[i] != 0 || block.expected[i] != 0 ? 1 : 0;
    const double gap = std::fabs(block.got[i] - block.expected[i]);
    if (block.gross[i]) {
      const bool visible = !(gap <= limits_.ceiling);
      const bool at_jump = !seen_.empty() && (seen_[block.first + i] & kAsGot) != 0;
      ++grade.blind;
      grade.visible += visible ? 1 : 0;
      grade.adrift += visible && !at_jump && !tolerance_ ? 1 : 0;
      grade.escaped = grade.escaped || !std::isfinite(gap);
    }
    const double allowed = limit * block.unit[i];
    const double beyond_rtol = allowed - mismatch.tolerance.rtol * std::fabs(block.expected[i]);
    if (beyond_rtol > mismatch.tolerance.atol) mismatch.tolerance.atol = beyond_rtol;
    if (error > limit) tally.bad[element] = true;
    if (error >= limits_.worst.wrong) {
      grade.severe = true;
      grade.unexplained += block.explained[i] ? 0 : 1;
    }
    if (error < grade.units || error == 0) continue;
    if (error == grade.units && !(gap > mismatch.error)) continue;
    grade.units = error;
    mismatch.worst = static_cast<int64_t>(element);
    mismatch.error = gap;
    mismatch.tolerance_at_worst = allowed;
  }
}

/// The elements that are more than `limit` units off are the bad ones.
Noise::Tally Noise::tally(double limit) const {
  const bool floats = is_inexact(expected_.dtype());
  const bool rounds = floats && !lineage_.exact && !tolerance_;
  Tally tally{.bad = std::vector<bool>(static_cast<size_t>(expected_.numel()))};
  if (rounds) tally.grade.mismatch.tolerance.rtol = limit * epsilon(working_);
  Block block;
  for_blocks(expected_, [&](size_t first, size_t size) {
    // Most of a large output is often right.
    if (!is_sampled(first) && is_near(first, size)) {
      tally.grade.compared += static_cast<int64_t>(size);
      return;
    }
    block.first = first;
    block.size = size;
    block.got = read(got_, first, size);
    block.expected = read(expected_, first, size);
    block.error.fill(0);
    block.explained.fill(false);
    block.gross.fill(false);
    floats ? measure_floats(block) : measure_integers(block);
    if (rounds && is_sampled(first)) add_to_sample(block, tally.sample);
    count(block, limit, tally);
  });
  return tally;
}

Grade Noise::grade() const {
  Tally all = tally(limits_.worst.pass);
  const PooledError pooled = pool_errors(all.sample, limits_, epsilon(coarsest_));
  const bool stands_out = all.grade.units > limits_.worst.pass;
  // No element is bad by itself, so the worse half of the errors stand for them all.
  if (!stands_out && (pooled.noisy || pooled.biased)) all = tally(all.grade.units / 2);
  Grade& grade = all.grade;
  grade.pooled = pooled;
  // Whatever is bit for bit as expected has not drifted from it.
  grade.beyond = stands_out || (grade.units > 0 && (pooled.noisy || pooled.biased));
  if (!grade.beyond) return grade;

  grade.severe = grade.severe || pooled.severe;
  grade.wrong = grade.unexplained > 0 || pooled.wrong;
  Mismatch& mismatch = grade.mismatch;
  if (tolerance_) mismatch.tolerance = *tolerance_;
  mismatch.kind =
      std::isfinite(mismatch.error) ? Mismatch::Kind::values : Mismatch::Kind::nonfinite;
  mismatch.units = grade.units;
  mismatch.got = shortest(got_.at(mismatch.worst), got_.dtype());
  mismatch.expected = shortest(expected_.at(mismatch.worst), expected_.dtype());
  locate(mismatch, all.bad, expected_.shape());
  return grade;
}

}  // namespace opcliff
