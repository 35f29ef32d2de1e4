#pragma once

#include <cstdio>
#include <map>
#include <set>

#include "gate/evidence.h"
#include "result/result.h"

namespace opcliff {

/// Counts a run's results, and keeps those that most need attention.
class Summary {
 public:
  struct Line {
    Verdict verdict;
    int64_t position;
    std::string backend, case_id, headline;
    auto operator<=>(const Line&) const = default;
  };

  explicit Summary(const std::vector<std::string>& backends = {});

  /// A `known` failure is counted, and gets no line.
  void add(const Result& result, int64_t position, bool known = false);

  /// What is wrong, worst first; then the counts.
  std::string text(double seconds, std::FILE* stream) const;

  /// The counts alone; and with the time, as a line.
  std::string counts_text() const;
  std::string totals_text(double seconds) const;

  std::vector<std::string> backends_with_nothing_compared() const;
  /// Worst first.
  const std::multiset<Line>& lines() const { return lines_; }

 private:
  using Counts = std::map<Verdict, int64_t>;
  std::string table(std::FILE* stream) const;

  std::vector<std::pair<std::string, Counts>> backends_;
  Counts totals_;
  std::multiset<Line> lines_;
  int64_t cached_ = 0, known_ = 0;
  std::map<std::string, BackendEvidence> evidence_;
};

}  // namespace opcliff
