#pragma once

#include <functional>

#include "backend/rules.h"
#include "oracle/evaluation.h"
#include "result/result.h"

namespace opcliff {

/// Runs a case in eager mode. Gives nothing if that rejects it.
using Evaluate = std::function<std::optional<Evaluation>(const Case&)>;

/// The case on those values; nothing if they do not suit it. `eager` needs only its steps.
/// A sweep needs `evaluate`.
std::optional<Case> with_values(OtherValues values, const Case& c, const Evaluation& eager,
                                const Rules& rules, uint64_t seed, const Evaluate& evaluate = {});

/// Adds those of `more` that `list` lacks, in their order.
void add_worth_trying(std::vector<OtherValues>& list, const std::vector<OtherValues>& more);

/// Such as "with inputs between 0 and 1".
std::string_view describe(OtherValues values);

}  // namespace opcliff
