#include "run/runner.h"

#include <algorithm>

#include "run/footprint.h"

namespace opcliff {

void hurry_if_large(Task& task) {
  /// Nearly all such runs take under a second, if nothing is compiled in them.
  constexpr double kSecondsOfAGiantRun = 6;
  constexpr double kBytesOfAQuickJudgement = 0x1p32;
  if ((task.backend->device != "cuda" && !task.backend->runs_kernels) || !may_be_large(*task.c))
    return;
  if (task.backend->maps_inputs) task.most_host_bytes = kBytesOfAQuickJudgement;
  if (task.backend->runtime == "torch") task.run_seconds = kSecondsOfAGiantRun;
}

Result run_one(Runner& runner, const Task& task) {
  Result result;
  runner.run({&task, 1}, {[&](size_t, Result each) { result = std::move(each); }});
  return result;
}

Result result_for(const Task& task, Outcome outcome) {
  Result result{std::move(outcome), task.c->id, task.backend->name};
  for (const Step& step : (task.unquantised ? task.unquantised : task.c)->steps) {
    if (std::ranges::count(result.ops, target_of(step)) == 0) result.ops.push_back(target_of(step));
  }
  return result;
}

}  // namespace opcliff
