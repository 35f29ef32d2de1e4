#pragma once

#include <mutex>
#include <set>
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

/// The errors that a backend has raised without shortcuts too. One case's error is met again in
/// each pack that holds it, and need not be put to the test each time. Safe from any thread.
class OwnErrors {
 public:
  bool has(const std::string& backend, std::string_view text) const;
  /// `text` is what a conversion raised with shortcuts, and `without` what it then raised.
  void note(const std::string& backend, std::string_view text, std::string_view without);

 private:
  mutable std::mutex mutex_;
  /// A backend's name, and the root cause of an error.
  std::set<std::pair<std::string, std::string>> known_;
};

}  // namespace opcliff
