#include "model/eager.h"

#include <algorithm>

#include "run/reference.h"

namespace opcliff {

EagerRuns eager_in(WorkerPool& pool, const std::string& python, const Settings& settings) {
  const auto reference_for = [&pool, python, settings](const Case& c) {
    return std::make_unique<WorkerReference>(
        pool, python, Budget{settings.timeout_seconds, settings.memory_limit}, c,
        make_inputs(c, settings.seed, 0), Dtype::float32);
  };
  EagerRuns eager;
  eager.evaluate = [reference_for](const Case& c) -> std::optional<Evaluation> {
    auto answer = reference_for(c)->evaluate();
    if (auto* run = std::get_if<Evaluation>(&answer)) return std::move(*run);
    return std::nullopt;
  };
  eager.compare = [reference_for, tolerance = settings.tolerance](
                      const Case& c, const auto& expected) -> std::optional<Judgement> {
    const auto reference = reference_for(c);
    const auto answer = reference->evaluate();
    const auto* run = std::get_if<Evaluation>(&answer);
    if (run == nullptr) return std::nullopt;
    const std::vector<Tensor> baseline = expected(*run);
    // An export mostly makes the very calls that its module does, so no noise need be measured.
    if (std::ranges::equal(run->outputs, baseline, same_bits)) return Judgement{Verdict::pass};
    return judge(c, *run, run->outputs, {.tolerance = tolerance}, *reference, &baseline);
  };
  return eager;
}

}  // namespace opcliff
