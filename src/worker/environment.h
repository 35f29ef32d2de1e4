#pragma once

#include "backend/backend.h"
#include "backend/settings.h"
#include "worker/sources.h"

namespace opcliff {

/// What a result came from, to be stored and shown: `host`, `packages`, `options`, `device`, and
/// the environment `variables` that steer frameworks. Where the user's own code takes part, also a
/// digest of its `source`, and the `own_variables` that this names in quotes. No value that may
/// be a secret is in it.
Json describe_environment(const Backend& backend, const Facts& device);

/// The text, with the value of each environment variable that may be a secret hidden.
std::string without_secrets(std::string text);

/// What must be unchanged for a result to be taken from the cache or resumed: the environment,
/// opcliff's own code, and the values that `environment` leaves out. It is for hashing only, and
/// must not be stored.
std::string resuming_text(const Backend& backend, Json environment);
/// The settings that can change a verdict.
std::string judging_text(const Settings& settings);

}  // namespace opcliff
