#pragma once

#include <string>

#include "support/json.h"

// What an exception in a worker means. Each `error` is as python/opcliff/worker/errors.py sends it.
namespace opcliff {

/// The kind that the worker gave it, such as "unsupported"; or "memory" if the text says that an
/// allocation failed. Frameworks report that with ordinary exceptions, which an adapter may
/// mistake for a refusal.
std::string error_kind(const Json& error);

/// Whether a conversion that failed after taking opcliff's shortcuts through private APIs is to be
/// repeated without them. `question` has the `error`, and whether it was `raised_in_shortcut`.
bool should_retry_without_shortcuts(const Json& question);

}  // namespace opcliff
