#pragma once

#include <condition_variable>
#include <mutex>

#include "hunt/deduplicator.h"
#include "hunt/rounds.h"
#include "hunt/shipped_faults.h"
#include "hunt/tracing.h"
#include "support/clock.h"

namespace opcliff {

/// What a hunt needs from, and tells, the world around it. Several threads call these at once.
struct HuntHooks {
  /// A case's result in the run being resumed, if it has one.
  std::function<std::optional<Result>(const Case&)> earlier;
  /// Also hears of a pack of cases that pass alone and fail together.
  std::function<void(const Case&, const Result&)> on_result;
  /// Comes again, under the same number, whenever more is known.
  std::function<void(size_t number, const Finding&)> on_finding;
  /// That finding has turned out to be the same fault as another.
  std::function<void(size_t number)> on_merged;
  std::function<void(const std::string&)> say;
  std::function<Peers()> peers;
};

/// Searches one backend. Each job takes, in turn, a batch of cases or a stage of an explanation.
class Hunt {
 public:
  /// `opinfo` may be null.
  Hunt(Runner& runner, const Backend& backend, const Territory& territory, uint64_t seed,
       OpInfo* opinfo, HuntHooks hooks, std::vector<ShippedFault> shipped = {});

  /// A fault that an earlier run has found. If it is not complete, it is studied further. Gives the
  /// number that it has in this hunt.
  size_t resume(Fault fault);
  /// A fault that the user has accepted, which gets no finding.
  void accept(Fault fault);

  /// Goes on until the deadline, or until `most_cases` have been run and their faults explained.
  /// Throws Interrupted.
  void run(Clock::time_point deadline, int64_t most_cases);

  const Deduplicator& deduplicator() const { return deduplicator_; }
  /// The failures that belong to no bucket.
  std::vector<const Failure*> unexplained() const;
  Coverage coverage() const { return rounds_.coverage(); }
  /// Large cases that ran out of time, which is no proof of a hang.
  int64_t too_slow() const { return too_slow_; }

 private:
  using Lock = std::unique_lock<std::mutex>;
  using Round = Rounds::Round;

  /// Traced, and recognised if it is a shipped fault.
  Failure examined(Failure failure);
  Bucket& add_known(Fault fault);
  void work();
  /// Each gives false if it found nothing to do. They let go of the lock while they work.
  bool make_cases(Lock& lock);
  bool search(Lock& lock);
  bool explain(Lock& lock, bool anything);
  bool try_doubt(Lock& lock);
  bool reduce_next(Lock& lock, int most_level);
  bool deepen(Lock& lock, Deduplicator::Wanted wanted);

  void run_batch(const Rounds::Batch& batch);
  void note(const DrawnCase& drawn, Result result, Round& round);
  void note_pack(const Case& pack, Result result);
  /// Does some work on a failure, without the lock. If that is interrupted, the failure is kept.
  template <class Work>
  auto keeping(const Failure& failure, Work work);
  Failure past_accepted(Failure failure);
  /// False if the failure is dropped.
  bool confirm_for_kernel(Failure& failure, Lock& lock);
  bool fails_as_exported(const Failure& failure);
  Result isolate_death(const DrawnCase& drawn, Result result);
  std::shared_ptr<Explainer> explainer_for(const Failure& failure);
  void find_more(Bucket& bucket, Lock& lock);
  void publish(Bucket& bucket, Lock& lock);
  double seconds_left() const { return -seconds_since(deadline_); }
  double seconds_for(const Case& c) const;

  const int jobs_;
  OneJob runner_;
  const Backend& backend_;
  CaseGenerator generator_;
  ShippedFaults shipped_;
  HuntHooks hooks_;
  Clock::time_point deadline_;
  double budget_seconds_ = 0;
  /// Fixed once the hunt runs, so they are read without the lock.
  std::vector<Fault> accepted_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::exception_ptr exception_;
  Deduplicator deduplicator_;
  Rounds rounds_;
  std::vector<Failure> cut_short_;
  int64_t cases_ = 0, too_slow_ = 0;
  int working_ = 0, explaining_ = 0;
  double search_seconds_ = 0, explain_seconds_ = 0;
  /// Parts of the time for explaining.
  double deepen_seconds_ = 0, doubt_seconds_ = 0, shipped_seconds_ = 0;
};

}  // namespace opcliff
