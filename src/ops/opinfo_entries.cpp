// OpInfo names Python functions and their variants, not operators, so these are globs and not rows.

#include "ops/opinfo_entries.h"

#include <algorithm>

#include "support/text.h"

namespace opcliff {
namespace {

// clang-format off
constexpr std::string_view kLeftOutEntries[] = {
    // The result depends on storage.
    "*as_strided*", "*empty*", "resize*",
    // It depends on chance.
    "*rand*", "*dropout*", "*rrelu*", "*fractional*", "*lowrank*", "normal", "normal.*", "uniform",
    "cauchy", "exponential", "geometric", "log_normal", "bernoulli", "multinomial",
    // It is private, or for one device, dtype, layout or library.
    "_*", "torch.*", "*jiterator*", "chalf", "*sparse*", "*hash_tensor*", "*chunked*",
};
// clang-format on

/// Private, but found in exported graphs.
constexpr std::string_view kKeptEntries[] = {"_softmax*", "_unsafe*", "_upsample*"};

}  // namespace

bool is_opinfo_left_out(std::string_view entry) {
  const auto matches = [&](std::string_view glob) { return glob_match(glob, entry); };
  return std::ranges::any_of(kLeftOutEntries, matches) &&
         std::ranges::none_of(kKeptEntries, matches);
}

}  // namespace opcliff
