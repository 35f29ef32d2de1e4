#pragma once

#include <functional>
#include <memory>
#include <span>

#include "oracle/evaluation.h"
#include "run/backend.h"
#include "run/result.h"

namespace opcliff {

struct Task {
  enum class Mode : uint8_t {
    /// May share a graph with other cases. A failure is confirmed alone, in a fresh worker.
    packed,
    /// Runs alone. A failure is confirmed in a fresh worker.
    alone,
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

  /// What eager PyTorch makes of a case, or nothing if it rejects it. Without `values`, only the
  /// steps' traces are filled in, which is cheap at any size.
  virtual std::optional<Evaluation> evaluate(const Case& c, const Backend& backend,
                                             bool values) = 0;

  /// The case as the operators that torch.export sees, with a module's weights as constant inputs;
  /// in Core ATen operators if `decompose`. Nothing if it cannot be written that way.
  virtual std::optional<Case> export_graph(const Case& c, const Backend& backend,
                                           bool decompose) = 0;

  /// How many tasks can run at once.
  virtual int jobs() const = 0;
  /// The seed of the inputs' values.
  virtual uint64_t seed() const = 0;
};

/// A result that names the task's case and backend, with the outcome given.
Result result_for(const Task& task, Outcome outcome = {});

}  // namespace opcliff
