#pragma once

#include <vector>

#include "run/backend.h"
#include "support/files.h"

namespace opcliff {

/// Throws Error if an output, given by its flag, is a folder, another output, or an input. The
/// inputs are `inputs`, and every file that another flag of the command line names.
void refuse_overwriting(const std::vector<fs::path>& inputs, const Facts& outputs);

}  // namespace opcliff
