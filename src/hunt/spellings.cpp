// The same step under another operator's name. An optimiser knows each pattern in only some.
#include <algorithm>
#include <numeric>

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

}  // namespace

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
