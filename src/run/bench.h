#pragma once

#include "run/footprint.h"
#include "run/rows.h"

namespace opcliff {

/// A task, with its inputs and the reference's answer for each sample.
struct Prepared {
  Task task;
  /// Its place among the tasks of the run.
  size_t index = 0;
  Rules rules;
  std::vector<std::unique_ptr<WorkerReference>> references;
  std::vector<Evaluation> evaluations;
  /// Set if the reference rejected the case, or it was left out.
  std::optional<Rejection> rejection;
  Footprint footprint;
  /// Set for a giant case that is judged by rows. It has no references, and only a trace.
  std::optional<RowCheck> rows;
};

/// What a backend made of one graph.
struct Execution {
  std::optional<Outcome> failure;
  /// For each sample. Empty if the model was converted, but cannot run on this platform.
  std::vector<std::vector<Tensor>> outputs;
  /// For each output. Empty if the backend has nothing to fall back to.
  std::vector<bool> on_device;
  /// Inputs that it wrote to and should not have.
  std::vector<std::string> clobbered;
  std::map<std::string, int64_t> placement;
  std::vector<double> milliseconds;
  /// It was given float32 tensors, whatever its precision.
  bool took_float32 = false;
  /// The worker had run nothing else.
  bool fresh = false;
  double build_seconds = 0, run_seconds = 0;
};

/// Runs and judges single graphs. Safe from any thread.
class Bench {
 public:
  Bench(WorkerPool& pool, const Settings& settings) : pool_(pool), settings_(settings) {}

  const Settings& settings() const { return settings_; }
  Budget budget() const { return {settings_.timeout_seconds, settings_.memory_limit}; }

  bool fresh_is_cheap(const Backend& backend) const { return pool_.fresh_is_cheap(backend); }

  /// Generates the inputs and runs the reference.
  Prepared prepare(const Task& task, size_t index) const;

  /// `observe` names the inputs that the model writes to.
  Execution execute(const Case& c, std::span<const Inputs> samples, const Backend& backend,
                    Dtype rounded_to, const std::vector<std::string>& observe, const Budget& budget,
                    bool fresh, double device_bytes = 0) const;

  /// The verdict on an execution of the prepared case.
  Result assess(const Prepared& prepared, const Execution& execution,
                const Execution* baseline = nullptr) const;

  /// Runs the case by itself, and confirms a failure in a fresh worker. `suspect` says that a
  /// failure is likely, so that the first try had better be in one.
  Result run_alone(const Prepared& prepared, bool suspect) const;

  /// Whether a passing result is far enough off that exact values should check it.
  bool is_doubtful(const Prepared& prepared, const Result& result) const;

 private:
  Execution execute(const Prepared& prepared, const Case& c, const Backend& backend,
                    bool fresh) const;
  Result attempt(const Prepared& prepared, bool& fresh) const;
  void look_for_corruption(const Prepared& prepared, Result& result) const;
  bool is_other_empty_shape(const Prepared& prepared, const Mismatch& mismatch,
                            const std::vector<Tensor>& got) const;
  void size_up(Prepared& prepared) const;
  Budget budget_for(const Task& task) const;

  WorkerPool& pool_;
  Settings settings_;
};

}  // namespace opcliff
