#pragma once

#include "run/executor.h"
#include "run/runner.h"

namespace opcliff {

struct Attempt;

/// Judges a giant case that treats the rows of its first axis independently, without bringing its
/// outputs from the backend's device. There, every row is compared with the same backend's result
/// on a small slice. That only picks rows: the oracle judges those against the reference.
class RowCheck {
 public:
  /// Nothing if the case is not of that kind. `shapes` is its trace.
  static std::optional<RowCheck> plan(const Executor& executor, const Task& task,
                                      const Evaluation& shapes, const Rules& rules);

  /// Afterwards, `fresh` says whether the worker really was.
  Attempt run(double device_bytes, bool& fresh) const;

 private:
  RowCheck(const Executor& executor, Task task, Rules rules)
      : executor_(&executor),
        task_(std::move(task)),
        rules_(std::move(rules)),
        seed_(executor.settings().seed) {}

  bool is_batched(const Input& input) const;
  bool rows_are_independent(const Evaluation& giant) const;
  /// The case on these rows of `inputs`.
  Case on_rows(const Inputs& inputs, const Shape& rows) const;
  EagerJob eager_job(const Case& c) const;
  EagerRun evaluate(const Case& c) const;
  Attempt judge_rows(const Inputs& inputs, const RowExecution& execution) const;

  const Executor* executor_;
  Task task_;
  Rules rules_;
  uint64_t seed_;
  int64_t rows_ = 0;
  /// The most elements in a row of any tensor.
  int64_t row_elements_ = 1;
  std::vector<int64_t> input_row_elements_;
};

}  // namespace opcliff
