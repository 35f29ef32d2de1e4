#include "run/parts.h"

#include "oracle/oracle.h"
#include "run/attempt.h"
#include "run/unrolling.h"
#include "support/random.h"

namespace opcliff {
namespace {

class StrayCheck final : public PartCheck {
 public:
  using PartCheck::PartCheck;

 private:
  bool fits(const Evaluation& /*shapes*/) override { return true; }
  Attempt judge_parts(const Inputs& /*inputs*/, const PartExecution& /*execution*/) const override {
    return {result_for(task_, {Verdict::inconclusive, Stage::run, kOnlyRun})};
  }
};

}  // namespace

std::unique_ptr<PartCheck> check_for_strays(const Executor& executor, const Task& task,
                                            const Rules& rules) {
  return std::make_unique<StrayCheck>(executor, task, rules);
}

std::shared_ptr<const PartCheck> PartCheck::plan(const Executor& executor, const Task& task,
                                                 const Evaluation& shapes, const Rules& rules) {
  if (task.baseline != nullptr || samples_of(*task.c) > 1 || task.c->compare_strides)
    return nullptr;
  for (const auto make : {check_by_rows, check_by_stretches}) {
    std::unique_ptr<PartCheck> check = make(executor, task, rules);
    if (check->fits(shapes)) return check;
    if (task.c->backward) break;
  }
  return nullptr;
}

std::set<int64_t> PartCheck::wanted_parts(int64_t last, const std::vector<int64_t>& strides) const {
  constexpr int kRandomParts = 4;
  std::set<int64_t> wanted = {0, last};
  Random random(seed_);
  for (int i = 0; i < kRandomParts; ++i) wanted.insert(random.between(0, last));
  for (const int64_t stride : strides) {
    for (const int64_t edge : {int64_t{1} << 31U, int64_t{1} << 32U})
      wanted.insert({std::min(edge / stride, last), std::min(edge / stride + 1, last)});
  }
  return wanted;
}

EagerJob PartCheck::eager_job(const Case& c) const {
  return {c, task_.backend->python, rules_.precision, executor_->budget(task_.seconds)};
}

EagerRun PartCheck::evaluate(const Case& c) const {
  return evaluate_unrolled(*executor_, eager_job(c), make_inputs(c, seed_, 0));
}

Attempt PartCheck::run(const Footprint& footprint, bool& fresh) const {
  const Inputs inputs = make_inputs(*task_.c, seed_, 0);
  Job job{
      *task_.c, {&inputs, 1}, *task_.backend, rules_.precision, executor_->budget(task_.seconds),
      fresh};
  job.budget.run_seconds = task_.run_seconds;
  job.one_of_many = task_.mode != Task::Mode::probe && job.budget.is_hurried();
  job.device_bytes = footprint.device;
  if (task_.c->backward) job.backward.layouts = {task_.c->backward->upstream};
  for (const Input& input : task_.c->inputs) {
    if (task_.c->backward && input.differentiated) job.backward.of.push_back(input.name);
  }
  const PartExecution execution = executor_->execute_parts(job, request_);
  fresh = execution.fresh;
  if (const auto end = early_end(execution)) return {result_for(task_, *end)};
  Attempt judged = judge_parts(inputs, execution);
  Result& result = judged.result;
  if (auto write = stray_write(*task_.c, execution); write && result.verdict != Verdict::wrong) {
    make_wrong(result, std::move(*write));
  } else if (!is_fault(result.verdict) && !execution.all_compared) {
    result.verdict = Verdict::inconclusive;
    result.message =
        "only parts were compared, as a slice gives another shape or dtype; try the case at a "
        "smaller size";
  }
  return judged;
}

Judgement PartCheck::judge_part(const Case& small, const EagerRun& run,
                                const std::vector<Tensor>& got,
                                const PartExecution& execution) const {
  Rules rules = rules_;
  if (run.evaluation.widened || execution.took_float32)
    rules.allow_either(rules.precision, Dtype::float32);
  Judgement judgement =
      judge(run.unrolled ? *run.unrolled : small, run.evaluation, got, rules, *run.reference);
  std::optional<Mismatch>& mismatch = judgement.mismatch;
  if (!mismatch || mismatch->bad > 0 || mismatch->kind == Mismatch::Kind::count) return judgement;
  const auto output = static_cast<size_t>(mismatch->output);
  TensorType expected = run.evaluation.outputs.at(output).type();
  expected.shape.at(request_.axis) = request_.whole.result;
  mismatch->expected = expected;
  mismatch->got = execution.types.at(output);
  judgement.message = describe(*mismatch);
  return judgement;
}

Attempt PartCheck::conclude(Judgement judgement, const PartExecution& execution) const {
  Result result = result_for(task_);
  result.placement = execution.placement;
  result.verdict = judgement.verdict;
  result.units = judgement.units;
  result.mismatch = std::move(judgement.mismatch);
  result.message =
      result.mismatch && result.mismatch->bad > 0 ? describe(*result.mismatch) : judgement.message;
  result.off_device = execution.ran_nothing_on_device();
  demote_if_off_device(result);
  std::erase(judgement.worth_trying, OtherValues::float32);
  return {std::move(result), judgement.powerless, std::move(judgement.worth_trying)};
}

}  // namespace opcliff
