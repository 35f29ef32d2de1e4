#include "finding/pattern.h"

#include <algorithm>

#include "graph/calls.h"
#include "graph/python_text.h"
#include "graph/values.h"
#include "oracle/traits.h"
#include "support/text.h"

namespace opcliff {
namespace {

/// One text for an argument however it is written: 2 and 2.0; 1, [1] and [1, 1].
std::string by_meaning(const std::string& python) {
  const bool is_list = python.starts_with('[');
  std::vector<std::string> items =
      split(is_list ? python.substr(1, python.size() - 2) : python, ',');
  for (std::string& item : items) {
    item = trim(item);
    if (item.ends_with(".0")) item.resize(item.size() - 2);
  }
  if (items.empty() || std::ranges::count(items, items[0]) < std::ssize(items))
    return join(items, ",");
  return items[0];
}

class Matcher {
 public:
  using Quantity = Condition::Quantity;

  Matcher(const Pattern& pattern, const Case& c, const Evaluation& shapes, Match match, size_t most)
      : pattern_(pattern),
        case_(c),
        shapes_(shapes),
        strict_(match == Match::strict),
        most_(most) {}

  std::vector<Binding> run() {
    const auto& conditions = pattern_.conditions;
    const auto varying =
        std::ranges::find(conditions, Quantity::data_dependent, &Condition::quantity);
    // A fault of an output's kind has no operator in particular as its cause.
    const bool by_kind = varying != conditions.end() &&
                         std::ranges::count(conditions, varying->of, &Condition::of) > 1;
    if (by_kind) match_outputs(varying->of);
    if (!pattern_.reduced.steps.empty() && (!by_kind || (!strict_ && found_.empty()))) embed(0, {});
    return std::move(found_);
  }

 private:
  /// Binds the pattern's steps from `index` on, in every way that keeps their wiring.
  void embed(size_t index, const Binding& so_far) {
    if (index == pattern_.reduced.steps.size()) return keep_if_met(so_far);
    const Step& wanted = pattern_.reduced.steps[index];
    for (const Step& step : case_.steps) {
      if (found_.size() == most_ || !stands_for(step, wanted)) continue;
      Binding binding = so_far;
      if (bind(wanted, step, binding)) embed(index + 1, binding);
    }
  }

  void match_outputs(const std::string& name) {
    const bool any_varies =
        samples_of(case_) > 1 || std::ranges::any_of(shapes_.steps, [](const auto& step) {
          return std::ranges::any_of(step.second.calls, has_data_dependent_shape);
        });
    for (const Ref& output : case_.outputs) {
      const auto trace = shapes_.steps.find(output.name);
      if (trace == shapes_.steps.end() ||
          !(strict_ ? std::ranges::any_of(trace->second.calls, &Call::data_dependent)
                    : any_varies)) {
        continue;
      }
      const bool several = is_several(shapes_, output);
      for (int index = 0; index < (several ? std::ssize(trace->second.results) : 1); ++index) {
        keep_if_met({{name, several ? Ref{output.name, index} : output}});
      }
    }
  }

  bool stands_for(const Step& step, const Step& wanted) const {
    const auto [first, end] = pattern_.siblings.equal_range(std::string(base_name(wanted.op)));
    const std::string own = stem(step);
    return own == stem(wanted) || std::any_of(first, end, [&](const auto& sibling) {
             return glob_match(plain_name(sibling.second), own);
           });
  }

  bool bind(const Step& wanted, const Step& step, Binding& binding) const {
    const std::vector<Ref> needs = refs_of(wanted);
    const std::vector<Ref> has = refs_of(step);
    for (size_t i = 0; i < needs.size(); ++i) {
      if (find_step(pattern_.reduced, needs[i].name) != nullptr) {
        if (std::ranges::count(has, binding.at(needs[i].name).name, &Ref::name) == 0) return false;
      } else if (i < has.size()) {
        binding.emplace(needs[i].name, has[i]);
      }
    }
    binding[wanted.name] = {step.name};
    return true;
  }

  bool has_attribute(const Condition& condition, const Step& step) const {
    const StepTrace& trace = shapes_.steps.at(step.name);
    const auto parameter = std::ranges::find(trace.parameters, condition.name, &Parameter::name);
    if (parameter == trace.parameters.end()) return !strict_;
    const Arg* given =
        find_arg(step, static_cast<size_t>(parameter - trace.parameters.begin()), condition.name);
    const std::optional<Arg>& usual = parameter->default_value;
    if (given == nullptr && !usual) return false;
    if (given == nullptr) given = &*usual;
    if (condition.values != std::vector<std::string>{kLastAxis}) {
      const auto is_given = [own = by_meaning(python_arg(*given))](const std::string& value) {
        return by_meaning(value) == own;
      };
      if (std::ranges::any_of(condition.values, is_given)) return true;
      // Any other value is taken to fail too, unless it is the default that does.
      const auto is_usual = [&](const std::string& value) {
        return usual && by_meaning(value) == by_meaning(python_arg(*usual));
      };
      return std::ranges::none_of(condition.passes_with, is_given) &&
             std::ranges::none_of(condition.values, is_usual) && !is_usual(python_arg(*given));
    }
    const int64_t last = std::ssize(trace.calls.at(0).operands.at(0).shape) - 1;
    return std::ranges::any_of(Shape{-1, last}, [&](int64_t axis) {
      return *given == Arg(axis) || *given == int_list({axis});
    });
  }

  bool meets(const Condition& condition, const Ref& ref) const {
    const Input* input = find_input(case_, ref.name);
    const TensorType* type = type_of(case_, shapes_, ref);
    switch (condition.quantity) {
      case Quantity::value_class:
        // What a step computes is not known here, so it is given the benefit of the doubt.
        return strict_ || input == nullptr ||
               std::ranges::count(value_classes(*input), condition.values.at(0)) > 0;
      case Quantity::symbolic: return samples_of(case_) > 1;
      case Quantity::attribute: return has_attribute(condition, *find_step(case_, ref.name));
      case Quantity::constant: return input == nullptr || input->spec.constant;
      case Quantity::layout:
        // A model's graph does not show the layouts that its callers will use.
        return strict_ || input == nullptr || input->spec.layout != Layout::contiguous;
      case Quantity::dtype:
        if (strict_ && type != nullptr)
          return std::ranges::count(condition.values, name(type->dtype)) > 0;
        [[fallthrough]];
      default: return type == nullptr || allows(condition, *type);
    }
  }

  /// A model's graph does not show how often, or on what memory, its callers will call it.
  bool is_called_so(const Condition& condition) const {
    const auto is_shared = [](const Input& input) { return !input.storage.empty(); };
    switch (condition.quantity) {
      case Quantity::calls:
      case Quantity::changes: return strict_ || !case_.later_calls.empty();
      case Quantity::shared_memory:
        return strict_ || std::ranges::any_of(case_.inputs, is_shared) ||
               std::ranges::any_of(later_inputs(case_), is_shared);
      case Quantity::autocast: return case_.autocast.has_value();
      case Quantity::region: return true;
      default: return case_.backward.has_value();
    }
  }

  void keep_if_met(const Binding& binding) {
    const bool met = std::ranges::all_of(pattern_.conditions, [&](const Condition& condition) {
      if (is_on_program(condition)) return is_called_so(condition);
      const auto bound = binding.find(condition.of);
      return bound == binding.end() || meets(condition, bound->second);
    });
    if (met && found_.size() < most_) found_.push_back(binding);
  }

  const Pattern& pattern_;
  const Case& case_;
  const Evaluation& shapes_;
  const bool strict_;
  const size_t most_;
  std::vector<Binding> found_;
};

}  // namespace

std::string stem(const Step& step) {
  return std::string(plain_name(step.module ? step.module->path : base_name(step.op)));
}

std::vector<Binding> find_matches(const Pattern& pattern, const Case& c, const Evaluation& shapes,
                                  Match match, size_t most) {
  return Matcher(pattern, c, shapes, match, most).run();
}

}  // namespace opcliff
