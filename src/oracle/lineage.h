#pragma once

#include "backend/rules.h"
#include "graph/ancestry.h"
#include "oracle/evaluation.h"

namespace opcliff {

/// What went into one output.
struct Lineage {
  /// The steps that it depends on, in order.
  std::vector<const Step*> steps;
  /// Nothing on the way rounds.
  bool exact = true;
  /// A rounded value feeds a later operator, which may then land on either side of a jump.
  bool chained = false;
  /// A float64 run computes the same function.
  bool has_precise_form = true;
  /// See `centres`.
  bool centred = false;
  /// Something on the way draws random numbers.
  bool random = false;
  /// An index is chosen among rounded values, so that nearby indices are not nearly right.
  bool indexed = false;
  /// A decomposition on the way gives vectors whose signs are free.
  bool has_bases = false;
  /// The program itself asks for a value to be rounded to a narrower dtype.
  bool narrows = false;
  /// All that rounds multiplies or divides, so a small element is as accurate as a large one.
  bool relative = true;
  /// The last rounding is an exponential's, which is exactly 0 at minus infinity.
  bool ends_in_exponential = false;
  /// How many calls round a value to a whole number of steps; and of those, a computed one.
  int64_t quantised = 0, requantised = 0;
  /// How many calls round; the terms of all their sums together; and those of the longest.
  int64_t roundings = 0, terms = 1, longest = 1;
  /// The coarsest dtype in which anything on the way is rounded.
  Dtype precision = Dtype::float64;

  /// Whether it is more like a model than like one kernel: so much rounding can hide a wrong layer.
  bool deep() const { return roundings > 8; }
};

/// Finds the lineages of a run's outputs. Those of a model mostly have the same steps.
class LineageFinder {
 public:
  LineageFinder(const Case& c, const Evaluation& eager, const Rules& rules);

  const Lineage& of(const Ref& output);

 private:
  const Case& case_;
  const Evaluation& eager_;
  const Rules& rules_;
  Ancestry ancestry_;
  /// The steps that write through a keyword, last first; and those that take a mean away.
  std::vector<const Step*> with_outs_, centring_;
  std::unordered_map<Ancestry::Values, Lineage> known_;
};

Lineage lineage_of(const Case& c, const Evaluation& eager, const Ref& output, const Rules& rules);

/// A perturbation of size 0 that knows each step's operators and precision.
Perturbation perturbation_for(const Evaluation& eager, const Rules& rules);

/// The coarsest dtype in which the call rounds. It widens its operands to its result's first.
Dtype precision_of(const Call& call, const Rules& rules);

/// The last result that a step wrote into `tensor` through `out=` or the like; else `tensor`. They
/// are one tensor, and only under the result's name is it known to be, say, the indices of a sort.
Ref last_result_in(const Ref& tensor, const Case& c, const Evaluation& eager);

}  // namespace opcliff
