#include "graph/ancestry.h"

#include <algorithm>

namespace opcliff {

Ancestry::Ancestry(const Case& c) : steps_(c.steps.size()), operands_(steps_) {
  for (size_t i = 0; i < steps_; ++i) numbers_.emplace(c.steps[i].name, i);
  for (const Input& input : c.inputs) {
    const size_t number = number_of(input.name);
    if (!input.storage.empty()) storages_[input.storage].push_back(number);
  }
  for (size_t i = 0; i < steps_; ++i) {
    const Step& step = c.steps[i];
    may_write_.push_back(step.module || !step.bodies.empty() || is_custom(step) ||
                         writes_in_place(step));
    for (const Ref& ref : refs_of(step)) {
      const size_t number = number_of(ref.name);
      operands_[i].push_back(number);
    }
  }
}

size_t Ancestry::number_of(const std::string& name) {
  const auto [found, is_new] = numbers_.emplace(name, operands_.size());
  if (is_new) operands_.emplace_back();
  return found->second;
}

bool Ancestry::has(const Values& values, const std::string& name) const {
  const auto found = numbers_.find(name);
  return found != numbers_.end() && values[found->second];
}

void Ancestry::add_operands(Values& values) const {
  for (size_t step = steps_; step-- > 0;) {
    if (!values[step]) continue;
    for (const size_t operand : operands_[step]) values[operand] = true;
  }
  for (const auto& [label, inputs] : storages_) {
    if (std::ranges::none_of(inputs, [&](size_t input) { return values[input]; })) continue;
    for (const size_t input : inputs) values[input] = true;
  }
}

void Ancestry::add(const std::string& name, Values& values) const {
  const auto found = numbers_.find(name);
  if (found == numbers_.end()) return;
  values[found->second] = true;
  for (bool grew = true; grew;) {
    grew = false;
    add_operands(values);
    Values reached = values;
    for (size_t step = 0; step < steps_; ++step) {
      if (values[step]) continue;
      for (const size_t operand : operands_[step])
        reached[step] = reached[step] || reached[operand];
      if (reached[step] && may_write_[step]) values[step] = grew = true;
    }
  }
}

}  // namespace opcliff
