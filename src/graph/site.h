#pragma once

#include <string>

namespace opcliff {

/// Where in a user's model a step is. What is not known is empty, or 0.
struct Site {
  std::string op;
  /// Such as "encoder.layers.0.conv", and its class.
  std::string module, kind;
  std::string file;
  int line = 0;
  auto operator<=>(const Site&) const = default;
};

}  // namespace opcliff
