#include "graph/edit.h"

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
  std::erase_if(c.inputs, [&](const Input& input) { return !live.contains(input.name); });
  return c;
}

std::string unused_name(const Case& c, const std::string& wanted) {
  std::string name = wanted;
  for (int number = 2; find_input(c, name) != nullptr || find_step(c, name) != nullptr; ++number) {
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
  if (Input* input = find_input(c, from)) {
    if (input->stream.empty()) input->stream = from;
    input->name = to;
  }
}

Case with_output_step(Case c, std::string op, Args args) {
  args.insert(args.begin(), c.outputs.at(0));
  c.steps.push_back({unused_name(c, "result"), std::move(op), std::move(args)});
  c.outputs[0] = {c.steps.back().name};
  return c;
}

}  // namespace opcliff
