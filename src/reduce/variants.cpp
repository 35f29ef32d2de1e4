#include "reduce/variants.h"

#include <algorithm>

#include "graph/calls.h"
#include "graph/edit.h"
#include "graph/libraries.h"

namespace opcliff {
namespace {

bool is_quantising(const Step& step) { return is_of_quantisation(step.op); }

}  // namespace

std::optional<Case> with_recorded(Prober& prober, const Case& c,
                                  const std::set<std::string>& steps) {
  Case rest = c;
  std::erase_if(rest.steps, [&](const Step& step) { return steps.contains(step.name); });
  std::set<Ref> needed;
  for (const Step& step : rest.steps) {
    for (const Ref& ref : refs_of(step)) {
      if (steps.contains(ref.name)) needed.insert(ref);
    }
  }
  if (std::ranges::any_of(c.outputs, [&](const Ref& ref) { return steps.contains(ref.name); })) {
    return std::nullopt;
  }
  if (needed.empty()) return pruned(rest);
  // The run stops at the last of them, before a later step can write to what it gave.
  Case recorder = forward_only(c);
  while (!steps.contains(recorder.steps.back().name)) recorder.steps.pop_back();
  recorder.outputs.assign(needed.begin(), needed.end());
  const auto recorded = prober.values(recorder);
  if (!recorded || recorded->outputs.size() != needed.size() + recorded->mutated.size())
    return std::nullopt;

  const Dtype precision = prober.backend().rules.precision;
  const bool has_own_halves = std::ranges::any_of(
      c.inputs, [&](const Input& input) { return input.spec.type.dtype == precision; });
  std::set<std::string> all_but_weights = steps;
  size_t place = 0;
  for (const Ref& ref : needed) {
    Tensor values = recorded->outputs[place++];
    // What a half-precision backend narrowed is float32 in the case.
    if (values.dtype() == precision && !has_own_halves) values = values.to(Dtype::float32);
    const bool constant = std::ranges::all_of(ancestors(c, ref.name), [&](const std::string& name) {
      return find_input(c, name) == nullptr || find_input(c, name)->spec.constant;
    });
    if (constant && is_float(values.dtype()) && is_quantising(*find_step(c, ref.name)))
      all_but_weights.erase(ref.name);
    const std::string name =
        ref.index < 0 ? ref.name : unused_name(c, ref.name + "_" + std::to_string(ref.index));
    rest.inputs.push_back(
        {name, {.type = values.type(), .fill = Given{values}, .constant = constant}});
    rest.inputs.back().differentiated =
        is_inexact(values.dtype()) && c.backward &&
        std::ranges::any_of(ancestors(c, ref.name), [&](const std::string& each) {
          return find_input(c, each) != nullptr ? find_input(c, each)->differentiated
                                                : find_step(c, each)->module.has_value();
        });
    redirect(rest, ref, {name});
  }
  rest = pruned(std::move(rest));
  if (all_but_weights != steps && std::ranges::any_of(rest.steps, is_quantising))
    return with_recorded(prober, c, all_but_weights);
  return rest;
}

std::optional<Step> with_default(Step step, const StepTrace& trace, size_t position) {
  const Parameter& parameter = trace.parameters[position];
  const Arg* given = find_arg(step, position, parameter.name);
  if (!parameter.default_value || given == nullptr || *given == *parameter.default_value) {
    return std::nullopt;
  }
  if (position < step.args.size()) step.args[position] = *parameter.default_value;
  std::erase_if(step.kwargs, [&](const NamedArg& kwarg) { return kwarg.name == parameter.name; });
  while (!step.args.empty() && step.args.size() <= trace.parameters.size() &&
         trace.parameters[step.args.size() - 1].default_value == step.args.back()) {
    step.args.pop_back();
  }
  return step;
}

}  // namespace opcliff
