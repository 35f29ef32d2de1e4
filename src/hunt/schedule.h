#pragma once

#include <array>
#include <map>

#include "catalog/catalog.h"
#include "oracle/verdict.h"
#include "support/random.h"

namespace opcliff {

/// What one generated case is made from.
struct Draw {
  size_t subject = 0, edge = 0;
  uint64_t seed = 0;
};

struct Coverage {
  int64_t subjects = 0, subjects_tried = 0;
  /// Pairs of a subject and an edge.
  int64_t pairs = 0, pairs_tried = 0;
  /// Subjects on which the backend has compared nothing, in several tries.
  std::vector<std::string> unsupported;
  /// Edges that no case has reached.
  std::vector<std::string> edges_left;
};

/// Decides which cases a hunt runs. The sequence depends on the seed and on the verdicts so far,
/// never on time or on the number of jobs.
///
/// Small, medium and large cases each have a lane, with a fixed share of every round. In a lane,
/// subjects take turns in proportion to a weight, and each takes its most promising untried edge.
class Schedule {
 public:
  /// `patterns` are globs on operators and subjects' names; none means all. Throws Error if one
  /// matches nothing. A shard gets every `shards`-th subject.
  Schedule(const std::vector<std::string>& patterns, uint64_t seed, size_t shard = 0,
           size_t shards = 1);

  std::vector<Draw> next_round();
  /// Call for each draw of a round, in any order, before asking for the next round.
  void record(const Draw& draw, Verdict verdict);

  /// Nothing if the draw gives no case, or a chain without any operator that was asked for.
  std::optional<Case> make(const Draw& draw) const;

  Coverage coverage() const;

 private:
  static constexpr size_t kLanes = 3;
  struct Tally {
    int tries = 0, compared = 0, faults = 0;
    void add(Verdict verdict);
    /// The share of cases that the backend takes, shrunk towards all of them.
    double support() const { return (compared + faults + 1.0) / (tries + 1.0); }
  };
  struct Entry {
    size_t subject;
    /// For each lane: its edges, and when its next turn is.
    std::array<std::vector<size_t>, kLanes> edges;
    std::array<double, kLanes> turn;
    std::map<size_t, int> drawn;
    std::map<size_t, Tally> by_edge;
    Tally tally;
  };

  double weight(const Entry& entry, size_t lane) const;
  size_t choose_edge(const Entry& entry, size_t lane);

  std::vector<std::string> patterns_;
  Random random_;
  std::vector<Entry> entries_;
  std::map<size_t, size_t> entry_of_;
  std::map<std::string, int> family_sizes_;
  std::map<std::string, Tally> families_;
  std::vector<Tally> by_edge_;
  std::map<std::pair<std::string, size_t>, int> family_draws_;
};

}  // namespace opcliff
