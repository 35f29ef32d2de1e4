#pragma once

#include <map>

#include "hunt/schedule.h"
#include "result/mark.h"
#include "support/random.h"

namespace opcliff {

/// The cases that have made the backend do what no shorter one has, such as start on a pattern or
/// fuse it. Near misses of those are far likelier to meet a rewrite than those of any chain. What
/// a case has made it do is a set of marks: see Result::reached.
class Frontier {
 public:
  struct Seen {
    /// Of any case that has reached the mark.
    size_t fewest_steps = SIZE_MAX;
    /// How many cases have been kept for it.
    int64_t cases = 0;
  };
  using Known = std::map<uint32_t, Seen>;
  /// A case that was right.
  struct Candidate {
    CaseDraw draw;
    std::shared_ptr<const Case> c;
    std::vector<Mark> reached;
  };

  explicit Frontier(uint64_t seed) : random_(~seed) {}

  /// It does not change.
  std::shared_ptr<const Known> known() const { return known_; }
  /// Of two that reach a mark, the earlier gets it, unless the later is shorter.
  void admit(const std::vector<Candidate>& candidates);
  /// A near miss from this draw has failed. More of them would mostly show the same fault.
  void note_fault(const CaseDraw& draw);
  /// At most `most`, shared among the cases that have had the fewest.
  std::vector<CaseDraw> draw(size_t most);

 private:
  struct Parent {
    CaseDraw draw;
    size_t marks = 0;
    int tries = 0, faults = 0;

    /// It gets the next draw if this is the least.
    double use() const;
  };

  Random random_;
  std::shared_ptr<const Known> known_ = std::make_shared<const Known>();
  std::vector<Parent> parents_;
  /// For each mark, which of the parents has it.
  std::map<uint32_t, size_t> holders_;
};

/// The marks that no case of at most so many steps has reached; those that rewrite; and the
/// rarest few of those that no single step has reached.
std::vector<Mark> worth_keeping(std::vector<Mark> marks, size_t steps,
                                const Frontier::Known& known);

}  // namespace opcliff
