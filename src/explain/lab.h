#pragma once

#include <chrono>
#include <exception>

#include "run/runner.h"

namespace opcliff {

class OutOfBudget : public std::exception {
 public:
  const char* what() const noexcept override { return "the budget is spent"; }
};

/// What a run says about the fault under study.
enum class Sign : uint8_t {
  fails,  ///< In the same way.
  passes,
  other,  ///< Another failure, or no comparison: evidence for neither.
};

struct Trial {
  Sign sign = Sign::other;
  Result result;
};

/// Runs experiments on one fault: in parallel, each at most once, and within a budget.
class Lab {
 public:
  using Deadline = std::chrono::steady_clock::time_point;

  Lab(Runner& runner, const Backend& backend) : runner_(runner), backend_(backend) {}

  /// The failure that trials are held against.
  const Result& target() const { return target_; }
  void set_target(Result result) { target_ = std::move(result); }
  /// From then on, any new run throws OutOfBudget.
  void set_deadline(Deadline deadline) { deadline_ = deadline; }
  Deadline deadline() const { return deadline_; }
  /// For an unstable fault: how often a case must pass before that is believed.
  void set_tries(int tries);

  std::vector<Trial> run(const std::vector<Case>& cases);
  Trial run(const Case& c) { return run(std::vector{c})[0]; }
  /// Like `run`, but a small case that passes is tried on other values too, as it may have been
  /// lucky: a wrong formula can give the right result for a few elements.
  std::vector<Trial> run_carefully(const std::vector<Case>& cases);
  /// What an earlier run of the case showed; `other` if there was none.
  Sign known_sign(const Case& c) const;
  /// Any tasks, on any backend.
  std::vector<Trial> run_tasks(std::vector<Task> tasks);
  /// The same case several times, under the full time limit. A single run is confirmed.
  std::vector<Result> repeat(const Case& c, int times);

  /// The steps' traces; null if eager PyTorch rejects the case.
  const Evaluation* shapes(const Case& c);
  /// With the outputs too.
  std::optional<Evaluation> values(const Case& c) { return runner_.evaluate(c, backend_, true); }
  std::optional<Case> export_graph(const Case& c, bool decompose) {
    return runner_.export_graph(c, backend_, decompose);
  }

  const Backend& backend() const { return backend_; }
  size_t jobs() const { return static_cast<size_t>(runner_.jobs()); }
  uint64_t seed() const { return runner_.seed(); }
  /// How many times a backend has been run.
  int runs() const { return runs_; }

 private:
  std::vector<Result> execute(const std::vector<Task>& tasks);
  Sign sign_of(const Result& result) const;
  void check_budget() const;

  Runner& runner_;
  const Backend& backend_;
  Result target_;
  Deadline deadline_ = Deadline::max();
  int tries_ = 1;
  int runs_ = 0;
  std::map<std::string, Result> results_;
  std::map<std::string, std::optional<Evaluation>> shapes_;
};

}  // namespace opcliff
