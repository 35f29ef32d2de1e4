#pragma once

#include "oracle/pooled.h"
#include "result/mismatch.h"

namespace opcliff {

/// How one output compares with its noise.
struct Grade {
  /// The worst element's error in noise units.
  double units = 0;
  PooledError pooled;
  /// Something is further off than rounding explains.
  bool beyond = false;
  /// It is far enough off to be a fault; and would be, if the narrow runs did not explain it.
  bool wrong = false, severe = false;
  /// The elements that were compared; and those that are grossly off, though within their noise.
  int64_t compared = 0, blind = 0;
  /// Of those: the ones whose error would be gross beside 1 too; and of those, the ones that no run
  /// came near. A NaN or an infinity for a number is never at a jump.
  int64_t visible = 0, adrift = 0;
  bool escaped = false;
  /// The elements that are each far enough off to be a fault.
  int64_t unexplained = 0;
  /// Filled in if `beyond`.
  Mismatch mismatch;

  /// Whether a grossly wrong answer would have stood out.
  bool has_power() const {
    const auto all = static_cast<double>(compared);
    return !escaped && static_cast<double>(blind) <= kMostBlind * all &&
           static_cast<double>(adrift) <= kMostAdrift * all;
  }
};

/// What is known of how far rounding can move each element of one output. Each run of the
/// reference can only widen it, so the runs can stop as soon as nothing is beyond it.
class Noise {
 public:
  /// `expected` is what `got` is compared with. `eager` is the same tensor, unless another
  /// backend is the baseline; then neither eager's values nor float64's are accepted in its place.
  Noise(Tensor got, Tensor expected, const Tensor& eager, const Lineage& lineage,
        const Rules& rules);

  void add_precise(const Tensor& precise);
  void add_perturbed(const Tensor& run, const Perturbation& perturbation);
  /// Elements that may hold anything.
  void excuse(const std::vector<bool>& elements);

  Grade grade() const;
  const Limits& limits() const { return limits_; }

 private:
  struct Block;
  struct Tally;
  /// A run's values in the sampled blocks, less the undisturbed run's, for one ULP.
  using Moves = std::vector<double>;

  bool fits(const Tensor& other) const;
  Tensor comparable(const Tensor& run) const;
  bool is_sampled(size_t first) const;
  bool is_near(size_t first, size_t size) const;
  void note_move(size_t at, double value, double base, const Perturbation& perturbation);
  void find_units(Block& block) const;
  void measure_nonfinite(Block& block, size_t i) const;
  void measure_floats(Block& block) const;
  void measure_integers(Block& block) const;
  void add_to_sample(const Block& block, ErrorSample& sample) const;
  void count(const Block& block, double limit, Tally& tally) const;
  Tally tally(double limit) const;

  Tensor got_, expected_, eager_;
  bool against_eager_;
  Lineage lineage_;
  std::optional<Tolerance> tolerance_;
  /// The dtype in which the output is rounded, and the coarsest on the way to it.
  Dtype working_, coarsest_;
  Limits limits_;
  std::optional<Tensor> precise_;
  /// For each real part: how far perturbations moved it, and how far the narrow runs did.
  std::vector<double> moved_, moved_narrow_;
  /// For each integer: the least and the most that perturbations made it.
  std::vector<double> least_, most_;
  /// For each real part: what the runs made of it, as flags.
  std::vector<uint8_t> seen_;
  std::vector<Moves> perturbed_, narrow_;
  std::vector<bool> excused_;
};

}  // namespace opcliff
