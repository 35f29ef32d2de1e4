#include "model/memory_need.h"

#include <fmt/format.h>

#include "support/text.h"

namespace opcliff {
namespace {

/// The frameworks in all of a check's processes; and its copies of the weights at the peak, which
/// docs/performance.md has measured.
constexpr int64_t kFrameworkBytes = int64_t{1} << 30U, kCopiesInACheck = 9;

}  // namespace

std::string memory_objection(int64_t weights, int64_t free, std::optional<int64_t> limit) {
  const int64_t need = kFrameworkBytes + kCopiesInACheck * weights;
  if (need <= limit.value_or(free)) return {};
  return fmt::format(
      "opcliff needs about {} of memory to check this model, whose weights take {}, and {} is {}; "
      "check fewer of its layers, or try all the same with --memory-limit {}G",
      bytes_text(need), bytes_text(weights), bytes_text(limit.value_or(free)),
      limit ? "the limit" : "free", (need >> 30U) + 1);
}

}  // namespace opcliff
