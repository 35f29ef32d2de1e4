// Changes to which steps a case has.
#include <algorithm>

#include "catalog/catalog.h"
#include "graph/edit.h"
#include "hunt/changes.h"
#include "ops/kin.h"

namespace opcliff::changes {
namespace {

std::vector<Ref> computed(const Traced& t) {
  std::vector<Ref> values = t.tensors_before(t.c.steps.size());
  std::erase_if(values, [&](const Ref& value) { return find_input(t.c, value.name) != nullptr; });
  return values;
}

/// Adds a copy of a step that takes `operand` first, straight before the step at `place`.
Ref copy_step(Case& c, const std::string& step, const Ref& operand, size_t place) {
  Step copy = *find_step(c, step);
  copy.name = unused_name(c, "again");
  copy.args[0] = operand;
  c.steps.insert(c.steps.begin() + static_cast<ptrdiff_t>(place), copy);
  return {copy.name};
}

/// Calls `op`, or any common operator, on `operand`. The result takes the place of `replaced`.
Change calling(const std::string& op, const Ref& operand, const TensorType& type,
               const Ref& replaced) {
  return [=](Case& c, Random& random) {
    std::optional<Extension> more = extension_of(c, operand, type, random.bits(), op);
    if (!more) return;
    redirect(c, replaced, more->result);
    c.inputs.insert(c.inputs.end(), more->inputs.begin(), more->inputs.end());
    c.steps.insert(place_after(c, replaced), more->steps.begin(), more->steps.end());
  };
}

Changes additions(const Traced& t, const std::string& op) {
  Changes changes;
  for (const Ref& value : t.tensors_before(t.c.steps.size())) {
    // An optimiser mostly starts from the last step of a pattern, and follows first operands.
    const bool is_first = !t.c.inputs.empty() && value.name == t.c.inputs[0].name;
    changes.insert(changes.end(), is_first ? 4 : 1, calling(op, value, *t.type(value), value));
  }
  return changes;
}

/// The operators of a case that is short enough for a tangle of them to be much like it.
std::vector<std::string> few_operators_of(const Case& c) {
  constexpr size_t kMostRedrawnSteps = 4;
  std::vector<std::string> ops;
  for (const Step& step : c.steps) ops.emplace_back(base_name(step.op));
  if (ops.size() > kMostRedrawnSteps || !std::ranges::all_of(ops, can_be_chained)) ops.clear();
  return ops;
}

void redraw(Case& c, std::span<const std::string> ops, Random& random) {
  std::optional<Case> tangle = tangle_of(ops, random.bits());
  if (!tangle) return;
  tangle->id = c.id;
  c = std::move(*tangle);
}

}  // namespace

Changes counterpart(const Traced& t) {
  Changes changes;
  for (size_t i = 0; i < t.c.steps.size(); ++i) {
    // Those that scatter differ in what they leave undefined.
    const std::vector<Step> others = siblings(t.c.steps[i]);
    if (others.empty() || !is_common(t.c.steps[i].op)) continue;
    changes.emplace_back([i, others](Case& c, Random& random) {
      Args& args = (c.steps[i] = random.pick(others)).args;
      // The order of its operands may matter, where that of the first step's did not.
      if (args.size() == 2 && args[0].is<Ref>() && args[1].is<Ref>() && random.chance(0.4))
        std::swap(args[0], args[1]);
    });
  }
  return changes;
}

Changes second_consumer(const Traced& t) {
  Changes changes;
  for (const Ref& value : t.intermediates()) {
    changes.emplace_back([value](Case& c, Random&) { c.outputs.push_back(value); });
    changes.emplace_back([value](Case& c, Random&) {
      c.steps.push_back({unused_name(c, "also"), "aten::add.Tensor", {value, int64_t{1}}});
      c.outputs.push_back({c.steps.back().name});
    });
    // Its last direct use is then not the last of its memory.
    changes.emplace_back([value](Case& c, Random&) {
      const Ref view{unused_name(c, "seen")};
      c.steps.insert(place_after(c, value), {view.name, "aten::unsqueeze", {value, int64_t{0}}});
      c.steps.push_back({unused_name(c, "also"), "aten::add.Tensor", {view, int64_t{1}}});
      c.outputs.push_back({c.steps.back().name});
    });
  }
  // A rewrite may change a weight, or reuse an input's memory, that something else still needs.
  for (const Input& input : t.c.inputs) {
    changes.emplace_back([name = input.name](Case& c, Random&) {
      c.steps.push_back({unused_name(c, "also"), "aten::add.Tensor", {Ref{name}, int64_t{1}}});
      c.outputs.push_back({c.steps.back().name});
    });
  }
  return changes;
}

/// The result goes into a step whose operands have an order, which a rewrite must keep as it puts
/// another in the result's place.
Changes result_used(const Traced& t) {
  const TensorType* type = t.type(t.c.outputs[0]);
  if (type == nullptr || type->dtype == Dtype::boolean || type->shape.empty()) return {};
  Changes changes;
  for (const bool joins : {false, true}) {
    changes.emplace_back([joins, own = *type](Case& c, Random& random) {
      Args operands = {c.outputs[0], add_argument(c, own)};
      if (random.chance(0.3)) operands.emplace_back(c.outputs[0]);
      if (random.chance(0.3)) std::swap(operands[0], operands[1]);
      c.outputs[0] = {unused_name(c, "used")};
      c.steps.push_back({c.outputs[0].name, joins ? "aten::cat.default" : "aten::sub.Tensor",
                         joins ? Args{operands} : Args{operands[0], operands[1]}});
    });
  }
  return changes;
}

/// An input is made inside the graph, of one number, so that what takes it may be folded.
Changes filled_operand(const Traced& t) {
  Changes changes;
  for (const size_t input : t.c.inputs.size() > 1 ? t.plain_inputs() : std::vector<size_t>()) {
    const TensorType& type = t.c.inputs[input].spec.type;
    if (!is_float(type.dtype)) continue;
    changes.emplace_back([input, type](Case& c, Random& random) {
      const Ref level{unused_name(c, "level")};
      redirect(c, {c.inputs[input].name}, level);
      c.steps.insert(c.steps.begin(),
                     {level.name,
                      "aten::full.default",
                      {int_list(type.shape), random.pick(std::array{1.0, 1.5, -2.0})},
                      {{"dtype", type.dtype}}});
    });
  }
  return changes;
}

/// To a wider float and back, which changes no value.
Changes cast_between(const Traced& t) {
  Changes changes;
  for (const Ref& value : t.intermediates()) {
    const Dtype own = t.type(value)->dtype;
    if (!is_float(own) || own == Dtype::float64) continue;
    const Dtype wider = own == Dtype::float32 ? Dtype::float64 : Dtype::float32;
    changes.emplace_back([value, own, wider](Case& c, Random&) {
      put_after(c, put_after(c, value, "aten::to.dtype", {wider}), "aten::to.dtype", {own});
    });
  }
  return changes;
}

/// One of the steps that optimisers fuse into a neighbour, after which a later rewrite may overlook
/// it.
Changes step_between(const Traced& t) {
  const std::vector<std::pair<std::string, Args>> fusable = {
      {"aten::relu.default", {}}, {"aten::hardtanh.default", {}}, {"aten::sigmoid.default", {}},
      {"aten::neg.default", {}},  {"aten::mul.Tensor", {-1.5}},   {"aten::add.Tensor", {0.5}}};
  Changes changes;
  for (const Ref& value : t.intermediates()) {
    if (!is_float(t.type(value)->dtype)) continue;
    for (const auto& step : fusable) {
      changes.emplace_back(
          [value, step](Case& c, Random&) { put_after(c, value, step.first, step.second); });
    }
  }
  return changes;
}

/// A common operator goes before a step, between two, or after the last.
Changes added_step(const Traced& t) { return additions(t, {}); }

/// An operator that the backend has looked for is added, or takes a step's place. Few operators
/// keep their operand's shape, so the steps are also drawn afresh around it.
Changes wanted_step(const Traced& t) {
  Changes changes;
  for (const std::string& op : t.looked_for) {
    std::ranges::move(additions(t, op), std::back_inserter(changes));
    for (size_t i = 0; i < t.c.steps.size(); ++i) {
      const Ref made{t.c.steps[i].name};
      if (t.operand(i) != nullptr && t.type(made) != nullptr && base_name(t.c.steps[i].op) != op)
        changes.push_back(calling(op, refs_of(t.c.steps[i])[0], *t.operand(i), made));
    }
    const std::vector<std::string> own = few_operators_of(t.c);
    changes.insert(changes.end(), own.empty() ? 0 : 8, [op, own](Case& c, Random& random) {
      std::vector<std::string> ops = own;
      ops.insert(ops.begin() + (random.chance(0.6) ? 0 : random.between(0, std::ssize(ops))), op);
      redraw(c, ops, random);
    });
  }
  return changes;
}

/// The same operators in a new tangle, which may differ in many things at once.
Changes drawn_afresh(const Traced& t) {
  constexpr size_t kTanglesOfACase = 48;
  const std::vector<std::string> ops = few_operators_of(t.c);
  return Changes(ops.empty() || t.keeps_sizes ? 0 : kTanglesOfACase,
                 [ops](Case& c, Random& random) { redraw(c, ops, random); });
}

/// All the steps come twice, and the two sets share some of their inputs. A rewrite of one may
/// change a weight that the other needs, or take the other's result for its own.
Changes doubled(const Traced& t) {
  constexpr size_t kMostDoubledSteps = 6;
  const Change change = [](Case& c, Random& random) {
    Case other = c;
    for (const Input& input : std::vector(c.inputs)) {
      if (random.chance(0.5)) continue;
      Input own = input;
      own.name = unused_name(c, input.name + "_twin");
      own.stream.clear();
      redirect(other, {input.name}, {own.name});
      c.inputs.push_back(std::move(own));
    }
    for (const Step& step : std::vector(c.steps)) {
      const std::string name = unused_name(c, step.name + "_twin");
      rename(other, step.name, name);
      c.steps.push_back(*find_step(other, name));
    }
    c.outputs.insert(c.outputs.end(), other.outputs.begin(), other.outputs.end());
  };
  return Changes(t.c.steps.size() > kMostDoubledSteps ? 0 : 4, change);
}

/// An optimiser keeps one of two weights that it takes to be the same. This pair has the same
/// values, in another dtype or shape; or the same type, and nearly all of its values.
Changes alike_weight(const Traced& t) {
  Changes changes;
  for (const size_t input : t.plain_inputs()) {
    const TensorSpec& spec = t.c.inputs[input].spec;
    if (!spec.constant || !is_float(spec.type.dtype)) continue;
    changes.emplace_back([input](Case& c, Random& random) {
      Input& own = c.inputs[input];
      own.spec.fill = RandInt{1, 4};
      Input twin = own;
      twin.name = unused_name(c, "alike");
      twin.stream = own.stream.empty() ? own.name : own.stream;
      Shape& shape = twin.spec.type.shape;
      switch (random.between(0, 3)) {
        case 0: twin.spec.sprinkle = {2.5}; break;
        case 1: shape.insert(random.chance(0.5) ? shape.begin() : shape.end(), 1); break;
        default: twin.spec.type.dtype = random.chance(0.7) ? Dtype::int64 : Dtype::float64;
      }
      c.inputs.push_back(twin);
      // The other operand takes the weight's dtype, and ties it to the rest of the graph.
      const Ref sign{unused_name(c, "sign")};
      const Ref scaled{unused_name(c, "scaled")};
      c.steps.push_back({sign.name, "aten::gt.Scalar", {c.outputs[0], int64_t{0}}});
      c.steps.push_back({scaled.name, "aten::mul.Tensor", {sign, Ref{twin.name}}});
      c.outputs.push_back(scaled);
    });
  }
  return changes;
}

Changes dropped_step(const Traced& t) {
  Changes changes;
  for (const Ref& value : t.c.steps.size() > 1 ? computed(t) : std::vector<Ref>()) {
    const std::vector<Ref> operands = refs_of(*find_step(t.c, value.name));
    if (operands.empty() || t.type(operands[0]) == nullptr) continue;
    changes.emplace_back([value, to = operands[0]](Case& c, Random&) { redirect(c, value, to); });
  }
  return changes;
}

/// What one operand of a step has been through is done to another as well.
Changes mirrored_step(const Traced& t) {
  Changes changes;
  for (size_t i = 0; i < t.c.steps.size(); ++i) {
    const std::vector<Ref> operands = refs_of(t.c.steps[i]);
    for (const Ref& made : operands) {
      const Step* maker = find_step(t.c, made.name);
      if (maker == nullptr || made.index >= 0 || maker->args.empty() || !maker->args[0].is<Ref>())
        continue;
      const TensorType* taken = t.type(*maker->args[0].get<Ref>());
      for (const Ref& other : operands) {
        if (taken == nullptr || find_input(t.c, other.name) == nullptr) continue;
        changes.emplace_back([i, made, other, type = *taken](Case& c, Random&) {
          const Ref mirrored = copy_step(c, made.name, add_argument(c, type), i);
          walk(c.steps[i + 1], [&](Arg& arg) {
            if (arg == Arg(other)) arg = mirrored;
          });
        });
      }
    }
  }
  return changes;
}

/// A second call that differs from the last in one argument, so that the two must not be merged.
Changes twin_step(const Traced& t) {
  const Step& last = t.c.steps.back();
  if (last.args.empty() || !last.args[0].is<Ref>()) return {};
  Changes changes;
  for (const auto list : {another_axis, another_number, another_setting, swapped_operands}) {
    changes.emplace_back([differences = list(t), last](Case& c, Random& random) {
      for (size_t tries = differences.size(); tries > 0; --tries) {
        Case other = c;
        random.pick(differences)(other, random);
        Step twin = other.steps.back();
        if (twin.args == last.args && twin.kwargs == last.kwargs) continue;
        twin.name = unused_name(c, "twin");
        c.inputs = other.inputs;
        c.steps.push_back(twin);
        c.outputs.push_back({twin.name});
        return;
      }
    });
  }
  return changes;
}

/// A step is run again at the end, which a further change may keep from giving the same.
Changes repeated_step(const Traced& t) {
  Changes changes;
  for (const Ref& value : computed(t)) {
    const Step& step = *find_step(t.c, value.name);
    if (value.index >= 0 || step.args.empty() || !step.args[0].is<Ref>()) continue;
    changes.emplace_back([value, operand = *step.args[0].get<Ref>()](Case& c, Random&) {
      c.outputs.push_back(copy_step(c, value.name, operand, c.steps.size()));
    });
  }
  return changes;
}

/// Where two steps take one result, the second takes that of the same operator on another tensor,
/// or on the same one, which a further change may keep from giving the same.
Changes unshared_step(const Traced& t) {
  Changes changes;
  for (const Ref& value : computed(t)) {
    const Step& maker = *find_step(t.c, value.name);
    const auto reads = [&](const Step& step) { return std::ranges::count(refs_of(step), value); };
    const Ref* operand = maker.args.empty() ? nullptr : maker.args[0].get<Ref>();
    if (operand == nullptr || t.type(*operand) == nullptr) continue;
    // The other results of its step are uses of that step too.
    ptrdiff_t uses = value.index > 0 ? 1 : 0;
    for (size_t i = 0; i < t.c.steps.size(); ++i) {
      uses += reads(t.c.steps[i]);
      if (uses < 2 || reads(t.c.steps[i]) == 0) continue;
      changes.emplace_back(
          [i, value, own = *operand, type = *t.type(*operand)](Case& c, Random& random) {
            const Ref other = random.chance(0.6) ? add_argument(c, type) : own;
            const Ref again{copy_step(c, value.name, other, i).name, value.index};
            Arg* last = nullptr;
            walk(c.steps[i + 1], [&](Arg& arg) { last = arg == Arg(value) ? &arg : last; });
            *last = again;
          });
    }
  }
  return changes;
}

/// An input becomes one of two results of a step, and one of its uses takes the other. They differ,
/// though they have one maker.
Changes sibling_result(const Traced& t) {
  Changes changes;
  for (const size_t input : t.plain_inputs()) {
    changes.emplace_back([input](Case& c, Random& random) {
      const Ref own{c.inputs[input].name};
      std::vector<Arg*> uses;
      for (Step& step : c.steps) {
        walk(step, [&](Arg& arg) {
          if (arg == Arg(own)) uses.push_back(&arg);
        });
      }
      if (uses.size() < 2) return;
      const std::string pair = unused_name(c, "pair");
      for (Arg* use : uses) *use = Ref{pair, 0};
      *random.pick(uses) = Ref{pair, 1};
      Shape& shape = c.inputs[input].spec.type.shape;
      shape.insert(shape.begin(), 2);
      c.steps.insert(c.steps.begin(), {pair, "aten::unbind.int", {own, int64_t{0}}});
    });
  }
  return changes;
}

}  // namespace opcliff::changes
