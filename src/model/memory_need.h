#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace opcliff {

/// Why a model with weights of so many bytes cannot be checked here, with the figure; or "".
/// `limit` is the user's own, which holds in place of what is `free`.
std::string memory_objection(int64_t weights, int64_t free, std::optional<int64_t> limit);

}  // namespace opcliff
