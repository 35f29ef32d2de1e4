#include "graph/edit.h"

#include "graph/calls.h"
#include "graph/regions.h"

namespace opcliff {
namespace {

void for_refs(Case& c, const std::function<void(Ref&)>& visit) {
  for (Step& step : c.steps) {
    walk(step, [&](Arg& arg) {
      if (auto* ref = arg.get<Ref>()) visit(*ref);
    });
  }
  for (Ref& ref : c.outputs) visit(ref);
}

}  // namespace

Case pruned(Case c) {
  std::set<std::string> live;
  for (const Ref& output : c.outputs) live.merge(ancestors(c, output.name));
  std::erase_if(c.steps, [&](const Step& step) { return !live.contains(step.name); });
  const auto is_dead = [&](const Input& input) { return !live.contains(input.name); };
  std::erase_if(c.inputs, is_dead);
  for (std::vector<Input>& call : c.later_calls) std::erase_if(call, is_dead);
  return c;
}

std::string unused_name(const Case& c, const std::string& wanted) {
  std::set<std::string_view> taken;
  for (const Step* step : all_steps(c.steps)) {
    taken.insert(step->name);
    for (const Body& body : step->bodies)
      taken.insert(body.parameters.begin(), body.parameters.end());
  }
  std::string name = wanted;
  for (int number = 2; find_input(c, name) != nullptr || taken.contains(name); ++number) {
    name = wanted + std::to_string(number);
  }
  return name;
}

void redirect(Case& c, const Ref& from, const Ref& to) {
  for_refs(c, [&](Ref& ref) {
    if (ref == from) ref = to;
  });
}

void rename(Case& c, const std::string& from, const std::string& to) {
  for_refs(c, [&](Ref& ref) {
    if (ref.name == from) ref.name = to;
  });
  for (Step& step : c.steps) {
    if (step.name == from) step.name = to;
  }
  for_each_call(c, from, [&](Input& input) {
    if (input.stream.empty()) input.stream = input.name;
    input.name = to;
  });
}

Case observing(Case c, const std::vector<Ref>& values) {
  std::vector<Ref> copies;
  for (const Ref& value : values) {
    copies.push_back({unused_name(c, value.name + "_seen")});
    const auto step = std::ranges::find(c.steps, value.name, &Step::name);
    c.steps.insert(step == c.steps.end() ? c.steps.begin() : step + 1,
                   {copies.back().name, "aten::clone.default", {value}});
  }
  c.outputs.insert(c.outputs.begin(), copies.begin(), copies.end());
  return c;
}

Case with_output_step(Case c, std::string op, Args args) {
  args.insert(args.begin(), c.outputs.at(0));
  c.steps.push_back({unused_name(c, "result"), std::move(op), std::move(args)});
  c.outputs[0] = {c.steps.back().name};
  return c;
}

}  // namespace opcliff
