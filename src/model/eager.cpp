#include "model/eager.h"

#include <algorithm>

#include "run/unrolling.h"

namespace opcliff {

EagerRuns eager_in(const Executor& executor, const std::string& python) {
  const auto run_eagerly = [&executor, python](const Case& c) {
    return executor.evaluate({c, python, Dtype::float32, executor.budget()},
                             make_inputs(c, executor.settings().seed, 0), false);
  };
  EagerRuns eager;
  eager.evaluate = [run_eagerly](const Case& c) {
    EagerRun run = run_eagerly(c);
    return run.rejection ? std::nullopt : std::optional(std::move(run.evaluation));
  };
  eager.compare = [run_eagerly, tolerance = executor.settings().tolerance](
                      const Case& c, const auto& expected) -> std::optional<Judgement> {
    const EagerRun run = run_eagerly(c);
    if (run.rejection) return std::nullopt;
    const std::vector<Tensor>& got = run.evaluation.outputs;
    const std::vector<Tensor> baseline = expected(run.evaluation);
    // An export mostly makes the very calls that its module does, so no noise need be measured.
    if (std::ranges::equal(got, baseline, same_bits)) return Judgement{Verdict::pass};
    return judge(c, run.evaluation, got, {.tolerance = tolerance}, *run.reference, &baseline);
  };
  eager.evaluate_in = [&executor, python](Dtype precision, Dtype arguments, const Case& c,
                                          int sample) {
    Inputs inputs = make_inputs(c, executor.settings().seed, sample);
    for (size_t i = 0; i < inputs.size(); ++i) {
      const bool is_weight = i < c.inputs.size() && c.inputs[i].spec.constant;
      if (!is_weight && inputs[i].dtype() == Dtype::float32)
        inputs[i] = inputs[i].to(arguments).to(Dtype::float32);
    }
    EagerRun run = evaluate_unrolled(executor, {c, python, precision, executor.budget()}, inputs);
    return run.rejection ? std::nullopt : std::optional(std::move(run.evaluation));
  };
  return eager;
}

}  // namespace opcliff
