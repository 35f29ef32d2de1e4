#include "graph/calls.h"

#include <algorithm>

namespace opcliff {

std::string second_call_prefix(const Case& model) {
  std::string prefix = "again_";
  const auto clashes = [&](const auto& each) { return each.name.starts_with(prefix); };
  while (std::ranges::any_of(model.inputs, clashes) || std::ranges::any_of(model.steps, clashes)) {
    prefix += '_';
  }
  return prefix;
}

std::vector<TensorSpec> arguments_of(const Case& model) {
  std::vector<TensorSpec> specs;
  for (const Input& input : model.inputs) {
    if (!input.spec.constant) specs.push_back(input.spec);
  }
  return specs;
}

Case called_twice(const Case& model, std::span<const TensorSpec> later) {
  const std::string prefix = second_call_prefix(model);
  Case both = model;
  both.first_outputs = model.outputs;
  std::set<std::string> weights;
  size_t next = 0;
  for (const Input& input : model.inputs) {
    if (input.spec.constant) {
      weights.insert(input.name);
    } else {
      both.inputs.push_back({prefix + input.name, later[next++]});
    }
  }
  const auto in_second_call = [&](Ref& ref) {
    if (!weights.contains(ref.name)) ref.name.insert(0, prefix);
  };
  for (Step step : model.steps) {
    step.name.insert(0, prefix);
    walk(step, [&](Arg& arg) {
      if (auto* ref = arg.get<Ref>()) in_second_call(*ref);
    });
    both.steps.push_back(std::move(step));
  }
  std::ranges::for_each(both.outputs, in_second_call);
  return both;
}

}  // namespace opcliff
