#include "hunt/changes.h"

#include <algorithm>

#include "graph/edit.h"
#include "hunt/parameters.h"

namespace opcliff::changes {

Change Traced::Argument::set_to(Arg other) const {
  return [own = *this, other = std::move(other)](Case& changed, Random&) {
    set_argument(changed.steps[own.step], own.position, own.name, other);
  };
}

std::vector<Traced::Argument> Traced::arguments() const {
  std::vector<Argument> all;
  for (size_t i = 0; i < c.steps.size(); ++i) {
    if (trusts_its_caller(c.steps[i])) continue;
    const std::vector<Parameter>& parameters = shapes.steps.at(c.steps[i].name).parameters;
    for (size_t position = 0; position < parameters.size(); ++position) {
      const auto& [name, usual] = parameters[position];
      const Arg* given = find_arg(c.steps[i], position, name);
      if (given != nullptr || usual)
        all.push_back({i, position, name, given != nullptr ? *given : *usual});
    }
  }
  return all;
}

const TensorType* Traced::type(const Ref& ref) const {
  if (const Input* input = find_input(c, ref.name)) return &input->spec.type;
  const std::vector<TensorType>& results = shapes.steps.at(ref.name).results;
  const auto index = static_cast<size_t>(std::max(ref.index, 0));
  return is_several(shapes, ref) || index >= results.size() ? nullptr : &results[index];
}

const TensorType* Traced::operand(size_t step) const {
  const std::vector<Ref> operands = refs_of(c.steps[step]);
  return operands.empty() ? nullptr : type(operands[0]);
}

std::vector<Ref> Traced::tensors_before(size_t step) const {
  constexpr int kMostResults = 3;
  std::vector<Ref> values;
  for (const Input& input : c.inputs) values.push_back({input.name});
  for (size_t i = 0; i < step; ++i) {
    const std::string& name = c.steps[i].name;
    if (!is_several(shapes, {name})) values.push_back({name});
    for (int index = 0; is_several(shapes, {name}) && index < kMostResults; ++index)
      values.push_back({name, index});
  }
  std::erase_if(values, [&](const Ref& value) { return type(value) == nullptr; });
  return values;
}

std::vector<Ref> Traced::intermediates() const {
  std::vector<Ref> values = tensors_before(c.steps.size() - 1);
  std::erase_if(values, [&](const Ref& value) {
    return find_input(c, value.name) != nullptr ||
           std::ranges::count(c.outputs, value.name, &Ref::name) > 0;
  });
  return values;
}

bool takes_any_shape(const TensorSpec& spec) {
  return spec.layout == Layout::contiguous && !std::holds_alternative<Given>(spec.fill);
}

std::vector<size_t> Traced::plain_inputs() const {
  std::vector<size_t> plain;
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    if (takes_any_shape(c.inputs[i].spec)) plain.push_back(i);
  }
  return plain;
}

std::vector<Step>::iterator place_after(Case& c, const Ref& value) {
  const auto maker = std::ranges::find(c.steps, value.name, &Step::name);
  return maker == c.steps.end() ? c.steps.begin() : std::next(maker);
}

Ref put_after(Case& c, const Ref& value, const std::string& op, Args args) {
  const Ref made{unused_name(c, "changed")};
  redirect(c, value, made);
  args.insert(args.begin(), value);
  c.steps.insert(place_after(c, value), {made.name, op, std::move(args)});
  return made;
}

Ref add_weight(Case& c, TensorType type, Fill fill) {
  c.inputs.push_back({unused_name(c, "extra"),
                      {.type = std::move(type), .fill = std::move(fill), .constant = true}});
  return {c.inputs.back().name};
}

Ref add_argument(Case& c, const TensorType& type) {
  Ref added = add_weight(c, type, default_fill(type.dtype));
  c.inputs.back().spec.constant = false;
  return added;
}

}  // namespace opcliff::changes
