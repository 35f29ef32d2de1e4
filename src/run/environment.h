#pragma once

#include "run/backend.h"

namespace opcliff {

std::string_view version();

/// The text of the file in `file:PATH::NAME`. Empty for any other name.
std::string source_named_by(const std::string& name);

/// Everything outside a case that its result may depend on: `host`, `packages`, `options`,
/// `device`, the environment `variables` that steer it, and a digest of a custom backend's
/// `source`.
Json describe_environment(const Backend& backend, const Facts& device);

}  // namespace opcliff
