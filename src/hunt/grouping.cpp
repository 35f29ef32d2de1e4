#include "hunt/grouping.h"

#include <algorithm>

#include "explain/signature.h"
#include "explain/values.h"
#include "graph/python_text.h"
#include "oracle/traits.h"

namespace opcliff {
namespace {

using Quantity = Condition::Quantity;
/// From the names of the fault's case to the values of the case being matched.
using Binding = std::map<std::string, Ref>;

/// An in-place or copying form is the same operator.
std::string stem(const Step& step) {
  std::string name(step.module ? step.module->path : base_name(step.op));
  if (name.ends_with('_') && !name.ends_with("__")) name.pop_back();
  if (name.ends_with("_copy")) name.resize(name.size() - 5);
  return name;
}

class Matcher {
 public:
  Matcher(const KnownFault& fault, const Case& c, const Evaluation& shapes)
      : fault_(fault), case_(c), shapes_(shapes) {}

  /// Binds the fault's steps from `index` on, in every way that keeps their wiring.
  bool embed(size_t index, const Binding& so_far) const {
    if (index == fault_.reduced.steps.size()) return meets_conditions(so_far);
    const Step& wanted = fault_.reduced.steps[index];
    return std::ranges::any_of(case_.steps, [&](const Step& step) {
      Binding binding = so_far;
      return stands_for(step, wanted) && bind(wanted, step, binding) && embed(index + 1, binding);
    });
  }

  /// For a fault of an output's kind, which no operator in particular causes.
  bool has_such_output(const std::string& name) const {
    const bool varies = samples_of(case_) > 1 || std::ranges::any_of(shapes_.steps, [](const auto& step) {
      return std::ranges::any_of(step.second.calls, has_data_dependent_shape);
    });
    return varies && std::ranges::any_of(case_.outputs, [&](const Ref& output) {
             const size_t count =
                 is_several(shapes_, output) ? shapes_.steps.at(output.name).results.size() : 0;
             for (int index = 1; index < static_cast<int>(count); ++index) {
               if (meets_conditions({{name, {output.name, index}}})) return true;
             }
             return meets_conditions({{name, output}});
           });
  }

 private:
  bool stands_for(const Step& step, const Step& wanted) const {
    const auto [first, end] = fault_.siblings.equal_range(std::string(base_name(wanted.op)));
    return stem(step) == stem(wanted) || std::any_of(first, end, [&](const auto& sibling) {
             return sibling.second == stem(step);
           });
  }

  bool bind(const Step& wanted, const Step& step, Binding& binding) const {
    const std::vector<Ref> needs = refs_of(wanted);
    const std::vector<Ref> has = refs_of(step);
    for (size_t i = 0; i < needs.size(); ++i) {
      if (find_step(fault_.reduced, needs[i].name) != nullptr) {
        if (std::ranges::count(has, binding.at(needs[i].name).name, &Ref::name) == 0) return false;
      } else if (i < has.size()) {
        binding.emplace(needs[i].name, has[i]);
      }
    }
    binding[wanted.name] = {step.name};
    return true;
  }

  bool has_attribute(const Condition& condition, const Step& step) const {
    const std::vector<Parameter>& parameters = shapes_.steps.at(step.name).parameters;
    const auto parameter = std::ranges::find(parameters, condition.name, &Parameter::name);
    if (parameter == parameters.end()) return true;
    const Arg* given =
        find_arg(step, static_cast<size_t>(parameter - parameters.begin()), condition.name);
    return given != nullptr && std::ranges::count(condition.passes_with, python_arg(*given)) == 0;
  }

  bool has_values(const Condition& condition, const Ref& ref) const {
    // What a step computes is not known here, so it is given the benefit of the doubt.
    const Input* input = find_input(case_, ref.name);
    return input == nullptr ||
           std::ranges::count(value_classes(*input), condition.values.at(0)) > 0;
  }

  bool meets_conditions(const Binding& binding) const {
    return std::ranges::all_of(fault_.conditions, [&](const Condition& condition) {
      const auto bound = binding.find(condition.of);
      if (bound == binding.end()) return true;
      if (condition.quantity == Quantity::value_class) return has_values(condition, bound->second);
      if (condition.quantity == Quantity::symbolic) return samples_of(case_) > 1;
      if (condition.quantity == Quantity::attribute)
        return has_attribute(condition, *find_step(case_, bound->second.name));
      const TensorType* type = type_of(case_, shapes_, bound->second);
      return type == nullptr || allows(condition, *type);
    });
  }

  const KnownFault& fault_;
  const Case& case_;
  const Evaluation& shapes_;
};

std::set<std::string> traits_of(const Case& c) {
  std::set<std::string> traits;
  for (const Input& input : c.inputs) {
    for (std::string& each : extreme_classes(input)) traits.insert(std::move(each));
    traits.emplace(name(input.spec.type.dtype));
    if (numel(input.spec.type.shape) == 0) traits.emplace("empty");
    if (!input.sweep.empty()) traits.emplace("symbolic");
  }
  return traits;
}

/// What reduction could not take away is needed, even where no condition says so: a large size,
/// and, until conditions have been looked for, dtypes and special values.
bool could_meet(const KnownFault& fault, const Case& c) {
  if (input_bytes(fault.reduced) > std::max<int64_t>(input_bytes(c), 1 << 10) * 64) return false;
  return fault.bounded || std::ranges::includes(traits_of(c), traits_of(fault.reduced));
}

}  // namespace

KnownFault known_fault(const Finding& finding) {
  return {finding.reduced, finding.result, finding.conditions, finding.failing_siblings,
 finding.depth != Depth::reduced};
}

bool is_instance(const KnownFault& fault, const Case& c, const Evaluation& shapes,
                 const Result& result) {
  const auto is_of_values = [](const Result& each) {
    return each.mismatch && each.mismatch->bad > 0;
  };
  // Later steps turn wrong values into NaN, and back.
  const bool alike =
      same_fault(fault.result, result) || (fault.result.verdict == result.verdict &&
                                           is_of_values(fault.result) && is_of_values(result));
  if (!alike || !could_meet(fault, c)) return false;
  const Matcher matcher(fault, c, shapes);
  const auto of_output =
      std::ranges::find(fault.conditions, Quantity::data_dependent, &Condition::quantity);
  const bool by_kind = of_output != fault.conditions.end() &&
                       std::ranges::count(fault.conditions, of_output->of, &Condition::of) > 1;
  return (by_kind && matcher.has_such_output(of_output->of)) || matcher.embed(0, {});
}

}  // namespace opcliff
