#pragma once

#include <set>

#include "store/snapshot.h"

namespace opcliff {

struct Change {
  /// Regressions come first.
  enum class Kind : uint8_t {
    new_fault,
    lost_support,
    vanished,
    slower,
    changed,
    fixed,
    gained_support,
    faster
  };
  Kind kind;
  /// A case's id, or a finding's title.
  std::string subject;
  /// Verdicts, or times. `before` is empty for what the old run did not have.
  std::string before, after;
  std::string detail;
};

/// "new fault", "lost support" and so on.
std::string_view name(Change::Kind kind);

struct EnvironmentDifference {
  /// Such as "packages.onnxruntime".
  std::string key;
  /// Empty where that side has no such key.
  std::string before, after;
};

/// What changed on one backend, which may go by another name in each run. The name is empty for a
/// run that lacks the backend.
struct BackendComparison {
  std::string old_name, new_name;
  std::vector<EnvironmentDifference> environment;
  std::vector<Change> changes;
  int64_t common = 0, only_old = 0, only_new = 0;
};

struct Comparison {
  std::vector<BackendComparison> backends;
  std::vector<std::string> notes;
  /// Why the new run cannot show that all is well, such as that it compared nothing.
  std::vector<std::string> gaps;
  bool allows_gaps = false;

  int64_t count(Change::Kind kind) const;
  bool has_regression() const;
};

struct ComparisonRules {
  /// The verdicts that are faults.
  std::set<Verdict> failing;
  /// The least ratio of times that counts as a change.
  double slowdown = 1.5;
  /// Neither a case that has vanished nor a gap is a regression.
  bool allow_gaps = false;
};

/// Throws Error if the runs have no backend in common.
Comparison compare_snapshots(const Snapshot& before, const Snapshot& after,
                             const ComparisonRules& rules);

}  // namespace opcliff
