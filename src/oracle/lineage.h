#pragma once

#include "oracle/evaluation.h"
#include "oracle/rules.h"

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
  int64_t terms = 1;
  /// The coarsest dtype in which anything on the way is rounded.
  Dtype precision = Dtype::float64;
};

Lineage lineage_of(const Case& c, const Evaluation& eager, const Ref& output, const Rules& rules);

/// A nudge of size 0 that knows each step's operators and precision.
Nudge nudge_for(const Evaluation& eager, const Rules& rules);

/// The case on small integers, where any difference at all is corruption rather than rounding.
/// Nothing if it does more than move, add and multiply, or if its sums might still round.
std::optional<Case> with_exact_values(const Case& c, const Evaluation& eager, const Rules& rules);

}  // namespace opcliff
