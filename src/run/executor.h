#pragma once

#include <algorithm>
#include <memory>
#include <set>
#include <span>

#include "backend/artifact.h"
#include "backend/backend.h"
#include "backend/settings.h"
#include "oracle/evaluation.h"
#include "result/result.h"

// The seam between the engine's logic and the processes that run frameworks. Workers implement it
// in worker/, and tests with a stand-in, so that all above it can be tested without Python.
namespace opcliff {

/// What one request may spend.
struct Budget {
  double seconds = 0;
  int64_t memory = INT64_MAX;
  /// A further limit on the run stage alone.
  double run_seconds = 1e9;

  bool is_hurried() const { return run_seconds < seconds; }
};

/// For importing frameworks and warming them up, which no case's time limit covers.
inline constexpr Budget kStartUp = {600};

/// A case for eager PyTorch. It must outlive any Reference that is made for it.
struct EagerJob {
  const Case& c;
  /// Whose torch is asked.
  std::string python;
  /// The dtype in which it holds float32 tensors.
  Dtype precision;
  Budget budget;
};

/// Why eager PyTorch gave no outputs.
struct Rejection {
  Outcome outcome;
  /// It raised an ordinary exception on a case that can be built, so a backend can still try it.
  bool raised = false;
  /// It ran out of time or memory.
  bool overran = false;
};

/// What eager PyTorch made of one sample of a case's inputs.
struct EagerRun {
  /// If this is set, the others are not.
  std::optional<Rejection> rejection;
  Evaluation evaluation;
  /// For the oracle's further runs on the same inputs.
  std::unique_ptr<Reference> reference;
  /// The case that was run, if that is not the job's own. See run/unrolling.h.
  std::shared_ptr<const Case> unrolled;
};

/// What a backend made of one graph.
struct Execution {
  std::optional<Outcome> failure;
  /// The outputs that the failure is about, if the adapter can tell.
  std::vector<size_t> affected_outputs;
  /// For each sample. Empty if the model was converted, but cannot run on this platform.
  std::vector<std::vector<Tensor>> outputs;
  /// For each sample, if the backend has torch tensors.
  std::vector<Views> views;
  /// For each output. Empty if the backend has nothing to fall back to.
  std::vector<bool> on_device;
  /// For each output, if the job was watched. See Result::reached.
  std::vector<std::vector<Mark>> reached;
  /// Inputs that it wrote to and should not have.
  std::vector<std::string> clobbered;
  /// The tensors outside which it wrote, if it has guard bands.
  std::vector<std::string> overrun;
  std::map<std::string, int64_t> placement;
  std::optional<IntegerKernels> integer_kernels;
  std::vector<double> milliseconds;
  /// It was given float32 tensors, whatever its precision.
  bool took_float32 = false;
  /// The worker had run nothing else.
  bool fresh = false;
  double build_seconds = 0, run_seconds = 0;

  bool ran_nothing_on_device() const {
    return !on_device.empty() && std::ranges::count(on_device, true) == 0;
  }
};

/// The backward pass that follows each call of a job.
struct BackwardJob {
  /// The inputs and weights whose gradients follow the call's results. Empty for no backward pass.
  std::vector<std::string> of;
  /// For each sample.
  std::vector<Upstream> layouts;
  /// For each result, the seed of its upstream gradient. By default that is its position.
  std::vector<int> seeds;
};

/// One conversion of one graph, and a run of its calls for each sample.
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
  BackwardJob backward;
  const Artifact* artifact = nullptr;
  /// The execution should have `reached`. A fresh worker, whose failures are believed, never is.
  Watched watched = Watched::no;
  /// See Task::trusts_sizes.
  bool trusts_sizes = false;
  /// Its worker runs nothing afterwards.
  bool is_last = false;
  /// A giant case of a search. It waits behind those that explain a fault, and is skipped if its
  /// slices show that it would take much of its time to run.
  bool one_of_many = false;
  /// The graph is several cases side by side.
  bool pack = false;
};

/// How a giant case is cut along one axis, and which parts are to come back from the backend's
/// device. See run/parts.h.
struct PartRequest {
  /// Along that axis: in the inputs that are cut, and in the outputs.
  struct Lengths {
    int64_t operand = 1, result = 1;
  };
  /// With none, the case is only run.
  std::vector<std::string> cut;
  size_t axis = 0;
  /// Parts and slices start at multiples of `step`, and are numbered so. For rows, all is 1.
  Lengths whole, slice, part, step;
  /// So much of a slice's result at each cut is not that of the whole.
  int64_t margin = 0;
  /// These, and those that stray from the backend's own results on slices.
  std::set<int64_t> wanted;
  /// Relative distances, furthest first. The first place that strays past each comes back.
  std::vector<double> stray_levels = {0.1, 0.01, 1e-4, 0};
  /// So does the furthest place of each of this many slices, those in which it is furthest.
  int worst_places = 4;
};

/// An execution whose one sample of outputs holds only some parts, joined along the axis.
struct PartExecution : Execution {
  Shape parts;
  /// Each output was like that of a slice, and so was compared with it.
  bool all_compared = true;
  /// Of the whole outputs.
  std::vector<TensorType> types;
  /// For each of the `stray_levels` that a place exceeds: the first that does, and how many do.
  std::vector<std::pair<int64_t, int64_t>> strays;
};

/// What a backend's quantiser made of a case.
struct Quantised {
  std::optional<Outcome> failure;
  /// With the case's arguments, and with weights and steps of its own.
  Case c;
};

/// Runs cases on eager PyTorch and on backends, and judges nothing. Safe from any thread.
class Executor {
 public:
  virtual ~Executor() = default;

  virtual const Settings& settings() const = 0;
  /// Whether a fresh worker for the backend takes only a moment.
  virtual bool fresh_is_cheap(const Backend& backend) const = 0;

  /// The bytes that large cases may take of the device's own; 0 if it has none, or does not say.
  virtual double device_memory(const Backend& /*backend*/) const { return 0; }

  /// Whether a result that is a view or a write in eager mode is ever one on the backend. A custom
  /// backend may well copy all its results.
  virtual bool keeps_views(const Backend& /*backend*/) const { return true; }

  /// The case must be one forward call; run/unrolling.h takes any.
  /// `schemas` adds each step's overload and parameters to the trace.
  virtual EagerRun evaluate(const EagerJob& job, const Inputs& inputs, bool schemas) const = 0;
  /// The steps' traces from meta tensors, which need no memory. Nothing if the case is invalid, or
  /// has a shape that depends on values.
  virtual std::optional<Evaluation> trace(const EagerJob& job) const = 0;
  /// See Runner::export_graph.
  virtual std::optional<Case> export_graph(const EagerJob& job, const Inputs& inputs,
                                           bool decompose) const = 0;

  /// Calibrates on the calls of the job's samples.
  virtual Quantised quantise(const Job& job) const { return {std::nullopt, job.c}; }

  virtual Execution execute(const Job& job) const = 0;
  virtual PartExecution execute_parts(const Job& job, const PartRequest& request) const = 0;

  /// For one case, in at most `seconds`.
  Budget budget(double seconds = 1e9) const {
    return {std::min(settings().timeout_seconds, seconds), settings().memory_limit};
  }
};

}  // namespace opcliff
