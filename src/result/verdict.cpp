#include "result/verdict.h"

#include <algorithm>
#include <array>

namespace opcliff {
namespace {

enum Meaning : uint8_t {
  kFault = 1,
  kDeath = 2,
  kCompared = 4,
  kCached = 8,
  kLimited = 16,
  kFails = 32,
  kRight = 64,
};

struct VerdictInfo {
  std::string_view name;
  unsigned meanings;
};

/// All that a verdict means to the rest of the engine, in the order of the enum.
constexpr std::array<VerdictInfo, 13> kVerdicts = {{
    {"crash", kFails | kFault | kDeath},
    {"wrong", kFails | kFault | kCompared | kCached},
    {"hang", kFails | kFault | kDeath | kLimited},
    {"out_of_memory", kFails | kFault | kDeath | kLimited},
    {"error", kFails | kFault},
    {"invalid", kFails | kLimited},
    {"imprecise", kFault | kCompared | kCached},
    {"inconclusive", kCached | kLimited},
    {"fallback", kRight | kCompared | kCached},
    {"unsupported", kCached},
    {"skipped", kLimited},
    {"converted", kCached},
    {"pass", kRight | kCompared | kCached},
}};
constexpr std::array<std::string_view, 5> kStages = {"export", "convert", "load", "run", "compare"};

bool means(Verdict verdict, Meaning meaning) {
  return (kVerdicts.at(static_cast<size_t>(verdict)).meanings & meaning) != 0;
}

}  // namespace

std::string_view name(Verdict verdict) { return kVerdicts.at(static_cast<size_t>(verdict)).name; }
std::string_view name(Stage stage) { return kStages.at(static_cast<size_t>(stage)); }

std::optional<Verdict> parse_verdict(std::string_view text) {
  const auto place = std::ranges::find(kVerdicts, text, &VerdictInfo::name) - kVerdicts.begin();
  return place < std::ssize(kVerdicts) ? std::optional(static_cast<Verdict>(place)) : std::nullopt;
}

std::optional<Stage> parse_stage(std::string_view text) {
  const auto place = std::ranges::find(kStages, text) - kStages.begin();
  return place < std::ssize(kStages) ? std::optional(static_cast<Stage>(place)) : std::nullopt;
}

std::vector<std::string> verdict_names() {
  std::vector<std::string> names;
  for (const VerdictInfo& each : kVerdicts) names.emplace_back(each.name);
  return names;
}

bool is_fault(Verdict verdict) { return means(verdict, kFault); }
bool is_death(Verdict verdict) { return means(verdict, kDeath); }
bool was_compared(Verdict verdict) { return means(verdict, kCompared); }
bool is_right(Verdict verdict) { return means(verdict, kRight); }
bool is_cacheable(Verdict verdict) { return means(verdict, kCached); }
bool may_be_due_to_limits(Verdict verdict) { return means(verdict, kLimited); }

std::set<Verdict> default_failing_verdicts() {
  std::set<Verdict> verdicts;
  for (size_t i = 0; i < kVerdicts.size(); ++i) {
    if (means(static_cast<Verdict>(i), kFails)) verdicts.insert(static_cast<Verdict>(i));
  }
  return verdicts;
}

}  // namespace opcliff
