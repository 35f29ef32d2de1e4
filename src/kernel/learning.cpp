#include "kernel/learning.h"

#include <fmt/format.h>

#include <algorithm>

#include "graph/kernel_step.h"
#include "kernel/learner.h"
#include "ops/operator.h"
#include "space/edge_sizes.h"
#include "support/clock.h"
#include "support/error.h"
#include "support/log.h"
#include "support/text.h"

namespace opcliff {
namespace {

/// Most cases are made from the base, so it is the smallest of these that the kernel gets right.
constexpr std::array kBaseElements = {0x1p13, 0x1p16, 0x1p19, 0x1p22, HUGE_VAL};
/// By the estimate, which counts on judging all of it. A giant is judged by parts, in far less.
constexpr double kMostSecondsOfAGiant = 3000;

KernelForm with_small_base(const Learner& learner, const KernelForm& form) {
  std::optional<KernelForm> first;
  Result result;
  std::set<Shape> tried;
  for (const double elements : kBaseElements) {
    const Shape sizes = sizes_within(learner.space, form, elements);
    if (!tried.insert(sizes).second) continue;
    KernelForm small = rebased(learner, form, sizes);
    result = learner.run({small.base})[0];
    if (gives_right_values(result)) return small;
    if (!is_fault(result.verdict) && !was_compared(result.verdict) &&
        result.verdict != Verdict::inconclusive)
      continue;
    // It may be wrong at every size, and larger ones are slow to judge.
    if (first) break;
    first = std::move(small);
  }
  if (first) return std::move(*first);
  const auto own = std::ranges::find_if(result.python_backtrace, [](const std::string& frame) {
    return !contains(frame, "/triton/") && !contains(frame, "/torch/") &&
           !contains(frame, "/opcliff/torchkit/");
  });
  throw Error(fmt::format("the kernel {} the example inputs: {}{}",
                          result.verdict == Verdict::unsupported ? "raises on" : "was not run on",
                          headline(result),
                          own != result.python_backtrace.end() ? "\n  " + *own : ""));
}

/// Triton's products, and many others on CUDA, round float32 operands to TF32 unless told not to.
bool rounds_to_tf32(Learner& learner, const Backend& tf32) {
  const Case& base = learner.space.forms[0].base;
  const auto facet = std::ranges::find_if(learner.space.facets, [](const Facet& each) {
    return each.kind == Facet::Kind::dtype && each.find("float32") < each.options.size();
  });
  const auto trace = learner.trace(base);
  if (facet == learner.space.facets.end() || !trace || !has_products(*trace)) return false;
  const auto wide =
      std::make_shared<const Case>(with_option(base, facet->options[facet->find("float32")]));
  const Result own = learner.run({*wide})[0];
  return own.mismatch && own.mismatch->bad > 0 &&
         gives_right_values(run_one(learner.runner, {wide, &tf32, Task::Mode::probe}));
}

}  // namespace

std::vector<Result> Learner::run(const std::vector<Case>& cases) const {
  std::vector<Result> results(cases.size(), {{Verdict::invalid}});
  std::vector<Task> tasks;
  std::vector<size_t> places;
  for (size_t i = 0; i < cases.size(); ++i) {
    const auto holds = [&](const Assumption& each) { return each.holds(cases[i]); };
    if (!std::ranges::all_of(space.assumptions, holds)) continue;
    tasks.push_back({std::make_shared<const Case>(cases[i]), &backend, Task::Mode::probe});
    places.push_back(i);
  }
  runner.run(tasks,
             {[&](size_t task, Result result) { results[places[task]] = std::move(result); }});
  return results;
}

bool gives_right_values(const Result& result) {
  return is_right(result.verdict) || result.verdict == Verdict::imprecise ||
         result.has_right_values;
}

bool has_products(const Evaluation& trace) {
  return std::ranges::any_of(trace.steps, [](const auto& step) {
    return std::ranges::any_of(step.second.calls, [](const Call& call) {
      const ops::Length length = ops::row_of(call.op).sum.length;
      return length == ops::Length::product || length == ops::Length::biased_product ||
             length == ops::Length::convolution || length == ops::Length::attention;
    });
  });
}

Backend learn_kernel(Runner& runner, const Backend& backend, const KernelOrder& order) {
  const auto began = Clock::now();
  Learner learner{runner, backend, {order.example}};
  KernelSpace& space = learner.space;
  space.most_seconds = order.most_seconds;
  for (const std::string& line : order.assumptions)
    std::ranges::move(read_assumption(line, space.example), std::back_inserter(space.assumptions));
  const Case recipes = learn_recipes(learner);
  const KernelForm whole = learn_dimensions(learner, recipes);
  learn_indices(learner, whole);
  space.forms = {with_small_base(learner, whole)};
  learn_facets(learner);
  if (!order.uniform_weights.empty() && !place_of_parameter(space.example, kWeights))
    space.facets.push_back(weights_facet(order.uniform_weights));
  if (order.configurations > 0) space.facets.push_back(configuration_facet(order.configurations));
  if (order.tf32 && rounds_to_tf32(learner, *order.tf32)) learner.backend = *order.tf32;
  learn_equal_sizes(learner);
  learn_pace(learner);
  learn_ranks(learner);
  const std::vector<Case> giants = giant_cases(space);
  space.has_giants =
      !giants.empty() && (backend.accelerator ||
                          (order.is_long && space.seconds_for(giants[0]) < kMostSecondsOfAGiant));
  log_line("learnt the kernel's space in {:.1f} s; its base takes {:.3f} s", seconds_since(began),
           space.base_seconds);
  learner.backend.space = std::make_shared<const KernelSpace>(std::move(space));
  return std::move(learner.backend);
}

}  // namespace opcliff
