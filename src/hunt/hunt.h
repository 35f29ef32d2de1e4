#pragma once

#include "explain/explain.h"
#include "hunt/grouping.h"
#include "hunt/schedule.h"
#include "process/child.h"

namespace opcliff {

/// A generated case that was `wrong`, `crash` or `hang`.
struct Lead {
  std::shared_ptr<const Case> c;
  Result result;
  Draw draw;
  /// The case as operators, and its trace, once they have been needed.
  std::optional<Case> graph;
  Evaluation shapes;
};

/// One fault, and how many cases have shown it.
struct Catch {
  KnownFault fault;
  int64_t cases = 1;
};

/// What a hunt needs from, and tells, the world around it.
struct HuntHooks {
  /// A case's result in the run being resumed, if it has one.
  std::function<std::optional<Result>(const Case&)> earlier;
  std::function<void(const Case&, const Result&)> on_result;
  /// It will be the last of `Hunt::catches`.
  std::function<void(Finding)> on_finding;
  std::function<void(const std::string&)> say;
  std::function<Peers()> peers;
};

/// Searches one backend, and shares its time between searching and explaining.
class Hunt {
 public:
  Hunt(Runner& runner, const Backend& backend, Schedule schedule, HuntHooks hooks)
      : runner_(runner),
        backend_(backend),
        schedule_(std::move(schedule)),
        hooks_(std::move(hooks)) {}

  /// A fault that an earlier run has explained.
  void add_known(Catch known) { catches_.push_back(std::move(known)); }

  /// Goes on until the deadline, or until `most_cases` have been run and their faults explained.
  /// Throws Interrupted.
  void run(Clock::time_point deadline, int64_t most_cases);

  const std::vector<Catch>& catches() const { return catches_; }
  /// Failures that no finding covers, as there was no time to explain them.
  const std::vector<Lead>& leads() const { return leads_; }
  Coverage coverage() const { return schedule_.coverage(); }

 private:
  void search_round(Clock::time_point deadline, int64_t most_cases);
  void explain_best_lead(double seconds);
  /// Counts the failure towards a known fault, if it is one.
  bool join(Lead& lead);

  Runner& runner_;
  const Backend& backend_;
  Schedule schedule_;
  HuntHooks hooks_;
  std::vector<Catch> catches_;
  std::vector<Lead> leads_;
  /// The cases of the current round that have not been run yet.
  std::vector<Lead> round_;
  /// How many leads of each subject, and of each family, have been followed.
  std::map<std::string, int> followed_;
  int64_t cases_ = 0;
};

/// Lower is more urgent: crashes and wrong results on ordinary values, then the rest.
int urgency(const Result& result, const std::vector<Condition>& conditions);

}  // namespace opcliff
