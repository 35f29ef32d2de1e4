#include "hunt/crossing.h"

#include <algorithm>

#include "graph/edit.h"
#include "graph/wire.h"
#include "hunt/changes.h"
#include "hunt/parameters.h"

namespace opcliff {
namespace {

void carry_step(const Step& root, const Step& changed, Step& step) {
  if (changed.op != root.op || changed.args.size() != root.args.size()) {
    step = changed;
    return;
  }
  if (step.op != root.op || step.args.size() != root.args.size()) return;
  for (size_t i = 0; i < root.args.size(); ++i) {
    if (changed.args[i] != root.args[i]) step.args[i] = changed.args[i];
  }
  for (const NamedArg& each : changed.kwargs) {
    if (std::ranges::count(root.kwargs, each) == 0)
      set_argument(step, SIZE_MAX, each.name, each.value);
  }
}

void carry_input(const TensorSpec& root, const TensorSpec& changed, TensorSpec& spec) {
  if (changed.constant != root.constant) spec.constant = changed.constant;
  using changes::takes_any_shape;
  if (!takes_any_shape(root) || !takes_any_shape(changed) || !takes_any_shape(spec)) return;
  if (changed.type.shape != root.type.shape) spec.type.shape = changed.type.shape;
  const auto recipe = [](const TensorSpec& each) {
    return content_hash(Case{"", {{"x", {{each.type.dtype}, each.fill, each.sprinkle}}}});
  };
  if (recipe(changed) == recipe(root)) return;
  spec.type.dtype = changed.type.dtype;
  spec.fill = changed.fill;
  spec.sprinkle = changed.sprinkle;
}

/// Each name is defined before it is used.
bool is_in_order(const Case& c) {
  std::set<std::string> defined;
  for (const Input& input : c.inputs) defined.insert(input.name);
  for (const Step& step : c.steps) {
    for (const Ref& ref : refs_of(step)) {
      if (!defined.contains(ref.name)) return false;
    }
    defined.insert(step.name);
  }
  return true;
}

}  // namespace

bool keeps_the_steps(const Case& root, const Case& near_miss) {
  return near_miss.outputs == root.outputs &&
         std::ranges::equal(root.steps, near_miss.steps, {}, &Step::name, &Step::name);
}

Case with_change_of(const Case& root, const Case& near_miss, Case c) {
  Case crossed = c;
  for (const Input& input : near_miss.inputs) {
    const Input* before = find_input(root, input.name);
    Input* own = find_input(crossed, input.name);
    if (own == nullptr) {
      crossed.inputs.push_back(input);
    } else if (before != nullptr) {
      carry_input(before->spec, input.spec, own->spec);
    } else {
      // Both have added an input of that name.
      return c;
    }
  }
  for (Step& step : crossed.steps) {
    const Step* before = find_step(root, step.name);
    const Step* changed = find_step(near_miss, step.name);
    if (before != nullptr && changed != nullptr) carry_step(*before, *changed, step);
  }
  return is_in_order(crossed) ? pruned(std::move(crossed)) : c;
}

}  // namespace opcliff
