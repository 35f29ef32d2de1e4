#pragma once

#include "finding/finding.h"

namespace opcliff {

/// The projects that own the stages which may be at fault. Empty if one of those is no known
/// project's. `after_export` says that PyTorch's exported graph has been shown to be right.
std::vector<Project> suspected_projects(const Finding& finding, bool after_export);

}  // namespace opcliff
