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
  /// A random case has one more of these than samples: the first again, to see that it varies.
  std::vector<Inputs> inputs;
  std::vector<std::unique_ptr<Reference>> references;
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

/// One conversion of one graph, and a run for each sample.
struct Job {
  const Case& c;
  std::span<const Inputs> samples;
  const Backend& backend;
  Dtype rounded_to;
  Budget budget;
  /// In a worker that has run nothing else.
  bool fresh = false;
  /// The inputs that the model writes to.
  std::vector<std::string> observe;
  double device_bytes = 0;
};

/// All that confirmation and packing need of the reference and the backends. Safe from any thread.
class Executor {
 public:
  virtual ~Executor() = default;

  virtual const Settings& settings() const = 0;
  /// Whether a fresh worker for the backend takes only a moment.
  virtual bool fresh_is_cheap(const Backend& backend) const = 0;
  /// Generates the inputs and runs the reference.
  virtual Prepared prepare(const Task& task, size_t index) const = 0;
  virtual Execution execute(const Job& job) const = 0;

  /// For one case, in at most `seconds`.
  Budget budget(double seconds = 1e9) const {
    return {std::min(settings().timeout_seconds, seconds), settings().memory_limit};
  }
};

}  // namespace opcliff
