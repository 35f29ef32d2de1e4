#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace opcliff {

/// In the order in which they need attention.
enum class Verdict : uint8_t {
  crash,
  wrong,
  hang,
  out_of_memory,
  error,
  invalid,
  imprecise,
  inconclusive,
  fallback,
  unsupported,
  skipped,
  converted,
  pass,
};

enum class Stage : uint8_t { exporting, convert, load, run, compare };

std::string_view name(Verdict verdict);
std::string_view name(Stage stage);
std::optional<Verdict> parse_verdict(std::string_view text);
std::optional<Stage> parse_stage(std::string_view text);
std::vector<std::string> verdict_names();

/// Whether the backend misbehaved, as opposed to agreeing, declining or not being asked.
bool is_fault(Verdict verdict);
/// Whether the process that ran the case is gone.
bool is_death(Verdict verdict);
/// Whether the backend's outputs were compared with the reference's.
bool was_compared(Verdict verdict);
/// Whether they were compared in full, and agreed.
bool is_right(Verdict verdict);
/// Whether it depends on the case alone, rather than on the machine's state at the time.
bool is_cacheable(Verdict verdict);
/// Whether another limit on time or memory could give another verdict.
bool may_be_due_to_limits(Verdict verdict);
/// Those that give exit status 1 when there is no `--fail-on`.
std::set<Verdict> default_failing_verdicts();

}  // namespace opcliff
