#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tensor/tensor.h"

namespace opcliff {

/// What a fault needs of one tensor's values. A graph does not show that, and a run of it does.
struct ValueNeed {
  /// A step or an operand of a pattern.
  std::string of;
  /// It holds a value of any of these classes. See graph/values.h. "one_sign" is about them all.
  std::vector<std::string> classes;
  /// It holds a value of at least this size; or two that are at least this far apart.
  std::optional<double> magnitude, spread;

  bool is_met_by(const Tensor& values) const;
  /// Such as "nan or infinite values".
  std::string text() const;
};

}  // namespace opcliff
