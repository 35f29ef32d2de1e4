#include "finding/rewrites.h"

#include <algorithm>
#include <array>

#include "finding/condition.h"
#include "graph/edit.h"
#include "ops/operator.h"
#include "oracle/traits.h"
#include "support/text.h"

namespace opcliff {
namespace {

/// The step's one call, if it is an operator on a tensor.
const Call* call_of(const Step& step, const Evaluation& shapes) {
  const StepTrace& trace = shapes.steps.at(step.name);
  const bool plain = !step.module && !step.args.empty() && step.args[0].is<Ref>() &&
                     !trace.results.empty() && !trace.calls.at(0).operands.empty();
  return plain ? trace.calls.data() : nullptr;
}

/// Collects the steps of a replacement. Where it can, it names no size, so that it holds for
/// symbolic shapes too.
class Steps {
 public:
  Steps(const Case& c, const Step& replaced) : case_(c), name_(replaced.name) {}

  Ref add(const std::string& suffix, const std::string& op, Args args, Kwargs kwargs = {}) {
    steps_.push_back(
        {unused_name(case_, name_ + "_" + suffix), op, std::move(args), std::move(kwargs)});
    return {steps_.back().name};
  }

  Replacement done() {
    steps_.back().name = name_;
    return std::move(steps_);
  }

 private:
  const Case& case_;
  std::string name_;
  Replacement steps_;
};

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

Replacement sum_as_matmul(const Case& c, const Step& step, const Evaluation& shapes,
                          int64_t /*most*/) {
  const Call* call = call_of(step, shapes);
  const std::string_view base = base_name(step.op);
  if (call == nullptr || (base != "sum" && base != "mean")) return {};
  const TensorType& input = call->operands[0];
  const int64_t rank = std::ssize(input.shape);
  const std::vector<int64_t> axes = axes_of(step, rank);
  if (rank == 0 || !is_float(input.dtype) || input.dtype != call->results[0].dtype ||
      axes.size() > 1 || (axes.empty() && rank > 1)) {
    return {};
  }
  const int64_t axis = axes.empty() ? 0 : axes[0];
  const int64_t length = input.shape[static_cast<size_t>(axis)];
  const double weight = base == "sum" ? 1.0 : 1.0 / static_cast<double>(length);
  Steps steps(c, step);
  Arg operand = step.args[0];
  if (axis != rank - 1)
    operand = steps.add("moved", "aten::movedim.int", {operand, axis, int64_t{-1}});
  const Ref weights =
      steps.add("weights", "aten::new_full.default", {operand, int_list({length, 1}), weight});
  const Ref product = steps.add("product", "aten::matmul.default", {operand, weights});
  if (std::ssize(call->results[0].shape) < rank) {
    steps.add("summed", "aten::squeeze.dim", {product, int64_t{-1}});
  } else if (axis != rank - 1) {
    steps.add("summed", "aten::movedim.int", {product, int64_t{-1}, axis});
  }
  return steps.done();
}

Replacement fold_to_lower_rank(const Case& c, const Step& step, const Evaluation& shapes,
                               int64_t /*most*/) {
  const Call* call = call_of(step, shapes);
  if (call == nullptr || call->operands[0].shape.size() < 3) return {};
  const ops::Operator& row = ops::row_of(step.op);
  const Shape& shape = call->operands[0].shape;
  const int64_t rank = std::ssize(shape);
  const std::vector<int64_t> axes = axes_of(step, rank);
  const auto product = [&](int64_t from, int64_t to) {
    return numel({shape.begin() + from, shape.begin() + to});
  };
  const bool several = shapes.steps.at(step.name).several;
  const bool pointwise = terms_of(*call) == 1 && call->operands.size() == 1 &&
                         step.args.size() == 1 && rounding_of(*call) != Rounding::exact &&
                         call->results[0].shape == shape;
  Steps steps(c, step);
  Args args = step.args;
  if ((row.has(ops::kMergesSpace) && rank > 3) || (pointwise && !several)) {
    // Norms of images are what backends know best, so a volume becomes one.
    const int64_t from = pointwise ? 0 : rank > 4 ? 3 : 2;
    args[0] = steps.add("folded", "aten::flatten.using_ints", {args[0], from});
    Ref result = steps.add("result", step.op, args, step.kwargs);
    result.index = several ? 0 : -1;
    steps.add("unfolded", "aten::reshape_as.default", {result, step.args[0]});
    return steps.done();
  }
  if (rank == 3 || several || step.args.size() < 2 || axes.empty() ||
      axes.back() - axes[0] + 1 != std::ssize(axes) || !row.has(ops::kMergesAxes)) {
    return {};
  }
  const Shape folded = {product(0, axes[0]), product(axes[0], axes.back() + 1),
                        product(axes.back() + 1, rank)};
  args[0] = steps.add("folded", "aten::reshape.default", {args[0], int_list(folded)});
  args[1] = args[1].is<int64_t>() ? Arg(int64_t{1}) : int_list({1});
  const Ref result = steps.add("result", step.op, args, step.kwargs);
  steps.add("unfolded", "aten::reshape.default", {result, int_list(call->results[0].shape)});
  return steps.done();
}

/// Folds runs of blocks, each onto its own strip of the padded image, and adds the strips up.
Replacement split_fold(const Case& c, const Step& step, const Evaluation& shapes, int64_t most) {
  const Call* call = call_of(step, shapes);
  if (call == nullptr || base_name(step.op) != "col2im" || step.args.size() != 6) return {};
  std::array<Shape, 5> lists;
  for (size_t i = 0; i < lists.size(); ++i) {
    walk(step.args[i + 1], [&](const Arg& arg) {
      if (const auto* size = arg.get<int64_t>()) lists[i].push_back(*size);
    });
    if (lists[i].size() != 2) return {};
  }
  const auto& [size, kernel, dilation, padding, stride] = lists;
  Shape canvas(2);
  Shape span(2);
  Shape blocks(2);
  for (const size_t axis : {0U, 1U}) {
    canvas[axis] = size[axis] + 2 * padding[axis];
    span[axis] = dilation[axis] * (kernel[axis] - 1) + 1;
    blocks[axis] = (canvas[axis] - span[axis]) / stride[axis] + 1;
  }
  // Blocks are in row-major order, so a run is whole rows of them, or part of the only row.
  const size_t axis = blocks[0] > 1 ? 0 : 1;
  const int64_t per_line = axis == 0 ? blocks[1] : 1;
  const int64_t line_elements = numel(call->operands[0].shape) / blocks[axis];
  const int64_t lines = std::min(most / std::max<int64_t>(line_elements, 1), blocks[axis] / 2);
  if (lines < 1) return {};
  Steps steps(c, step);
  std::optional<Ref> total;
  for (int64_t first = 0; first < blocks[axis]; first += lines) {
    const int64_t count = std::min(lines, blocks[axis] - first);
    const std::string part = std::to_string(first / lines);
    Shape strip = canvas;
    strip[axis] = (count - 1) * stride[axis] + span[axis];
    Shape margins(4);
    margins[2 - 2 * axis] = first * stride[axis];
    margins[3 - 2 * axis] = canvas[axis] - strip[axis] - first * stride[axis];
    Ref piece =
        steps.add("blocks" + part, "aten::slice.Tensor",
                  {step.args[0], int64_t{-1}, first * per_line, (first + count) * per_line});
    piece = steps.add(
        "strip" + part, step.op,
        {piece, int_list(strip), step.args[2], step.args[3], int_list({0, 0}), step.args[5]});
    piece = steps.add("placed" + part, "aten::constant_pad_nd.default", {piece, int_list(margins)});
    total = total ? steps.add("sum" + part, "aten::add.Tensor", {*total, piece}) : piece;
  }
  for (const size_t each : {0U, 1U}) {
    if (padding[each] == 0) continue;
    total = steps.add(
        "cropped" + std::to_string(each), "aten::slice.Tensor",
        {*total, static_cast<int64_t>(each) - 2, padding[each], padding[each] + size[each]});
  }
  return steps.done();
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

Replacement compute_wider(const Case& c, const Step& step, const Evaluation& shapes,
                          int64_t /*most*/) {
  const Call* call = call_of(step, shapes);
  if (call == nullptr || shapes.steps.at(step.name).several || writes_in_place(step)) return {};
  const Dtype narrow = call->operands[0].dtype;
  if (wider(narrow) == narrow) return {};
  Steps steps(c, step);
  Step inner = step;
  int count = 0;
  walk(inner, [&](Arg& arg) {
    const auto* ref = arg.get<Ref>();
    const TensorType* type = ref != nullptr ? type_of(c, shapes, *ref) : nullptr;
    if (type == nullptr || type->dtype != narrow) return;
    arg = steps.add("wide" + std::to_string(count++), "aten::to.dtype", {*ref, wider(narrow)});
  });
  const Ref result = steps.add("wide", step.op, inner.args, inner.kwargs);
  steps.add("narrow", "aten::to.dtype", {result, call->results[0].dtype});
  return steps.done();
}

std::optional<Step> add_output_axis(const Case& c, const Ref& output, const Evaluation& shapes) {
  if (is_several(shapes, output)) return std::nullopt;
  return Step{unused_name(c, "result"), "aten::unsqueeze.default", {output, int64_t{-1}}};
}

std::optional<Step> widen_output(const Case& c, const Ref& output, const Evaluation& shapes) {
  const TensorType* type = type_of(c, shapes, output);
  if (type == nullptr || is_several(shapes, output) || wider(type->dtype) == type->dtype)
    return std::nullopt;
  return Step{unused_name(c, "result"), "aten::to.dtype", {output, wider(type->dtype)}};
}

constexpr std::array<Rewrite, 7> kRewrites = {{
    {"sum_as_matmul", "Write the sum as a matrix product", sum_as_matmul},
    {"lower_rank", "Fold the input to a lower rank, and reshape the result", fold_to_lower_rank},
    {"output_axis", "Return the output with a last axis of 1, and squeeze it in the caller",
     nullptr, add_output_axis},
    {"wider_output", "Return the output in a wider dtype, and cast it back in the caller", nullptr,
     widen_output},
    {"split_batch", "Split the work along the first axis, and join the results", nullptr, nullptr,
     split_batch},
    {"split_fold", "Fold the blocks in several runs, and add the results", split_fold},
    {"compute_wider", "Compute in a wider dtype, and cast the result back", compute_wider},
}};

}  // namespace

std::optional<Case> Rewrite::apply(const Case& c, const Evaluation& shapes) const {
  if (of_case != nullptr) return of_case(c, shapes);
  Case result = c;
  if (of_output != nullptr) {
    const auto last = of_output(c, c.outputs[0], shapes);
    if (!last) return std::nullopt;
    result.steps.push_back(*last);
    result.outputs[0] = {last->name};
    return result;
  }
  result.steps.clear();
  bool changed = false;
  for (const Step& step : c.steps) {
    const bool several = shapes.steps.at(step.name).several;
    Replacement steps = several ? Replacement() : of_step(c, step, shapes, INT64_MAX);
    changed = changed || !steps.empty();
    if (steps.empty()) steps.push_back(step);
    std::ranges::move(steps, std::back_inserter(result.steps));
  }
  return changed ? std::optional(result) : std::nullopt;
}

std::span<const Rewrite> rewrites() { return kRewrites; }

const Rewrite* find_rewrite(std::string_view id) {
  const auto* found = std::ranges::find(kRewrites, id, &Rewrite::id);
  return found != kRewrites.end() ? found : nullptr;
}

}  // namespace opcliff
