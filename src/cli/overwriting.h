#pragma once

#include <vector>

#include "backend/backend.h"
#include "session/options.h"

namespace opcliff {

/// Throws Error if an output, given by its flag, is a folder, another output, or an input. The
/// inputs are `inputs`, and every file that another flag of the command line names.
void refuse_overwriting(const std::vector<fs::path>& inputs, const Facts& outputs);

/// The files that those options write, by their flags, added to `more`.
Facts outputs_of(const OutputOptions& options, Facts more = {});

}  // namespace opcliff
