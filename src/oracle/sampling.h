#pragma once

#include "oracle/nondeterminism.h"

namespace opcliff {

/// How a random output compares with many draws of the reference.
struct Likeness {
  /// If not empty: how it is unlike them.
  std::string fault;
  /// If not empty: why it could not be told from a grossly wrong one.
  std::string doubt;
  /// The draws differ so much that two equal results are no accident.
  bool varies = false;
};

Likeness check_random(const Dispute& dispute);

}  // namespace opcliff
