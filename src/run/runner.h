#pragma once

#include <functional>
#include <memory>
#include <span>

#include "backend/artifact.h"
#include "backend/backend.h"
#include "oracle/evaluation.h"
#include "result/result.h"

namespace opcliff {

struct Task {
  enum class Mode : uint8_t {
    /// May share a graph with other cases. A failure is confirmed alone, in a fresh worker.
    packed,
    /// Runs alone. A failure is confirmed in a fresh worker.
    alone,
    /// Runs alone, and is expected to fail, so it starts in a fresh worker.
    suspect,
    /// Runs alone, as one of many tries in a search. Only a death is confirmed, and a case that
    /// the reference rejects never reaches the backend.
    probe,
  };
  std::shared_ptr<const Case> c;
  const Backend* backend = nullptr;
  Mode mode = Mode::packed;
  /// If set, the expected values come from this backend running `baseline_case`.
  const Backend* baseline = nullptr;
  std::shared_ptr<const Case> baseline_case;
  /// A time limit below the run's own, in seconds.
  double seconds = 1e9;
  /// The same, for a run on the backend or in eager mode, without the conversion.
  double run_seconds = 1e9;
  /// A large case is skipped if judging it takes more memory, and so more time, than this.
  double most_host_bytes = 1e18;
  /// The same program on other values, to be run through the same conversion as samples 1, 2 and
  /// so on. Only a `wrong` of theirs counts.
  std::shared_ptr<const std::vector<Case>> revalued;
  /// On an int8 backend, a case that its quantiser leaves in floats is not worth running.
  bool only_quantised = false;
  /// Nor is a case that eager PyTorch rejects, if it was made up.
  bool only_valid = false;
  /// A probe that may share a graph. Its result there stands, a wrong one too.
  bool shares = false;
  /// Saves the export that checks whether torch.export allows all of its sizes. So only a right
  /// result can be believed.
  bool trusts_sizes = false;
  /// Whatever its mode, it starts in a fresh worker.
  bool isolated = false;
  /// It is a variant of a case that has died on a signal, and may damage memory though it passes.
  bool may_corrupt = false;
  /// Its result should have `reached`.
  Watched watched = Watched::no;
  /// If `c` is what a backend's quantiser has made of a case: that case.
  std::shared_ptr<const Case> unquantised;
  /// If set, the backend runs this file in place of a conversion.
  std::shared_ptr<const Artifact> artifact;

  bool may_be_packed() const { return mode == Mode::packed || shares; }
};

/// Hears of results as they come, from one thread at a time.
struct Listener {
  std::function<void(size_t task, Result)> done;
  /// Cases that each pass alone have failed together; this is their graph, as a case of its own.
  std::function<void(const Case&, const Backend&, Result)> failing_pack;
};

/// The engine's one operation: cases and backends in, verdicts out.
class Runner {
 public:
  virtual ~Runner() = default;

  /// Gives each task one result, in no fixed order. Throws Interrupted.
  virtual void run(std::span<const Task> tasks, const Listener& listener) = 0;

  /// The same as one job. Several threads may call this, and the functions below, at once.
  virtual void run_serially(std::span<const Task> tasks, const Listener& listener) {
    run(tasks, listener);
  }

  /// What eager PyTorch makes of a case, or nothing if it rejects it. Without `values`, only the
  /// steps' traces are filled in, which is cheap at any size. A giant case never has values.
  virtual std::optional<Evaluation> evaluate(const Case& c, const Backend& backend,
                                             bool values) = 0;
  /// The same without values, for a case that a search has made up and can do without. It gives
  /// nothing if eager PyTorch needs more than `seconds`, or far more memory than the inputs
  /// suggest.
  virtual std::optional<Evaluation> trace_within(const Case& c, const Backend& backend,
                                                 double /*seconds*/) {
    return evaluate(c, backend, false);
  }

  /// The case as the operators that torch.export sees, with a module's weights as constant inputs;
  /// in Core ATen operators if `decompose`. Nothing if it cannot be written that way.
  virtual std::optional<Case> export_graph(const Case& c, const Backend& backend,
                                           bool decompose) = 0;

  /// The case as the backend runs it: quantised, if it is an int8 backend and can do that.
  virtual Case as_run(const Case& c, const Backend& /*backend*/) { return c; }

  /// How many tasks can run at once.
  virtual int jobs() const = 0;
  /// The seed of the inputs' values.
  virtual uint64_t seed() const = 0;
  /// How long a backend may take over a case, in seconds.
  virtual double time_limit() const = 0;
};

/// One job of a runner, for a caller that keeps the jobs busy itself.
class OneJob : public Runner {
 public:
  explicit OneJob(Runner& all) : all_(all) {}

  void run(std::span<const Task> tasks, const Listener& listener) override {
    all_.run_serially(tasks, listener);
  }
  std::optional<Evaluation> evaluate(const Case& c, const Backend& backend, bool values) override {
    return all_.evaluate(c, backend, values);
  }
  std::optional<Evaluation> trace_within(const Case& c, const Backend& backend,
                                         double seconds) override {
    return all_.trace_within(c, backend, seconds);
  }
  std::optional<Case> export_graph(const Case& c, const Backend& backend, bool decompose) override {
    return all_.export_graph(c, backend, decompose);
  }
  Case as_run(const Case& c, const Backend& backend) override { return all_.as_run(c, backend); }
  int jobs() const override { return 1; }
  uint64_t seed() const override { return all_.seed(); }
  double time_limit() const override { return all_.time_limit(); }

 private:
  Runner& all_;
};

/// For a task of a search. A large case that hangs, or that the host must judge whole, keeps the
/// device's memory from the dozens of others that could have run.
void hurry_if_large(Task& task);

/// Runs one task.
Result run_one(Runner& runner, const Task& task);

/// A result that names the task's case and backend, with the outcome given.
Result result_for(const Task& task, Outcome outcome = {});

}  // namespace opcliff
