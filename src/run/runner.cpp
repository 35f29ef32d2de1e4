#include "run/runner.h"

#include <algorithm>

namespace opcliff {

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
