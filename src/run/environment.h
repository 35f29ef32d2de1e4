#pragma once

#include "run/backend.h"
#include "run/settings.h"

namespace opcliff {

std::string_view version();

/// The text of the file in `file:PATH::NAME`. Empty for any other name.
std::string source_named_by(const std::string& name);

/// Everything outside a case that its result may depend on: `host`, `packages`, `options`,
/// `device`, and the environment `variables` that steer frameworks. For a `file:` backend, also a
/// digest of its `source`, and the `own_variables` that this names in quotes.
Json describe_environment(const Backend& backend, const Facts& device);

/// What must be unchanged for a result to be resumed. A backend's own variables are left out, as
/// they include the likes of a log's path, which a restarted job does not keep.
std::string resuming_text(Json environment);
/// The settings that change a verdict. Empty for the defaults.
std::string judging_text(const Settings& settings);

}  // namespace opcliff
