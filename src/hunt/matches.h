#pragma once

#include "hunt/frontier.h"

namespace opcliff {

/// Some cases for each mark of a pattern: one that rewrites the graph, or that no single step
/// reaches. A check that is missing leaves no mark of its own. But a near miss that still matches
/// has a change which the optimiser does not mind, and a fault may need several of those. So such
/// cases are changed again, and crossed with each other.
class Matches {
 public:
  explicit Matches(uint64_t seed) : random_(seed + 1) {}

  void admit(const std::vector<Frontier::Candidate>& candidates);
  /// A near miss from this draw has failed. More of them would mostly show the same fault.
  void note_fault(const CaseDraw& draw);
  /// At most `most`, shared among the patterns.
  std::vector<CaseDraw> draw(size_t most);

 private:
  struct Pool {
    /// By how many changes they have had, so that the pattern as it is written keeps its share.
    std::map<int64_t, std::vector<CaseDraw>> generations;
    size_t fewest_steps = SIZE_MAX;
    /// The first of the shortest cases with the fewest changes. It gets every change in turn.
    CaseDraw root;
    /// The operators of that shortest case, which stand for the mark's pattern.
    std::string pattern;
    /// Every case that reached the mark was rewritten. One place may rewrite for many patterns.
    bool rewrites = true;
    /// The mark is of the change to the graph itself, and not of a test on the way to it.
    bool is_a_rewrite = false;
  };
  struct Use {
    int tries = 0, faults = 0;
  };
  /// The near misses that a root has had in turn.
  struct Brood {
    size_t turns = 0, symbolic = 0;
    /// Those that were still rewritten: all, and those whose change can be carried to another.
    std::vector<std::shared_ptr<const Case>> rewritten, carried;
  };

  void keep(Pool& pool, CaseDraw draw);
  /// False if the draw is left to chance.
  bool draw_from_root(const CaseDraw& root, std::vector<CaseDraw>& draws);

  Random random_;
  std::map<uint32_t, Pool> pools_;
  /// By pattern.
  std::map<std::string, Use> uses_;
  /// By the root's id, as one rewrite leaves several marks.
  std::map<std::string, Brood> broods_;
};

}  // namespace opcliff
