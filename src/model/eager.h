#pragma once

#include "oracle/oracle.h"
#include "run/executor.h"

namespace opcliff {

/// Eager PyTorch, as the checks of a whole model use it. Each gives nothing if it rejects the case.
struct EagerRuns {
  std::function<std::optional<Evaluation>(const Case&)> evaluate;
  /// Judges what it makes of the case against the outputs that `expected` gives for that run.
  std::function<std::optional<Judgement>(
      const Case&, const std::function<std::vector<Tensor>(const Evaluation&)>& expected)>
      compare;
  /// One sample of the case, with its float32 tensors in another precision, and its float32
  /// arguments first rounded to `arguments`.
  std::function<std::optional<Evaluation>(Dtype precision, Dtype arguments, const Case&,
                                          int sample)>
      evaluate_in;
};

/// Unlike a comparison of values, this takes a NaN to equal itself.
inline bool same_bits(const Tensor& a, const Tensor& b) {
  return a.type() == b.type() && a.bytes() == b.bytes();
}

/// In the model's own precision.
EagerRuns eager_in(const Executor& executor, const std::string& python);

}  // namespace opcliff
