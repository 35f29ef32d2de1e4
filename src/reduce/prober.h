#pragma once

#include <chrono>
#include <cmath>
#include <exception>

#include "finding/finding.h"
#include "run/unrolling.h"

namespace opcliff {

class OutOfBudget : public std::exception {
 public:
  const char* what() const noexcept override { return "the budget is spent"; }
};

/// A search cannot wait out the full time limit for every candidate that still hangs.
inline constexpr double kHangProbeSeconds = 15;

/// The case with other random values for its recipes; each `draw` gives different ones.
Case redrawn(Case c, size_t draw);

/// Runs experiments on one fault: in parallel, each at most once, and within a budget.
class Prober {
 public:
  using Deadline = std::chrono::steady_clock::time_point;

  Prober(Runner& runner, const Backend& backend) : runner_(runner), backend_(backend) {}

  /// The failure that a run must repeat to count as failing.
  const Result& target() const { return target_; }
  void set_target(Result result) { target_ = std::move(result); }
  bool fails_like_target(const Result& result) const;
  /// For a giant's fault. An index that overflows may or may not reach memory that is mapped, so a
  /// crash and wrong values count as one failure.
  void expect_strays() { strays_ = true; }
  /// Whether both have been seen.
  bool has_seen_both() const;
  /// From then on, any new run throws OutOfBudget.
  void set_deadline(Deadline deadline) { deadline_ = deadline; }
  Deadline deadline() const { return deadline_; }
  /// From then on, a case that takes longer than this counts neither way. If eager PyTorch does,
  /// the case has no `shapes`.
  void set_patience(double seconds) { patience_ = seconds; }
  /// See `hurry_if_large`. It does not apply to `repeat`.
  void hurry() { hurried_ = true; }
  /// Each run gets a fresh worker, as earlier ones may leave something behind.
  void isolate() { isolated_ = true; }
  /// A case that a kernel's space expects to take longer has no `shapes`.
  void set_slowest(double seconds) { slowest_ = seconds; }
  /// For an unstable fault: how often a case must pass before that is believed.
  void set_tries(int tries);
  /// Cases that are known to fail for another fault. They are not run, as they would say nothing
  /// of this one, and a search must not slip from this one to that.
  using Exclusion = std::function<bool(const Case&, const Evaluation&)>;
  void exclude(Exclusion exclusion) { exclusion_ = std::move(exclusion); }
  /// Beside those, until it is called with null.
  void exclude_for_now(Exclusion exclusion) { passing_exclusion_ = std::move(exclusion); }
  bool is_excluded(const Case& c);

  /// From then on, cases that `run_carefully` is given together may share a conversion. Each such
  /// graph holds `control` too, and counts only if that fails there as it does alone.
  void share_beside(const Case& control) { control_ = std::make_shared<const Case>(control); }
  /// Ends that, and runs alone a few such cases of the evidence. If one then differs, it forgets
  /// all that shared a graph, and gives false.
  bool end_sharing(const std::vector<Experiment>& evidence);

  std::vector<Trial> run(const std::vector<Case>& cases);
  Trial run(const Case& c) { return run(std::vector{c})[0]; }
  /// Like `run`, but a small case that passes is tried on other values too, as it may have been
  /// lucky: a wrong formula can give the right result for a few elements.
  std::vector<Trial> run_carefully(const std::vector<Case>& cases);
  /// What an earlier run of the case with this `content_hash` showed, on any values; `other` if
  /// there was none.
  Trial known(const std::string& hash) const;
  /// Runs again some cases that have passed, those of the evidence first, and says whether each
  /// still does.
  bool passes_repeat(const std::vector<Experiment>& evidence);
  /// Any tasks, on any backend.
  std::vector<Trial> run_tasks(std::vector<Task> tasks);
  /// The same case several times, under the full time limit. A single run is confirmed.
  std::vector<Result> repeat(const Case& c, int times);

  /// The steps' traces, which last as long as the prober; null if eager PyTorch rejects the case.
  const Evaluation* shapes(const Case& c);
  /// With the outputs too.
  std::optional<Evaluation> values(const Case& c) { return runner_.evaluate(c, backend_, true); }
  std::optional<Case> export_graph(const Case& c, bool decompose) {
    return runner_.export_graph(c, backend_, decompose);
  }

  Case as_run(const Case& c) { return runner_.as_run(c, backend_); }

  /// With each input marked that eager PyTorch can differentiate, if the case leaves that open.
  Case with_chosen_gradients(const Case& c) { return choose_gradients(c, runner_, backend_).c; }

  const Backend& backend() const { return backend_; }
  size_t jobs() const { return static_cast<size_t>(runner_.jobs()); }
  uint64_t seed() const { return runner_.seed(); }
  /// How many times a backend has been run.
  int runs() const { return runs_; }
  /// How many of the cases were right only because they did not run on the faulty device.
  int evasions() const;

 private:
  std::vector<Result> execute(std::vector<Task> tasks);
  void run_shared(const std::vector<Case>& cases);
  bool has_evaded(const Result& result) const;
  Sign sign_of(const Result& result) const;
  void check_budget() const;

  Runner& runner_;
  const Backend& backend_;
  Result target_;
  Deadline deadline_ = Deadline::max();
  double patience_ = HUGE_VAL, slowest_ = HUGE_VAL;
  bool hurried_ = false, strays_ = false, isolated_ = false;
  int tries_ = 1;
  int runs_ = 0;
  Exclusion exclusion_, passing_exclusion_;
  std::map<std::string, Result> results_;
  /// For cases that passed on their own values, the failure on other values.
  std::map<std::string, Result> redrawn_failures_;
  /// By their keys: the tasks that have passed, and have not been run again.
  std::map<std::string, Task> passed_;
  std::shared_ptr<const Case> control_;
  /// It could not share a graph, and has passed alone.
  bool control_lapsed_ = false;
  /// Likewise those whose results came from a shared graph.
  std::map<std::string, Task> shared_;
  std::map<std::string, std::optional<Evaluation>> shapes_;
};

}  // namespace opcliff
