#pragma once

#include "reduce/prober.h"

// Changes to a case that need its trace or its values, which reduction and the probes both make.
namespace opcliff {

/// The case with the steps named replaced by inputs that hold what they computed in eager mode.
/// Beside other quantised values, a step that dequantises a weight stays: a backend may quantise a
/// float weight itself, and so differ for another reason.
std::optional<Case> with_recorded(Prober& prober, const Case& c,
                                  const std::set<std::string>& steps);

/// The step with the parameter at `position` at its default. Nothing if it is, or has none.
std::optional<Step> with_default(Step step, const StepTrace& trace, size_t position);

}  // namespace opcliff
