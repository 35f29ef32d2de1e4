#include "oracle/verdict.h"

#include <algorithm>
#include <array>

namespace opcliff {
namespace {

constexpr std::array<std::string_view, 13> kVerdicts = {
    "crash",        "wrong",    "hang",        "out_of_memory", "error",     "invalid", "imprecise",
    "inconclusive", "fallback", "unsupported", "skipped",       "converted", "pass"};
constexpr std::array<std::string_view, 5> kStages = {"export", "convert", "load", "run", "compare"};

template <class Enum, class Names>
std::optional<Enum> parse(const Names& names, std::string_view text) {
  const auto found = std::ranges::find(names, text);
  if (found == names.end()) return std::nullopt;
  return static_cast<Enum>(found - names.begin());
}

}  // namespace

std::string_view name(Verdict verdict) { return kVerdicts.at(static_cast<size_t>(verdict)); }
std::string_view name(Stage stage) { return kStages.at(static_cast<size_t>(stage)); }
std::optional<Verdict> parse_verdict(std::string_view text) {
  return parse<Verdict>(kVerdicts, text);
}
std::optional<Stage> parse_stage(std::string_view text) { return parse<Stage>(kStages, text); }
std::vector<std::string> verdict_names() { return {kVerdicts.begin(), kVerdicts.end()}; }

bool is_fault(Verdict verdict) {
  return verdict <= Verdict::error || verdict == Verdict::imprecise;
}

bool is_death(Verdict verdict) {
  return verdict == Verdict::crash || verdict == Verdict::hang || verdict == Verdict::out_of_memory;
}

bool was_compared(Verdict verdict) {
  return verdict == Verdict::pass || verdict == Verdict::imprecise || verdict == Verdict::wrong ||
         verdict == Verdict::fallback;
}

}  // namespace opcliff
