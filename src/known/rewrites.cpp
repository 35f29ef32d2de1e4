#include "known/rewrites.h"

#include <algorithm>
#include <array>

#include "graph/edit.h"
#include "known/condition.h"
#include "oracle/traits.h"
#include "support/text.h"

namespace opcliff {
namespace {

using Replacement = std::vector<Step>;

/// Replaces each step for which `rule` gives others. The last of them takes the step's name.
template <class Rule>
std::optional<Case> replace_steps(const Case& c, const Evaluation& shapes, Rule rule) {
  Case result = c;
  result.steps.clear();
  bool changed = false;
  for (const Step& step : c.steps) {
    const StepTrace& trace = shapes.steps.at(step.name);
    const bool plain = !step.module && !step.args.empty() && step.args[0].is<Ref>() &&
                       trace.results.size() == 1 && !trace.several &&
                       !trace.calls[0].operands.empty();
    Replacement steps = plain ? rule(step, trace.calls[0]) : Replacement();
    changed = changed || !steps.empty();
    if (steps.empty()) steps.push_back(step);
    steps.back().name = step.name;
    std::ranges::move(steps, std::back_inserter(result.steps));
  }
  return changed ? std::optional(result) : std::nullopt;
}

std::vector<int64_t> axes_of(const Step& step, int64_t rank) {
  std::vector<int64_t> axes;
  if (const Arg* dim = find_arg(step, 1, "dim")) {
    walk(*dim, [&](const Arg& arg) {
      if (const auto* axis = arg.get<int64_t>()) axes.push_back(*axis < 0 ? *axis + rank : *axis);
    });
  }
  std::ranges::sort(axes);
  return axes;
}

std::optional<Case> sum_as_matmul(const Case& c, const Evaluation& shapes) {
  return replace_steps(c, shapes, [&](const Step& step, const Call& call) -> Replacement {
    const std::string_view base = base_name(step.op);
    const TensorType& input = call.operands[0];
    const int64_t rank = std::ssize(input.shape);
    const std::vector<int64_t> axes = axes_of(step, rank);
    if ((base != "sum" && base != "mean") || rank == 0 || !is_float(input.dtype) ||
        input.dtype != call.results[0].dtype || axes.size() > 1 || (axes.empty() && rank > 1)) {
      return {};
    }
    const int64_t axis = axes.empty() ? 0 : axes[0];
    const int64_t length = input.shape[static_cast<size_t>(axis)];
    const double weight = base == "sum" ? 1.0 : 1.0 / static_cast<double>(length);
    Replacement steps;
    Arg operand = step.args[0];
    if (axis != rank - 1) {
      steps.push_back({unused_name(c, step.name + "_moved"),
                       "aten::movedim.int",
                       {operand, axis, int64_t{-1}}});
      operand = Ref{steps.back().name};
    }
    const Ref weights{unused_name(c, step.name + "_weights")};
    const Ref product{unused_name(c, step.name + "_product")};
    steps.push_back(
        {weights.name, "aten::new_full.default", {operand, int_list({length, 1}), weight}});
    steps.push_back({product.name, "aten::matmul.default", {operand, weights}});
    steps.push_back({"", "aten::reshape.default", {product, int_list(call.results[0].shape)}});
    return steps;
  });
}

std::optional<Case> fold_to_lower_rank(const Case& c, const Evaluation& shapes) {
  return replace_steps(c, shapes, [&](const Step& step, const Call& call) -> Replacement {
    const std::string_view base = base_name(step.op);
    const Shape& shape = call.operands[0].shape;
    const int64_t rank = std::ssize(shape);
    const std::vector<int64_t> axes = axes_of(step, rank);
    const auto product = [&](int64_t from, int64_t to) {
      return numel({shape.begin() + from, shape.begin() + to});
    };
    Step inner = step;
    Shape folded;
    if (rank < 3) return {};
    if (base == "instance_norm" || base == "batch_norm" || base == "group_norm") {
      folded = {shape[0], shape[1], product(2, rank)};
    } else if (terms_of(call) == 1 && call.operands.size() == 1 && step.args.size() == 1 &&
               rounding_of(call) != Rounding::exact && call.results[0].shape == shape) {
      folded = {numel(shape)};
    } else if (contains(" sum mean amax amin var std softmax log_softmax cumsum logsumexp ",
                        " " + std::string(base) + " ") &&
               step.args.size() > 1 && !axes.empty() &&
               axes.back() - axes[0] + 1 == std::ssize(axes)) {
      folded = {product(0, axes[0]), product(axes[0], axes.back() + 1),
                product(axes.back() + 1, rank)};
      inner.args[1] = step.args[1].is<int64_t>() ? Arg(int64_t{1}) : int_list({1});
    }
    if (folded.empty() || std::ssize(folded) >= rank) return {};
    const Ref flat{unused_name(c, step.name + "_folded")};
    inner.name = unused_name(c, step.name + "_result");
    inner.args[0] = flat;
    return {{flat.name, "aten::reshape.default", {step.args[0], int_list(folded)}},
            inner,
            {"", "aten::reshape.default", {Ref{inner.name}, int_list(call.results[0].shape)}}};
  });
}

/// Runs the whole graph on each half of the first axis. Whether rows are independent is for the
/// comparison with the original to show.
std::optional<Case> split_batch(const Case& c, const Evaluation& shapes) {
  const TensorType* output = type_of(c, shapes, c.outputs[0]);
  if (c.outputs.size() > 1 || output == nullptr || output->shape.empty() || output->shape[0] < 2 ||
      std::ranges::any_of(c.steps, writes_in_place)) {
    return std::nullopt;
  }
  const int64_t rows = output->shape[0];
  Case result = c;
  result.steps.clear();
  Args halves;
  for (const auto& [suffix, start, end] :
       {std::tuple("_top", int64_t{0}, rows / 2), std::tuple("_bottom", rows / 2, rows)}) {
    std::map<std::string, std::string> names;
    for (const Input& input : c.inputs) {
      const Shape& shape = input.spec.type.shape;
      if (input.spec.constant || shape.empty() || shape[0] != rows) continue;
      names[input.name] = unused_name(c, input.name + suffix);
      result.steps.push_back(
          {names[input.name], "aten::slice.Tensor", {Ref{input.name}, int64_t{0}, start, end}});
    }
    for (Step step : c.steps) {
      walk(step, [&](Arg& arg) {
        auto* ref = arg.get<Ref>();
        if (ref != nullptr && names.contains(ref->name)) ref->name = names[ref->name];
      });
      step.name = names[step.name] = unused_name(c, step.name + suffix);
      result.steps.push_back(std::move(step));
    }
    if (!names.contains(c.outputs[0].name)) return std::nullopt;
    halves.emplace_back(Ref{names[c.outputs[0].name], c.outputs[0].index});
  }
  result.steps.push_back({unused_name(result, "joined"), "aten::cat.default", {halves}});
  result.outputs = {{result.steps.back().name}};
  return result;
}

Dtype wider(Dtype dtype) {
  if (dtype == Dtype::float32) return Dtype::float64;
  if (is_float(dtype) && dtype != Dtype::float64) return Dtype::float32;
  if (dtype == Dtype::int32) return Dtype::int64;
  return is_integer(dtype) && item_size(dtype) < 4 ? Dtype::int32 : dtype;
}

std::optional<Case> compute_wider(const Case& c, const Evaluation& shapes) {
  return replace_steps(c, shapes, [&](const Step& step, const Call& call) -> Replacement {
    const Dtype narrow = call.operands[0].dtype;
    if (wider(narrow) == narrow || writes_in_place(step)) return {};
    Replacement steps;
    Step inner = step;
    walk(inner, [&](Arg& arg) {
      const auto* ref = arg.get<Ref>();
      const TensorType* type = ref != nullptr ? type_of(c, shapes, *ref) : nullptr;
      if (type == nullptr || type->dtype != narrow) return;
      const std::string name = unused_name(c, step.name + "_wide" + std::to_string(steps.size()));
      steps.push_back({name, "aten::to.dtype", {*ref, wider(narrow)}});
      arg = Ref{name};
    });
    inner.name = unused_name(c, step.name + "_wide");
    steps.push_back(inner);
    steps.push_back({"", "aten::to.dtype", {Ref{inner.name}, call.results[0].dtype}});
    return steps;
  });
}

std::optional<Case> add_output_axis(const Case& c, const Evaluation& shapes) {
  if (is_several(shapes, c.outputs[0])) return std::nullopt;
  return with_output_step(c, "aten::unsqueeze.default", {int64_t{-1}});
}

std::optional<Case> widen_output(const Case& c, const Evaluation& shapes) {
  const TensorType* type = type_of(c, shapes, c.outputs[0]);
  if (type == nullptr || is_several(shapes, c.outputs[0]) || wider(type->dtype) == type->dtype) {
    return std::nullopt;
  }
  return with_output_step(c, "aten::to.dtype", {wider(type->dtype)});
}

}  // namespace

std::span<const Rewrite> rewrites() {
  static constexpr std::array<Rewrite, 6> kRewrites = {{
      {"Write the sum as a matrix product", sum_as_matmul},
      {"Fold the input to a lower rank, and reshape the result", fold_to_lower_rank},
      {"Return the output with a last axis of 1, and squeeze it in the caller", add_output_axis,
       false},
      {"Return the output in a wider dtype, and cast it back in the caller", widen_output, false},
      {"Split the work along the first axis, and join the results", split_batch},
      {"Compute in a wider dtype, and cast the result back", compute_wider},
  }};
  return kRewrites;
}

}  // namespace opcliff
