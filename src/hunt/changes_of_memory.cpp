// Changes to which values share memory, and to what writes to it.
#include <algorithm>

#include "graph/edit.h"
#include "hunt/changes.h"
#include "support/text.h"

namespace opcliff::changes {
namespace {

/// Whether such a step gives a view or a copy is up to strides, which a backend may choose.
bool may_view_or_copy(const Traced& t) {
  return std::ranges::any_of(t.c.steps, [&](const Step& step) {
    return t.shapes.steps.at(step.name).happens_to_alias ||
           std::ranges::count(std::array{"reshape", "flatten", "contiguous", "to"},
                              base_name(step.op)) > 0;
  });
}

/// Some writes read what they replace, and others leave nothing of it.
Step any_write(Case& c, const Ref& value, const TensorType& type, Random& random) {
  const std::string name = unused_name(c, "write");
  switch (random.between(0, 5)) {
    case 0: return {name, "aten::zero_.default", {value}};
    case 1: return {name, "aten::fill_.Scalar", {value, int64_t{2}}};
    case 2: return {name, "aten::copy_.default", {value, add_argument(c, type)}};
    case 3: return {name, "aten::add_.Tensor", {value, int64_t{2}}};
    default: return {name, "aten::mul_.Tensor", {value, int64_t{2}}};
  }
}

}  // namespace

/// A tensor is written to after a step has read or made it, and so is not what a later step may be
/// taken to see.
Changes write_between(const Traced& t) {
  if (may_view_or_copy(t)) return {};
  Changes changes;
  for (size_t step = 0; step < t.c.steps.size(); ++step) {
    std::vector<Ref> values = refs_of(t.c.steps[step]);
    values.push_back({t.c.steps[step].name});
    for (const Ref& value : values) {
      if (t.type(value) == nullptr || !is_float(t.type(value)->dtype)) continue;
      changes.emplace_back([step, value, type = *t.type(value)](Case& c, Random& random) {
        const Step write = any_write(c, value, type, random);
        c.steps.insert(c.steps.begin() + static_cast<ptrdiff_t>(step) + 1, write);
        // A weight keeps the write for the next call.
        if (const Input* input = find_input(c, value.name); input && input->spec.constant)
          c.later_calls.emplace_back();
        // The same call then gives another result.
        if (Step again = c.steps[step]; again.name != value.name && random.chance(0.4)) {
          again.name = unused_name(c, "again");
          c.outputs.push_back({again.name});
          c.steps.push_back(std::move(again));
        }
        // A step that only copied its operand must not share this write with it.
        if (find_input(c, value.name) == nullptr && std::ranges::count(c.outputs, value) == 0 &&
            random.chance(0.5))
          c.outputs.push_back(value);
      });
    }
  }
  return changes;
}

/// A step writes its result over its first operand, which others may read.
Changes step_in_place(const Traced& t) {
  if (may_view_or_copy(t)) return {};
  const auto owns_its_memory = [&](const Ref& value) {
    return find_input(t.c, value.name) != nullptr || !t.shapes.steps.at(value.name).makes_views;
  };
  Changes changes;
  for (size_t i = 0; i < t.c.steps.size(); ++i) {
    const Step& step = t.c.steps[i];
    const std::string op(base_name(step.op));
    const std::vector<Ref> operands = refs_of(step);
    if (operands.empty()) continue;
    // Eager PyTorch leaves a write undefined if it overlaps another operand.
    const bool writes_values =
        contains(" add sub mul div neg abs relu sigmoid tanh exp clamp hardtanh masked_fill ",
                 " " + op + " ") &&
        std::ranges::all_of(operands, owns_its_memory);
    const bool writes_shape = contains(" transpose t squeeze unsqueeze ", " " + op + " ") &&
                              find_input(t.c, operands[0].name) == nullptr && operands[0].index < 0;
    if (!writes_values && !writes_shape) continue;
    if (const Input* input = find_input(t.c, operands[0].name); input && input->spec.constant)
      continue;
    changes.emplace_back([i, op](Case& c, Random&) { c.steps[i].op = "aten::" + op + "_"; });
  }
  return changes;
}

/// An input becomes a view of a computed tensor that is still needed afterwards. So it may start
/// further on, have gaps, and is no memory for a step to reuse.
Changes viewed_operand(const Traced& t) {
  Changes changes;
  for (const size_t input : t.plain_inputs()) {
    const TensorSpec& spec = t.c.inputs[input].spec;
    if (spec.type.shape.empty() || !is_float(spec.type.dtype)) continue;
    changes.emplace_back([input](Case& c, Random& random) {
      Shape& shape = c.inputs[input].spec.type.shape;
      const int64_t axis = random.chance(0.5) ? 0 : random.between(0, std::ssize(shape) - 1);
      const int64_t start = random.between(0, 1);
      shape[static_cast<size_t>(axis)] += start;
      const Ref whole = put_after(c, {c.inputs[input].name}, "aten::mul.Tensor", {int64_t{2}});
      put_after(c, whole, "aten::slice.Tensor", {axis, start});
      c.steps.push_back({unused_name(c, "also"), "aten::add.Tensor", {whole, int64_t{1}}});
      c.outputs.push_back({c.steps.back().name});
    });
  }
  return changes;
}

}  // namespace opcliff::changes
