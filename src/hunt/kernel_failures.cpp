#include "hunt/kernel_failures.h"

#include <algorithm>

#include "finding/kernel_region.h"
#include "hunt/tracing.h"
#include "reduce/calling.h"
#include "space/earlier_calls.h"

namespace opcliff {
namespace {

bool is_kernel_failure(const Result& result) {
  return result.verdict == Verdict::wrong || result.verdict == Verdict::crash ||
         result.verdict == Verdict::hang;
}

}  // namespace

std::optional<Failure> in_a_fresh_process(Runner& runner, const Backend& backend, Failure failure,
                                          bool knows_of_state) {
  if (is_giant(*failure.c)) return failure;
  const auto fails = [&](const Case& c) {
    Task task{std::make_shared<const Case>(c), &backend, Task::Mode::suspect};
    Result result = run_one(runner, task);
    if (!is_kernel_failure(result)) return false;
    failure.c = std::make_shared<const Case>(with_failing_upstream(c, result));
    failure.result = std::move(result);
    failure = traced(runner, backend, std::move(failure));
    return true;
  };
  const Case c = *failure.c;
  if (fails(c)) return failure;
  if (failure.result.verdict == Verdict::hang || knows_of_state) return std::nullopt;
  if (std::ranges::any_of(after_other_calls(*backend.space, c), fails)) return failure;
  failure.result.rate = Rate{1, 2};
  return failure;
}

bool has_fault_of_state(const std::list<Bucket>& buckets) {
  return std::ranges::any_of(
      buckets, [](const Bucket& each) { return !each.fault.reduced.later_calls.empty(); });
}

Prober::Exclusion other_faults_of_kernel(const std::list<Bucket>& buckets, const Failure& failure) {
  std::vector<std::vector<Condition>> regions;
  for (const Bucket& each : buckets) {
    if (each.fault.is_bounded() && !is_in_region(each.fault.conditions, *failure.c))
      regions.push_back(each.fault.conditions);
  }
  return [regions](const Case& c, const Evaluation& /*shapes*/) {
    return std::ranges::any_of(regions, [&](const auto& each) { return is_in_region(each, c); });
  };
}

Case with_failing_upstream(Case c, const Result& result) {
  for (const Upstream each : {Upstream::contiguous, Upstream::transposed, Upstream::expanded}) {
    if (result.mismatch && result.mismatch->where.upstream == name(each))
      return with_upstream(std::move(c), each);
  }
  return c;
}

}  // namespace opcliff
