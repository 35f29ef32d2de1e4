#pragma once

#include "explain/probes.h"

namespace opcliff {

/// The study of one failure, in stages, so that a hunt can put the later ones off. A stage that
/// runs out of time, or is interrupted, keeps what it has, says so in the finding, and ends the
/// study.
class Explainer {
 public:
  using Say = std::function<void(const std::string&)>;

  Explainer(Runner& runner, const Backend& backend, Say say = nullptr)
      : prober_(runner, backend), say_(std::move(say)) {}

  /// What the case gives: its failure, if it fails in any run. Go on only if that is a fault.
  /// `known` is its result, if it has just been run and confirmed.
  Result open(const Case& c, const std::optional<Result>& known = std::nullopt);

  /// See Prober::exclude.
  void exclude(Prober::Exclusion exclusion) { prober_.exclude(std::move(exclusion)); }
  void hurry() { prober_.hurry(); }

  void reduce(double seconds);
  void find_conditions(double seconds);
  /// Contrasts backends and stages, and tries workarounds.
  void find_cause(double seconds, const std::function<Peers()>& peers);

  /// Whether `open` has found a fault.
  bool is_open() const { return is_fault(finding_.result.verdict); }
  /// Whether a further stage would do anything.
  bool can_go_on() const;
  bool was_interrupted() const { return finding_.interrupted; }
  /// The time grows with size until it passes the limit; no case was seen to stand still.
  bool is_only_slow() const { return only_slow_; }
  /// How many runs it took to get down to the steps of the reduced case.
  int runs_to_last_cut() const { return runs_to_last_cut_; }
  /// All that is known so far.
  const Finding& finding();

 private:
  /// False if the work was left out or cut short. Running out of time ends the study, unless the
  /// work `has_own_budget`.
  bool attempt(const std::string& activity, const std::function<void()>& work,
               bool has_own_budget = false);
  void set_rate(Rate rate);
  Rate count_failures(const Case& c, int tries);
  void measure_rate(const Case& c, Rate seen, bool in_doubt = false);
  void confirm();
  bool probe();
  bool has_slipped();
  bool give_up_if_rare();

  Prober prober_;
  Say say_;
  Finding finding_;
  /// Of the reduced case.
  double seconds_of_a_run_ = HUGE_VAL;
  /// The case has failed twice already: in a pack, and alone.
  bool confirmed_ = false;
  int runs_to_last_cut_ = 0;
  /// The fault shows too seldom for any number of passes within reach to mean that it is absent.
  bool rare_ = false;
  bool smooth_ = false, spent_ = false, only_slow_ = false;
};

}  // namespace opcliff
