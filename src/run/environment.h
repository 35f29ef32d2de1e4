#pragma once

#include "run/backend.h"

namespace opcliff {

std::string_view version();

/// Everything outside a case that its result may depend on: `host`, `packages`, `options`,
/// `device`, and the environment `variables` that steer frameworks.
Json describe_environment(const Backend& backend, const Facts& device);

}  // namespace opcliff
