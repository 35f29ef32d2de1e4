#include "reduce/cost.h"

#include <fmt/format.h>

#include <algorithm>

#include "graph/calls.h"
#include "graph/regions.h"
#include "ops/refit.h"
#include "reduce/sizing.h"
#include "support/text.h"

namespace opcliff {
namespace {

void add_input_cost(Cost& cost, const TensorSpec& spec) {
  cost.given_inputs += std::holds_alternative<Given>(spec.fill) ? 1 : 0;
  cost.special_values += std::ssize(spec.sprinkle);
  cost.strided_inputs += spec.layout != Layout::contiguous ? 1 : 0;
  cost.weights += spec.constant ? 1 : 0;
  cost.other_floats += is_float(spec.type.dtype) && spec.type.dtype != Dtype::float32 ? 1 : 0;
  cost.lengths.insert(cost.lengths.end(), spec.type.shape.begin(), spec.type.shape.end());
}

void add_calling_cost(Cost& cost, const Case& c) {
  cost.gradients = std::ranges::count(c.inputs, true, &Input::differentiated);
  const Upstream upstream = c.backward ? c.backward->upstream : Upstream::contiguous;
  if (upstream != Upstream::contiguous) cost.upstream_layouts = upstream == Upstream::each ? 2 : 1;
  cost.modes = (c.autocast ? 1 : 0) + (c.compare_strides ? 1 : 0);
  const auto is_shared = [](const Input& input) { return !input.storage.empty(); };
  cost.shared_inputs = std::ranges::count_if(c.inputs, is_shared);
  for (const std::vector<Input>& call : c.later_calls) {
    cost.changed_arguments += std::ssize(call);
    cost.shared_inputs += std::ranges::count_if(call, is_shared);
  }
}

void add_step_cost(Cost& cost, const Step& step, const StepTrace& trace) {
  cost.modules += step.module ? 1 : 0;
  if (const Args* sizes = own_sizes(const_cast<Step&>(step))) {
    for (const Arg& size : *sizes) {
      // -1 or a tensor's size stands for a length that is counted elsewhere.
      const auto* length = size.get<int64_t>();
      cost.lengths.push_back(length != nullptr ? std::max<int64_t>(*length, 0) : 0);
    }
  }
  for (size_t position = 0; position < trace.parameters.size(); ++position) {
    const Parameter& parameter = trace.parameters[position];
    const Arg* given = find_arg(step, position, parameter.name);
    cost.arguments += given != nullptr && parameter.default_value != *given ? 1 : 0;
  }
}

}  // namespace

Cost cost_of(const Case& c, const Evaluation& shapes) {
  Cost cost{.samples = samples_of(c),
            .calls = calls_of(c),
            .backward_passes = c.backward ? 1 : 0,
            .outputs = std::ssize(c.outputs),
            .inputs = std::ssize(c.inputs),
            .elements = largest_tensor(c, shapes)};
  add_calling_cost(cost, c);
  for (const Step* step : all_steps(c.steps)) {
    ++cost.steps;
    cost.regions += step->bodies.empty() ? 0 : 1;
  }
  for (const Ref& ref : c.outputs) cost.unsplit_outputs += is_several(shapes, ref) ? 1 : 0;
  for (const Input& input : c.inputs) add_input_cost(cost, input.spec);
  for (const Step& step : c.steps) add_step_cost(cost, step, shapes.steps.at(step.name));
  cost.axes = std::ssize(cost.lengths);
  std::ranges::sort(cost.lengths);
  return cost;
}

std::string cost_change_text(const Cost& before, const Cost& after) {
  static constexpr std::pair<int64_t Cost::*, const char*> kCounts[] = {
      {&Cost::samples, "samples"},
      {&Cost::calls, "calls"},
      {&Cost::backward_passes, "backward passes"},
      {&Cost::modules, "modules"},
      {&Cost::regions, "regions"},
      {&Cost::steps, "steps"},
      {&Cost::unsplit_outputs, "unsplit outputs"},
      {&Cost::outputs, "outputs"},
      {&Cost::inputs, "inputs"},
      {&Cost::gradients, "gradients"},
      {&Cost::upstream_layouts, "upstream layouts"},
      {&Cost::modes, "modes"},
      {&Cost::changed_arguments, "changed arguments"},
      {&Cost::shared_inputs, "inputs that share memory"},
      {&Cost::given_inputs, "inputs with given values"},
      {&Cost::special_values, "special values"},
      {&Cost::strided_inputs, "strided inputs"},
      {&Cost::weights, "weights"},
      {&Cost::other_floats, "floats other than float32"},
      {&Cost::axes, "axes"},
      {&Cost::arguments, "arguments"},
      {&Cost::elements, "elements"}};
  std::vector<std::string> changes;
  for (const auto& [count, noun] : kCounts) {
    if (before.*count == after.*count) continue;
    changes.push_back(
        fmt::format("{} to {} {}", with_commas(before.*count), with_commas(after.*count), noun));
  }
  return join(changes, ", ");
}

}  // namespace opcliff
