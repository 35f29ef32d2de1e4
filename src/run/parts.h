#pragma once

#include "run/executor.h"
#include "run/runner.h"

namespace opcliff {

struct Attempt;
struct Footprint;
struct Judgement;

/// Judges a giant case by parts, without bringing its outputs from the backend's device. There,
/// all of each output is compared with the same backend's results on small slices. That only picks
/// parts: the oracle judges those against the reference.
class PartCheck {
 public:
  /// Null if the case must be judged whole. `shapes` is the trace of its forward pass.
  static std::shared_ptr<const PartCheck> plan(const Executor& executor, const Task& task,
                                               const Evaluation& shapes, const Rules& rules);

  PartCheck(const Executor& executor, Task task, Rules rules)
      : executor_(&executor),
        task_(std::move(task)),
        rules_(std::move(rules)),
        seed_(executor.settings().seed) {}
  virtual ~PartCheck() = default;

  /// Afterwards, `fresh` says whether the worker really was.
  Attempt run(const Footprint& footprint, bool& fresh) const;

 protected:
  /// The elements of a slice that the backend is compared with.
  static constexpr int64_t kSliceElements = 1 << 25;

  /// Whether the case is of this kind. If so, it has filled in `request_`.
  virtual bool fits(const Evaluation& shapes) = 0;
  virtual Attempt judge_parts(const Inputs& inputs, const PartExecution& execution) const = 0;

  /// Parts at the ends, at random, and where an index with one of these strides passes 2^31 or
  /// 2^32.
  std::set<int64_t> wanted_parts(int64_t last, const std::vector<int64_t>& strides) const;
  EagerJob eager_job(const Case& c) const;
  EagerRun evaluate(const Case& c) const;
  Judgement judge_part(const Case& small, const EagerRun& run, const std::vector<Tensor>& got,
                       const PartExecution& execution) const;
  /// The judgement's mismatch must have been placed in the whole output.
  Attempt conclude(Judgement judgement, const PartExecution& execution) const;

  const Executor* executor_;
  Task task_;
  Rules rules_;
  uint64_t seed_;
  PartRequest request_;
};

/// For a case that treats the rows of its first axis independently.
std::unique_ptr<PartCheck> check_by_rows(const Executor& executor, const Task& task,
                                         const Rules& rules);
/// For one that slides along a single long axis, as a pool or a convolution does.
std::unique_ptr<PartCheck> check_by_stretches(const Executor& executor, const Task& task,
                                              const Rules& rules);

/// For a kernel's giant that has no parts to compare, and is too large to be judged whole. It is
/// run for a crash or a stray write, and is otherwise `inconclusive` with this message.
std::unique_ptr<PartCheck> check_for_strays(const Executor& executor, const Task& task,
                                            const Rules& rules);
inline constexpr const char* kOnlyRun =
    "it is too large to compare, and ran with no crash or stray write";

}  // namespace opcliff
