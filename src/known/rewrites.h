#pragma once

#include <span>

#include "oracle/evaluation.h"

namespace opcliff {

/// Another way to compute the same thing, which a backend may get right.
struct Rewrite {
  /// What to tell the user to do.
  const char* advice;
  /// Nothing if the rewrite does not apply to the case.
  std::optional<Case> (*apply)(const Case& c, const Evaluation& shapes);
  /// False if the caller must undo a change of the outputs' shape or dtype.
  bool keeps_outputs = true;
};

/// The least intrusive first.
std::span<const Rewrite> rewrites();

}  // namespace opcliff
