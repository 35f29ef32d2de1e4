#pragma once

#include "oracle/evaluation.h"
#include "oracle/rules.h"

namespace opcliff {

/// Values on which a program's rounding hides less than it may on its own.
enum class OtherValues : uint8_t {
  exact,     ///< Small integers, for a program that only moves, adds and multiplies.
  sparse,    ///< Mostly zeros, so that a 16-bit accumulator has nothing to lose.
  normal,    ///< Centred and of ordinary size. Weights are kept.
  positive,  ///< In the domain of roots, logarithms and probabilities. Weights are kept.
  frozen,    ///< Inputs in place of its random draws, whose noise hides what later steps do.
  float32,   ///< Its own 16-bit values, in a float32 copy of the program.
};

/// The case on those values; nothing if they do not suit it. `eager` needs only its steps.
std::optional<Case> with_values(OtherValues values, const Case& c, const Evaluation& eager,
                                const Rules& rules, uint64_t seed);

/// Adds those of `more` that `list` lacks, in their order.
void add_worth_trying(std::vector<OtherValues>& list, const std::vector<OtherValues>& more);

/// Such as "with inputs between 0 and 1".
std::string_view describe(OtherValues values);

}  // namespace opcliff
