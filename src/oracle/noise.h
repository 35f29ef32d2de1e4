#pragma once

#include "oracle/lineage.h"
#include "oracle/mismatch.h"
#include "oracle/verdict.h"

namespace opcliff {

/// Errors in noise units at which verdicts change.
struct Limits {
  double pass = 0;   ///< Up to here is rounding.
  double wrong = 0;  ///< From here on, half of the significant bits are gone.
};
Limits limits_for(Dtype precision, int64_t terms);

struct Grade {
  Verdict verdict = Verdict::pass;
  /// The worst element's error in noise units.
  double units = 0;
  /// Filled in unless the verdict is `pass`.
  Mismatch mismatch;
};

/// What is known of how far rounding can move each element of one output. Each run of the
/// reference can only widen it, so a pass is final whenever it comes.
class Noise {
 public:
  /// `expected` is what the output is compared with. `eager` is the same tensor, unless another
  /// backend is the baseline; then neither eager's values nor float64's are accepted in its place.
  Noise(Tensor expected, const Tensor& eager, const Lineage& lineage, const Rules& rules);

  void add_precise(const Tensor& precise);
  void add_nudged(const Tensor& nudged, const Nudge& nudge);
  /// Elements that may hold anything.
  void excuse(const std::vector<bool>& elements);

  Grade grade(const Tensor& got) const;
  const Limits& limits() const { return limits_; }

 private:
  struct Block;
  bool fits(const Tensor& other) const;
  void measure_floats(const Tensor& got, Block& block) const;
  void measure_integers(const Tensor& got, Block& block) const;
  bool is_near(const Tensor& got, size_t first, size_t size) const;
  void find_units(Block& block) const;

  Tensor expected_, eager_;
  bool against_eager_;
  bool exact_;
  bool accumulates_, centred_;
  std::optional<Tolerance> tolerance_;
  Dtype working_;
  Limits limits_;
  std::optional<Tensor> precise_;
  /// For each real part: how far nudges moved it; and the least and most that they made it.
  std::vector<double> moved_, least_, most_;
  /// For each real part: 1 if a nudged computed value made it NaN, 2 if infinite.
  std::vector<uint8_t> escaped_;
  std::vector<bool> excused_;
};

}  // namespace opcliff
