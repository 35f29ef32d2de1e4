#pragma once

#include <cstdint>
#include <string>

namespace opcliff {

/// What one of a program's outputs is.
struct Place {
  enum class Role : uint8_t {
    result,
    gradient,
    written,  ///< An input or a weight, after the call.
  };
  Role role = Role::result;
  /// From 0.
  int call = 0;
  /// For a gradient or a write: the input; or a module's step and its own name, as in "net.bias".
  std::string of;
  /// For a result: its position among those of its call.
  int index = 0;

  bool operator==(const Place&) const = default;
};

}  // namespace opcliff
