#include "hunt/tracing.h"

#include <algorithm>

#include "finding/places.h"
#include "graph/calls.h"
#include "graph/edit.h"
#include "graph/sweep.h"
#include "hunt/narrowing.h"
#include "reduce/sizing.h"
#include "reduce/variants.h"

namespace opcliff {

namespace {

/// Conditions are about the sizes that fail, and are checked against those of the first sample.
Case with_failing_sizes_first(const Case& c, const Result& result) {
  if (!is_symbolic(c) || result.sample == 0 || result.sample >= samples_of(c)) return c;
  Case turned = at_sample(c, result.sample);
  for (size_t i = 0; i < c.inputs.size(); ++i)
    set_sweep(turned.inputs[i], {&c.inputs[i].spec.type.shape, 1});
  return turned;
}

}  // namespace

Failure traced(Runner& runner, const Backend& backend, Failure failure) {
  // Findings are about operators, so a layer is matched by its graph.
  const bool has_layer = std::ranges::any_of(
      failure.c->steps, [](const Step& step) { return step.module.has_value(); });
  failure.graph = with_failing_sizes_first(*failure.c, failure.result);
  if (has_layer)
    failure.graph = runner.export_graph(failure.graph, backend, false).value_or(failure.graph);
  if (auto shapes = runner.evaluate(failure.graph, backend, false))
    failure.shapes.steps = std::move(shapes->steps);
  // A case that eager PyTorch rejects has no trace, and is matched on its inputs alone.
  for (const Step& step : failure.graph.steps) failure.shapes.steps.try_emplace(step.name);
  failure.narrowing = narrowing_behind(runner, backend, *failure.c, failure.result);
  return failure;
}

std::optional<Case> rest_of(Prober& prober, const Fault& fault, const Failure& failure) {
  std::set<std::string> taken;
  for (const Binding& place : places_of(fault, failure.graph, failure.shapes)) {
    for (const Step& step : fault.reduced.steps) {
      if (place.contains(step.name)) taken.insert(place.at(step.name).name);
    }
  }
  Case rest = failure.graph;
  std::erase_if(rest.outputs, [&](const Ref& ref) { return taken.contains(ref.name); });
  // What fed those steps would be seen by nothing.
  for (const std::string& name : taken) {
    for (const Ref& ref : refs_of(*find_step(rest, name))) {
      if (find_step(rest, ref.name) != nullptr && !taken.contains(ref.name) &&
          std::ranges::count(rest.outputs, ref) == 0)
        rest.outputs.push_back(ref);
    }
  }
  if (taken.empty() || rest.outputs.empty() || is_symbolic(rest)) return std::nullopt;
  rest.id += "+rest";
  return with_recorded(prober, rest, taken);
}

bool can_be_tried_in_part(const Fault& fault, const Failure& failure) {
  constexpr int64_t kMostBytes = 1 << 20;
  const Case& c = failure.graph;
  return !fault.result.rate && fault.result.verdict != Verdict::hang && !failure.needs_pack &&
         input_bytes(c) <= kMostBytes && !is_symbolic(c) && is_one_call(fault.reduced) &&
         !places_of(fault, c, failure.shapes).empty();
}

bool fails_in_part(Prober& prober, const Fault& fault, const Failure& failure) {
  constexpr size_t kMostPlaces = 4;
  const std::vector<Binding> places = places_of(fault, failure.graph, failure.shapes);
  if (places.size() > kMostPlaces) return true;
  return std::ranges::any_of(places, [&](const Binding& place) {
    Case part = failure.graph;
    part.id += "+part";
    part.outputs.clear();
    for (const Ref& output : fault.reduced.outputs) {
      if (!place.contains(output.name)) return true;
      part.outputs.push_back({place.at(output.name).name});
    }
    part = pruned(std::move(part));
    std::set<std::string> others;
    for (const Step& step : part.steps) others.insert(step.name);
    for (const Step& step : fault.reduced.steps) {
      if (place.contains(step.name)) others.erase(place.at(step.name).name);
    }
    const std::optional<Case> alone = with_recorded(prober, part, others);
    if (!alone) return true;
    const Verdict verdict = prober.run(*alone).result.verdict;
    return verdict != Verdict::pass && verdict != Verdict::fallback &&
           verdict != Verdict::converted;
  });
}

bool stops_answering(Runner& runner, const Backend& backend, const Case& c) {
  Prober prober(runner, backend);
  if (is_symbolic(c) || prober.shapes(c) == nullptr) return false;
  const Sizer sizer(prober, c);
  Shape sizes = sizer.sizes();
  if (sizes.empty()) return false;
  int64_t& longest = *std::ranges::max_element(sizes);
  // Time may grow with the square of a size, and vary twofold from run to run.
  for (const double share : {1.0 / 8, 1.0 / 32}) {
    longest /= 2;
    const std::optional<Case> smaller = sizer.at(sizes);
    if (!smaller) continue;
    Task task{std::make_shared<const Case>(*smaller), &backend, Task::Mode::probe};
    hurry_if_large(task);
    task.run_seconds /= 3;
    task.seconds = share * runner.time_limit();
    if (was_compared(run_one(runner, task).verdict)) return true;
  }
  return false;
}

}  // namespace opcliff
