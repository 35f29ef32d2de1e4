#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "support/json.h"

namespace opcliff {

/// One thing that a backend was seen to do for a case, such as try a pattern or fuse it.
struct Mark {
  uint32_t number = 0;
  /// It changed the graph.
  bool rewrites = false;
  /// The base names of the operators that the backend's code looks for there.
  std::vector<std::string> operators;

  auto operator<=>(const Mark&) const = default;
};

/// Which marks a run looks for. All of them can make a custom backend several times slower.
enum class Watched : uint8_t { no, rewrites, all };

void to_json(Json& json, const Mark& mark);
void from_json(const Json& json, Mark& mark);

}  // namespace opcliff
