// The same step as other operators. An optimiser knows each pattern in only some spellings.
#include <algorithm>
#include <numeric>

#include "graph/edit.h"
#include "hunt/changes.h"

namespace opcliff::changes {
namespace {

/// Each is an operator that takes the same arguments as the other.
constexpr std::array<std::pair<std::string_view, std::string_view>, 10> kSynonyms = {{
    {"aten::reshape.default", "aten::view.default"},
    {"aten::mm.default", "aten::matmul.default"},
    {"aten::bmm.default", "aten::matmul.default"},
    {"aten::hardtanh.default", "aten::clamp.default"},
    {"aten::clamp_min.default", "aten::clamp.default"},
    {"aten::add.Scalar", "aten::add.Tensor"},
    {"aten::sub.Scalar", "aten::sub.Tensor"},
    {"aten::mul.Scalar", "aten::mul.Tensor"},
    {"aten::div.Scalar", "aten::div.Tensor"},
    {"aten::logical_not.default", "aten::bitwise_not.default"},
}};

Shape exchanging(size_t rank, int64_t one, int64_t other) {
  Shape order(rank);
  std::iota(order.begin(), order.end(), 0);
  const auto place = [&](int64_t axis) {
    return static_cast<size_t>(axis < 0 ? axis + std::ssize(order) : axis);
  };
  if (rank > 0) std::swap(order.at(place(one)), order.at(place(other)));
  return order;
}

/// Those whose arguments differ.
std::vector<Step> rewritten(const Step& step, const TensorType& operand, const TensorType& result) {
  const std::string_view op = base_name(step.op);
  const Args& args = step.args;
  const Arg& x = args[0];
  std::vector<Step> others;
  const auto add = [&](const std::string& other, Args given) {
    others.push_back({step.name, "aten::" + other, std::move(given)});
  };
  if (op == "flatten" || op == "unflatten" || op == "squeeze" || op == "unsqueeze") {
    add("reshape.default", {x, int_list(result.shape)});
    add("view.default", {x, int_list(result.shape)});
  } else if (op == "transpose" && args.size() == 3) {
    add("permute.default", {x, int_list(exchanging(operand.shape.size(), *args[1].get<int64_t>(),
                                                   *args[2].get<int64_t>()))});
    if (operand.shape.size() == 2) add("t.default", {x});
  } else if (op == "t") {
    add("transpose.int", {x, int64_t{0}, int64_t{-1}});
  } else if ((op == "_softmax" || op == "_log_softmax") && args.size() > 1) {
    add(std::string(op.substr(1)) + ".int", {x, args[1]});
  } else if (op == "_to_copy") {
    add("to.dtype", {x, result.dtype});
  } else if (op == "constant_pad_nd" && args.size() > 1) {
    add("pad.default", {x, args[1], std::string("constant"), args.size() > 2 ? args[2] : None{}});
  } else if (op == "relu") {
    add("clamp_min.default", {x, int64_t{0}});
  } else if (op == "square" || (op == "mul" && args.size() == 2 && args[1] == x)) {
    add("pow.Tensor_Scalar", {x, int64_t{2}});
  } else if (op == "pow" && args.size() == 2 && args[1] == Arg(int64_t{2})) {
    add("mul.Tensor", {x, x});
    add("square.default", {x});
  } else if (op == "reciprocal") {
    add("pow.Tensor_Scalar", {x, int64_t{-1}});
  } else if (op == "neg") {
    add("mul.Tensor", {x, int64_t{-1}});
  }
  return others;
}

/// The weight of a linear layer as a matrix product takes it, which an exporter has folded.
Ref turned_weight(Case& c, const Ref& weight) {
  Input turned = *find_input(c, weight.name);
  turned.name = unused_name(c, "columns");
  std::ranges::reverse(turned.spec.type.shape);
  c.inputs.push_back(turned);
  return {turned.name};
}

Changes lowered_layer(const Traced& t, size_t i) {
  const Args& args = t.c.steps[i].args;
  const Input* weight = args[1].is<Ref>() ? find_input(t.c, args[1].get<Ref>()->name) : nullptr;
  if (weight == nullptr || !takes_any_shape(weight->spec)) return {};
  const Arg bias = args.size() > 2 ? args[2] : None{};
  Changes changes = {[=, own = Ref{weight->name}](Case& c, Random&) {
    c.steps[i] = {c.steps[i].name, "aten::matmul.default", {args[0], turned_weight(c, own)}};
    if (bias.is<Ref>()) put_after(c, {c.steps[i].name}, "aten::add.Tensor", {bias});
  }};
  if (!bias.is<Ref>() || t.operand(i)->shape.size() != 2) return changes;
  changes.emplace_back([=, own = Ref{weight->name}](Case& c, Random&) {
    c.steps[i] = {c.steps[i].name, "aten::addmm.default", {bias, args[0], turned_weight(c, own)}};
  });
  return changes;
}

}  // namespace

/// A step becomes those that exporters and compilers lower it to.
Changes lowered(const Traced& t) {
  Changes changes;
  for (size_t i = 0; i < t.c.steps.size(); ++i) {
    const Step& step = t.c.steps[i];
    const TensorType* result = t.type({step.name});
    if (result == nullptr || t.operand(i) == nullptr || !step.kwargs.empty()) continue;
    const auto add = [&](const std::string& first, const Args& given, const std::string& then,
                         const Args& rest) {
      changes.emplace_back([=](Case& c, Random&) {
        c.steps[i] = {c.steps[i].name, "aten::" + first, given};
        put_after(c, {c.steps[i].name}, "aten::" + then, rest);
      });
    };
    const std::string_view op = base_name(step.op);
    const Args& args = step.args;
    if (op == "linear" && args.size() > 1) {
      std::ranges::move(lowered_layer(t, i), std::back_inserter(changes));
    } else if (op == "addmm" && args.size() == 3) {
      add("mm.default", {args[1], args[2]}, "add.Tensor", {args[0]});
    } else if (op == "stack") {
      add("cat.default", args, "reshape.default", {int_list(result->shape)});
    } else if (step.op == "aten::mean.dim" && numel(result->shape) > 0) {
      add("sum.dim_IntList", args, "div.Tensor",
          {numel(t.operand(i)->shape) / numel(result->shape)});
    } else if (op == "silu") {
      add("sigmoid.default", args, "mul.Tensor", args);
    } else if (op == "rsqrt") {
      add("sqrt.default", args, "reciprocal.default", {});
    } else if (op == "clamp" && args.size() == 3 && !args[1].is<None>() && !args[2].is<None>()) {
      add("clamp_min.default", {args[0], args[1]}, "clamp_max.default", {args[2]});
    }
  }
  return changes;
}

Changes respelled(const Traced& t) {
  Changes changes;
  for (size_t i = 0; i < t.c.steps.size(); ++i) {
    const Step& step = t.c.steps[i];
    const TensorType* result = t.type({step.name});
    std::vector<Step> others;
    if (result != nullptr && !step.args.empty() && step.args[0].is<Ref>() &&
        t.operand(i) != nullptr)
      others = rewritten(step, *t.operand(i), *result);
    for (const auto& [one, other] : kSynonyms) {
      if (step.op != one && step.op != other) continue;
      others.push_back(step);
      others.back().op = step.op == one ? other : one;
    }
    for (const Step& other : others)
      changes.emplace_back([i, other](Case& c, Random&) { c.steps[i] = other; });
  }
  return changes;
}

}  // namespace opcliff::changes
