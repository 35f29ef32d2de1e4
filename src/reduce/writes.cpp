#include "reduce/writes.h"

#include "graph/edit.h"

namespace opcliff {

Case pruned_but_for_writes(const Reducer& reducer, Case c) {
  const std::vector<Ref> outputs = c.outputs;
  for (const std::string& name : reducer.shapes().mutated) {
    if (find_input(c, name) != nullptr) c.outputs.push_back({name});
  }
  c = pruned(std::move(c));
  c.outputs = outputs;
  return c;
}

void write_numbers(Reducer& reducer) {
  const Case& c = reducer.best();
  std::vector<Case> candidates;
  for (size_t i = 0; i < c.steps.size() && c.steps.size() > 1; ++i) {
    const Step& step = c.steps[i];
    if (!writes_in_place(step) || step.args.size() < 2 || !step.args[1].is<Ref>()) continue;
    Case plainer = c;
    plainer.steps[i].args[1] = int64_t{2};
    if (base_name(step.op) == "copy_")
      plainer.steps[i] = {step.name, "aten::fill_.Scalar", {step.args[0], int64_t{7}}};
    candidates.push_back(pruned(plainer));
    candidates.push_back(pruned_but_for_writes(reducer, std::move(plainer)));
  }
  reducer.offer(std::move(candidates));
}

}  // namespace opcliff
