#pragma once

#include "run/reference.h"
#include "run/runner.h"

namespace opcliff {

struct Attempt;

/// Judges a giant case that treats the rows of its first axis independently, without bringing its
/// outputs from the backend's device. There, every row is compared with the same backend's result
/// on a small slice. That only picks rows: the oracle judges those against the reference.
class RowCheck {
 public:
  /// Nothing if the case is not of that kind. `shapes` is its trace.
  static std::optional<RowCheck> plan(WorkerPool& pool, const Task& task, const Evaluation& shapes,
                                      const Rules& rules, const Budget& budget, uint64_t seed);

  /// Afterwards, `fresh` says whether the worker really was.
  Attempt run(double device_bytes, bool& fresh) const;

 private:
  RowCheck(WorkerPool& pool, Task task, Rules rules, const Budget& budget, uint64_t seed)
      : pool_(&pool),
        task_(std::move(task)),
        rules_(std::move(rules)),
        budget_(budget),
        seed_(seed) {}

  bool is_batched(const Input& input) const;
  bool rows_are_independent(const Evaluation& giant) const;
  /// The case on these rows of `inputs`.
  Case on_rows(const Inputs& inputs, const Shape& rows) const;
  WorkerReference reference_for(const Case& c) const;
  Attempt judge_rows(const Inputs& inputs, const Reply& reply) const;

  WorkerPool* pool_;
  Task task_;
  Rules rules_;
  Budget budget_;
  uint64_t seed_;
  int64_t rows_ = 0;
  /// The most elements in a row of any tensor.
  int64_t row_elements_ = 1;
  std::vector<int64_t> input_row_elements_;
};

}  // namespace opcliff
