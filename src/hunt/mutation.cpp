#include "hunt/mutation.h"

#include <algorithm>
#include <array>

#include "graph/edit.h"
#include "graph/libraries.h"

namespace opcliff {
namespace {

constexpr std::array<std::pair<std::string_view, std::string_view>, 7> kCounterparts = {{
    {"aten::add.Tensor", "aten::sub.Tensor"},
    {"aten::mul.Tensor", "aten::div.Tensor"},
    {"aten::sum.dim_IntList", "aten::mean.dim"},
    {"aten::amax.default", "aten::amin.default"},
    {"aten::maximum.default", "aten::minimum.default"},
    {"aten::softmax.int", "aten::log_softmax.int"},
    {"aten::sigmoid.default", "aten::tanh.default"},
}};

/// Lists the changes of each kind that a case allows.
class Mutations {
 public:
  using Change = std::function<void(Case&)>;
  using Changes = std::vector<Change>;

  Mutations(const Case& c, const Evaluation& shapes) : case_(c), shapes_(shapes) {}

  Changes another_axis() const {
    Changes changes;
    for_arguments([&](size_t step, size_t position, const std::string& name, const Arg& arg) {
      const Args* list = arg.get<Args>();
      const bool listed = list != nullptr && list->size() == 1;
      const auto* axis = (listed ? list->front() : arg).get<int64_t>();
      const int64_t rank = rank_of_operand(case_.steps[step]);
      if (!name.starts_with("dim") || axis == nullptr) return;
      for (int64_t other = 0; other < rank; ++other) {
        if (other == *axis || other == *axis + rank) continue;
        changes.push_back(setting(step, position, listed ? int_list({other}) : Arg(other)));
      }
    });
    // A reduced axis that is dropped may still broadcast, along another.
    for_arguments([&](size_t step, size_t position, const std::string& name, const Arg& arg) {
      if (name == "keepdim" && arg == Arg(true)) changes.push_back(setting(step, position, false));
    });
    return changes;
  }

  Changes another_number() const {
    Changes changes;
    for_arguments([&](size_t step, size_t position, const std::string& name, const Arg& arg) {
      if (name != "other" && name != "exponent" && name != "min" && name != "max") return;
      if (const auto* whole = arg.get<int64_t>())
        changes.push_back(setting(step, position, *whole + 1));
      if (const auto* real = arg.get<double>()) {
        for (const double other : {*real * 1.125, *real + 1, -*real})
          changes.push_back(setting(step, position, other));
      }
    });
    return changes;
  }

  Changes swapped_operands() const {
    Changes changes;
    for (size_t i = 0; i < case_.steps.size(); ++i) {
      const Args& args = case_.steps[i].args;
      if (args.size() < 2 || !args[0].is<Ref>() || !args[1].is<Ref>() || args[0] == args[1])
        continue;
      changes.emplace_back([i](Case& c) { std::swap(c.steps[i].args[0], c.steps[i].args[1]); });
    }
    return changes;
  }

  Changes counterpart() const {
    Changes changes;
    for (size_t i = 0; i < case_.steps.size(); ++i) {
      for (const auto& [one, other] : kCounterparts) {
        const std::string& op = case_.steps[i].op;
        if (op != one && op != other) continue;
        changes.emplace_back([i, to = op == one ? other : one](Case& c) { c.steps[i].op = to; });
      }
    }
    return changes;
  }

  /// A step takes an earlier tensor of the same type, where a pattern has two uses of one.
  Changes rewired() const {
    Changes changes;
    for_arguments([&](size_t step, size_t position, const std::string&, const Arg& arg) {
      const auto type = arg.is<Ref>() ? type_of(*arg.get<Ref>()) : std::nullopt;
      if (!type) return;
      for (const Ref& other : tensors_before(step)) {
        if (Arg(other) != arg && type_of(other) == type)
          changes.push_back(setting(step, position, other));
      }
    });
    return changes;
  }

  Changes constant_operand() const {
    Changes changes;
    for (size_t i = 1; i < case_.inputs.size(); ++i) {
      changes.emplace_back(
          [i](Case& c) { c.inputs[i].spec.constant = !c.inputs[i].spec.constant; });
    }
    return changes;
  }

  /// An input loses an axis to broadcasting, or gains one that the others are broadcast along.
  Changes broadcast_operand() const {
    Changes changes;
    for_plain_inputs([&](size_t input, const Shape& shape) {
      const auto add = [&](const Shape& to) {
        changes.emplace_back([input, to](Case& c) { c.inputs[input].spec.type.shape = to; });
      };
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        Shape narrower = shape;
        narrower[axis] = 1;
        if (narrower != shape) add(narrower);
      }
      Shape wider = shape;
      wider.insert(wider.begin(), rank_of_largest() + 1 - shape.size(), 1);
      wider[0] = 2;
      add(wider);
    });
    return changes;
  }

  Changes permuted_input() const {
    Changes changes;
    for_plain_inputs([&](size_t input, const Shape& shape) {
      for (size_t axis = 1; axis < shape.size(); ++axis) {
        Shape stored = shape;
        std::swap(stored[axis - 1], stored[axis]);
        changes.emplace_back([input, stored, axis = static_cast<int64_t>(axis)](Case& c) {
          c.inputs[input].spec.type.shape = stored;
          put_after(c, {c.inputs[input].name}, "aten::transpose.int", {axis - 1, axis});
        });
      }
    });
    return changes;
  }

  Changes second_consumer() const {
    Changes changes;
    for (const Ref& value : intermediates()) {
      changes.emplace_back([value](Case& c) { c.outputs.push_back(value); });
      changes.emplace_back([value](Case& c) {
        c.steps.push_back({unused_name(c, "also"), "aten::add.Tensor", {value, int64_t{1}}});
        c.outputs.push_back({c.steps.back().name});
      });
    }
    return changes;
  }

  /// To a wider float and back, which changes no value.
  Changes cast_between() const {
    Changes changes;
    for (const Ref& value : intermediates()) {
      const Dtype own = type_of(value)->dtype;
      if (!is_float(own) || own == Dtype::float64) continue;
      const Dtype wider = own == Dtype::float32 ? Dtype::float64 : Dtype::float32;
      changes.emplace_back([value, own, wider](Case& c) {
        put_after(c, put_after(c, value, "aten::to.dtype", {wider}), "aten::to.dtype", {own});
      });
    }
    return changes;
  }

 private:
  static Change setting(size_t step, size_t position, Arg value) {
    return [step, position, value = std::move(value)](Case& c) {
      c.steps[step].args[position] = value;
    };
  }

  /// Adds a step on `value`, whose result takes its place in every other.
  static Ref put_after(Case& c, const Ref& value, const std::string& op, Args args) {
    const Ref made{unused_name(c, "changed")};
    redirect(c, value, made);
    args.insert(args.begin(), value);
    const auto maker = std::ranges::find(c.steps, value.name, &Step::name);
    c.steps.insert(maker == c.steps.end() ? c.steps.begin() : std::next(maker),
                   {made.name, op, std::move(args)});
    return made;
  }

  /// Nothing for a step with several results, named whole.
  std::optional<TensorType> type_of(const Ref& ref) const {
    if (const Input* input = find_input(case_, ref.name)) return input->spec.type;
    if (is_several(shapes_, ref)) return std::nullopt;
    return shapes_.steps.at(ref.name).results.at(static_cast<size_t>(std::max(ref.index, 0)));
  }

  int64_t rank_of_operand(const Step& step) const {
    const std::vector<Ref> operands = refs_of(step);
    const auto type = operands.empty() ? std::nullopt : type_of(operands[0]);
    return type ? std::ssize(type->shape) : 0;
  }

  size_t rank_of_largest() const {
    size_t rank = 0;
    for (const Input& input : case_.inputs) rank = std::max(rank, input.spec.type.shape.size());
    return rank;
  }

  std::vector<Ref> tensors_before(size_t step) const {
    std::vector<Ref> values;
    for (const Input& input : case_.inputs) values.push_back({input.name});
    for (size_t i = 0; i < step; ++i) values.push_back({case_.steps[i].name});
    std::erase_if(values, [&](const Ref& value) { return !type_of(value); });
    return values;
  }

  std::vector<Ref> intermediates() const {
    std::vector<Ref> values = tensors_before(case_.steps.size() - 1);
    std::erase_if(values, [&](const Ref& value) {
      return find_input(case_, value.name) != nullptr ||
             std::ranges::count(case_.outputs, value) > 0;
    });
    return values;
  }

  /// Each positional argument of each step, with its parameter's name.
  template <class Visit>
  void for_arguments(Visit visit) const {
    for (size_t i = 0; i < case_.steps.size(); ++i) {
      const Step& step = case_.steps[i];
      const std::vector<Parameter>& parameters = shapes_.steps.at(step.name).parameters;
      for (size_t j = 0; j < std::min(step.args.size(), parameters.size()); ++j)
        visit(i, j, parameters[j].name, step.args[j]);
    }
  }

  /// Those whose recipe holds for any shape.
  template <class Visit>
  void for_plain_inputs(Visit visit) const {
    for (size_t i = 0; i < case_.inputs.size(); ++i) {
      const TensorSpec& spec = case_.inputs[i].spec;
      if (spec.layout == Layout::contiguous && !std::holds_alternative<Given>(spec.fill))
        visit(i, spec.type.shape);
    }
  }

  const Case& case_;
  const Evaluation& shapes_;
};

struct MutationKind {
  const char* name;
  Mutations::Changes (Mutations::*list)() const;
  /// Most patterns have conditions on axes and shapes.
  size_t weight = 1;
};

constexpr MutationKind kMutationKinds[] = {
    {"axis", &Mutations::another_axis, 3},      {"broadcast", &Mutations::broadcast_operand, 3},
    {"number", &Mutations::another_number},     {"swapped", &Mutations::swapped_operands},
    {"counterpart", &Mutations::counterpart},   {"rewired", &Mutations::rewired},
    {"constant", &Mutations::constant_operand}, {"permuted", &Mutations::permuted_input},
    {"consumer", &Mutations::second_consumer},  {"cast", &Mutations::cast_between},
};

}  // namespace

bool can_be_mutated(const Case& c, const Evaluation& shapes) {
  return std::ranges::none_of(c.steps, [&](const Step& step) {
    const std::vector<TensorType>& results = shapes.steps.at(step.name).results;
    const bool casts = base_name(step.op) == "_to_copy" || base_name(step.op) == "to";
    return writes_in_place(step) || is_of_quantisation(step.op) ||
           (casts && is_integer(results.at(0).dtype));
  });
}

Case mutated(const Case& c, const Evaluation& shapes, Random& random) {
  const Mutations mutations(c, shapes);
  std::vector<std::pair<const char*, Mutations::Changes>> kinds;
  for (const MutationKind& kind : kMutationKinds) {
    const Mutations::Changes changes = (mutations.*kind.list)();
    if (!changes.empty()) kinds.insert(kinds.end(), kind.weight, {kind.name, changes});
  }
  if (kinds.empty()) return c;
  const auto [name, changes] = random.pick(kinds);
  Case changed = c;
  random.pick(changes)(changed);
  changed.id += std::string("+") + name;
  return pruned(std::move(changed));
}

}  // namespace opcliff
