#pragma once

#include "worker/model_file.h"
#include "worker/requests.h"

namespace opcliff {

/// Error by depth, and the first step that overflows, if any does.
std::string drift_text(const Model& model, const std::vector<Drift>& drifts, Dtype precision);

}  // namespace opcliff
