#pragma once

#include <mutex>
#include <set>

#include "run/attempt.h"

namespace opcliff {

/// Whether a case can share a graph without that hiding or distorting anything.
bool is_packable(const Prepared& prepared);

bool may_share_a_pack(const Case& a, const Case& b);

/// What a run has learnt about packing for one backend. Safe from any thread.
class PackingRecord {
 public:
  /// How many cases the next pack should hold, at most `limit`. Packs grow while they succeed,
  /// and shrink to the usual distance between cases that break one.
  size_t next_size(size_t limit) const;

  /// What a pack of `size` may spend. Overrunning only splits the pack, so this can be tight, and
  /// a hang then costs little more than the one time limit that its own case is owed.
  Budget budget(const Budget& one_case, size_t size) const;

  void note_success(std::span<const Prepared* const> cases, const Execution& execution);
  /// A pack failed, and no case of it fails alone.
  void note_needless_failure();
  void note_alone(const Prepared& prepared, const Outcome& outcome);

  /// An error has listed the cases that it is about, so a failing pack costs only one more try.
  void note_listing();

  /// Whether a case with the same operators and dtypes has broken alone. Or one of the operators
  /// has never run, and the backend has declined it by name or has died on a case with it.
  bool is_suspect(const Prepared& prepared) const;

 private:
  void note_taken(const Prepared& prepared);
  bool has_shunned_call(const Prepared& prepared) const;

  mutable std::mutex mutex_;
  size_t largest_ = 0;
  size_t cases_ = 0;
  size_t breaks_ = 0;
  size_t smallest_ = 1;
  struct Timing {
    size_t size;
    double build_seconds, run_seconds;
  };
  std::vector<Timing> timings_;
  std::set<std::string> suspects_;
  /// Operators, and operators with their dtypes.
  std::set<std::string> shunned_, taken_;
};

/// Gives every case of one pack a verdict, splitting the pack as far as its failures require.
class PackSettler {
 public:
  using Cases = std::vector<const Prepared*>;

  PackSettler(const Executor& executor, PackingRecord& record, const Listener& listener)
      : executor_(executor), record_(record), listener_(listener) {}

  void settle(Cases cases);

 private:
  /// The verdicts with which cases have failed: alone, or in a part of the pack.
  using Failures = std::set<Verdict>;

  Failures settle_part(Cases cases, bool suspect);
  Failures settle_alone(const Prepared& prepared, bool suspect);
  Failures report(const Prepared& prepared, Result result);
  Failures split(const Cases& cases, const Outcome& failure,
                 const std::vector<size_t>& affected_outputs);
  Failures confirm(const Cases& cases, std::vector<Attempt> attempts);
  Execution execute(const Cases& cases, bool fresh) const;
  std::optional<std::vector<Attempt>> assess(const Cases& cases, const Execution& execution) const;
  bool fails_together(const Cases& cases, Verdict verdict) const;
  Cases fewest_that_fail(Cases cases, Verdict verdict) const;
  void keep_failing_pack(Cases cases, const Outcome& failure);

  const Executor& executor_;
  PackingRecord& record_;
  const Listener& listener_;
  /// Results that are no failure wait here, until it is known whether their cases fail together.
  std::map<size_t, Result> held_;
  /// The cases whose own failure accounts for a wrong result in any pack.
  std::set<size_t> wrong_alone_;
};

}  // namespace opcliff
