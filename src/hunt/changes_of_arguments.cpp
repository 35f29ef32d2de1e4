// Changes to what one step is given.
#include <algorithm>
#include <numeric>
#include <utility>

#include "graph/edit.h"
#include "hunt/changes.h"
#include "hunt/parameters.h"
#include "support/text.h"

namespace opcliff::changes {
namespace {

using Argument = Traced::Argument;

bool is_among(std::string_view names, const std::string& name) {
  return contains(names, " " + name + " ");
}

bool is_an_axis(const Argument& argument) {
  return argument.name.starts_with("dim") || argument.name.ends_with("_dim");
}

std::optional<double> number_in(const Arg& arg) {
  if (const auto* whole = arg.get<int64_t>()) return static_cast<double>(*whole);
  return arg.is<double>() ? std::optional(*arg.get<double>()) : std::nullopt;
}

/// The list with one axis replaced, left out or added, or with two of them exchanged.
std::vector<Arg> other_axis_lists(const Args& own, int64_t rank) {
  std::vector<Arg> lists;
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (std::ranges::count(own, Arg(axis)) + std::ranges::count(own, Arg(axis - rank)) > 0)
      continue;
    for (size_t place = 0; place <= own.size(); ++place) {
      Args other = own;
      other.resize(std::max(own.size(), place + 1));
      other[place] = axis;
      lists.emplace_back(std::move(other));
    }
  }
  for (size_t place = 1; place < own.size(); ++place) {
    Args other = own;
    std::swap(other[place - 1], other[place]);
    lists.emplace_back(other);
    other.erase(other.begin() + static_cast<ptrdiff_t>(place));
    if (std::ssize(own) < rank) lists.emplace_back(std::move(other));
  }
  return lists;
}

std::vector<Arg> other_modes(const Argument& argument, const Step& step) {
  const auto texts = [](std::initializer_list<std::string> modes) {
    return std::vector<Arg>(modes.begin(), modes.end());
  };
  if (argument.name == "approximate") return texts({"none", "tanh"});
  if (argument.name == "rounding_mode") return {std::string("floor"), std::string("trunc"), None{}};
  if (argument.name == "mode" && base_name(step.op) == "pad")
    return texts({"constant", "reflect", "replicate", "circular"});
  const std::string op(base_name(step.op));
  if (argument.name == "dtype" && is_among(" softmax log_softmax sum mean cumsum prod ", op))
    return {Dtype::float64};
  if (argument.name == "dtype" && is_among(" to full full_like ones_like zeros_like ", op))
    return {Dtype::float64, Dtype::float16, Dtype::int64, Dtype::int32, Dtype::boolean};
  // Others choose between training and inference, or leave an order undefined.
  const bool is_plain_flag = is_among(
      " keepdim ceil_mode count_include_pad descending largest align_corners is_causal unbiased ",
      argument.name);
  if (is_plain_flag && argument.value.is<bool>()) return {!*argument.value.get<bool>()};
  return {};
}

/// The overload that takes a tensor for this argument, where that may also be a number.
std::optional<std::string> overload_for_a_tensor(const std::string& op, const std::string& name) {
  const std::string base(base_name(op));
  if (base == "pow" && name == "exponent") return "aten::pow.Tensor_Tensor";
  if (op.ends_with(".Tensor_mode") && name == "other") return op;
  const bool is_a_bound =
      (base == "clamp_min" && name == "min") || (base == "clamp_max" && name == "max");
  const bool is_an_operand =
      name == "other" && (op.ends_with(".Tensor") || op.ends_with(".Scalar"));
  return is_a_bound || is_an_operand ? std::optional("aten::" + base + ".Tensor") : std::nullopt;
}

/// The list with an operand left out, or with one given again at either end.
std::vector<Arg> other_operand_lists(const Args& own) {
  std::vector<Arg> lists;
  for (size_t i = 0; i < own.size(); ++i) {
    Args fewer = own;
    fewer.erase(fewer.begin() + static_cast<ptrdiff_t>(i));
    if (!fewer.empty()) lists.emplace_back(std::move(fewer));
    for (const bool first : {true, false}) {
      Args more = own;
      more.insert(first ? more.begin() : more.end(), own[i]);
      lists.emplace_back(std::move(more));
    }
  }
  return lists;
}

/// Most keep the sum of the sizes, or their product. Padding may reach another axis, or crop.
std::vector<Arg> other_size_lists(const Shape& own, const std::string& name) {
  std::vector<Arg> lists;
  const auto add = [&](size_t place, ptrdiff_t count, const Shape& items) {
    Shape other = own;
    const auto first = other.begin() + static_cast<ptrdiff_t>(place);
    other.insert(other.erase(first, first + count), items.begin(), items.end());
    lists.emplace_back(int_list(other));
  };
  const bool is_shape = name == "size" || name == "shape";
  for (size_t i = 0; i + 1 < own.size(); ++i) {
    const auto [a, b] = std::pair(own[i], own[i + 1]);
    add(i, 2, {b, a});
    if (is_shape) add(i, 2, {a < 0 || b < 0 ? -1 : a * b});
    if (!is_shape && a > (name == "pad" ? 0 : 1)) add(i, 2, {a - 1, b + 1});
  }
  for (size_t i = 0; i < own.size(); ++i) {
    if (is_shape) add(i, 0, {1});
    if (is_shape && own[i] > 2 && own[i] % 2 == 0) add(i, 1, {2, own[i] / 2});
    if (name == "split_sizes" && own[i] > 1) add(i, 1, {own[i] - 1, 1});
    if (name == "pad") add(i, 1, {-1});
    if (name == "pad" && i % 2 == 1) add(i - 1, 2, {own[i] + 1, own[i] + 1});
  }
  if (name == "pad") add(own.size(), 0, {1, 0});
  if (name == "pad" && own.size() > 2) add(own.size() - 2, 2, {});
  return lists;
}

}  // namespace

Changes another_list(const Traced& t) {
  Changes changes;
  for (const Argument& argument : t.arguments()) {
    const Args* list = argument.value.get<Args>();
    if (list == nullptr) continue;
    Shape sizes;
    for (const Arg& item : *list) {
      if (item.is<int64_t>()) sizes.push_back(*item.get<int64_t>());
    }
    std::vector<Arg> others;
    if (argument.name == "tensors") others = other_operand_lists(*list);
    if (is_among(" size shape split_sizes pad repeats ", argument.name) &&
        sizes.size() == list->size())
      others = other_size_lists(sizes, argument.name);
    for (Arg& other : others) changes.push_back(argument.set_to(std::move(other)));
  }
  return changes;
}

/// The same axis or position, counted from the other end.
Changes from_the_other_end(const Traced& t) {
  Changes changes;
  int64_t size = 0;
  for (const Argument& argument : t.arguments()) {
    const TensorType* operand = t.operand(argument.step);
    if (operand == nullptr || operand->shape.empty()) continue;
    const std::string_view op = base_name(t.c.steps[argument.step].op);
    const int64_t rank = std::ssize(operand->shape) + (op == "unsqueeze" || op == "stack" ? 1 : 0);
    const auto turned = [](const Arg& own, int64_t count) {
      const auto* place = own.get<int64_t>();
      if (place == nullptr || *place >= count || *place < -count) return own;
      return Arg(*place < 0 ? *place + count : *place - count);
    };
    Arg other = argument.value;
    if (is_an_axis(argument)) {
      walk(other, [&](Arg& each) { each = turned(each, rank); });
      // The positions along an axis come after it.
      if (const auto* axis = argument.value.get<int64_t>())
        size = operand->shape[static_cast<size_t>(*axis + rank) % operand->shape.size()];
    } else if ((op == "slice" || op == "select") && is_among(" start end index ", argument.name)) {
      other = turned(other, size);
    }
    if (other != argument.value) changes.push_back(argument.set_to(std::move(other)));
  }
  return changes;
}

Changes another_axis(const Traced& t) {
  Changes changes;
  for (const Argument& argument : t.arguments()) {
    // A reduced axis that is dropped may still broadcast, along another.
    if (argument.name == "keepdim" && argument.value == Arg(true))
      changes.push_back(argument.set_to(false));
    const TensorType* operand = t.operand(argument.step);
    if (!is_an_axis(argument) || operand == nullptr) continue;
    const int64_t rank = std::ssize(operand->shape);
    if (const Args* list = argument.value.get<Args>()) {
      for (Arg& other : other_axis_lists(*list, rank))
        changes.push_back(argument.set_to(std::move(other)));
    } else if (const auto* axis = argument.value.get<int64_t>()) {
      for (int64_t other = 0; other < rank; ++other) {
        if (other != *axis && other != *axis + rank)
          changes.push_back(argument.set_to(*axis < 0 ? other - rank : other));
      }
    }
  }
  return changes;
}

/// A step that moves axes moves them in any other way. An input that it takes is reshaped to give
/// the same shape, so that the later steps still fit.
Changes another_order(const Traced& t) {
  Changes changes;
  for (size_t i = 0; i < t.c.steps.size(); ++i) {
    const Step& step = t.c.steps[i];
    if (!is_among(" permute transpose ", std::string(base_name(step.op))) ||
        t.operand(i) == nullptr || t.operand(i)->shape.size() < 3)
      continue;
    changes.insert(
        changes.end(), 3, [i, result = t.type({step.name})->shape](Case& c, Random& random) {
          Shape order(result.size());
          std::iota(order.begin(), order.end(), 0);
          random.shuffle(order);
          const Ref operand = refs_of(c.steps[i])[0];
          c.steps[i] = {c.steps[i].name, "aten::permute.default", {operand, int_list(order)}};
          Input* input = find_input(c, operand.name);
          if (input == nullptr || !takes_any_shape(input->spec)) return;
          for (size_t axis = 0; axis < order.size(); ++axis)
            input->spec.type.shape[static_cast<size_t>(order[axis])] = result[axis];
        });
  }
  return changes;
}

/// A slice takes as many elements from other places, which no check of shapes can tell.
Changes another_window(const Traced& t) {
  Changes changes;
  for (size_t i = 0; i < t.c.steps.size(); ++i) {
    const Step& step = t.c.steps[i];
    if (step.op != "aten::slice.Tensor" || t.operand(i) == nullptr) continue;
    const auto given = [&](size_t position, const char* name) {
      const Arg* arg = find_arg(step, position, name);
      return arg != nullptr && arg->is<int64_t>() ? *arg->get<int64_t>() : 0;
    };
    const Shape& whole = t.operand(i)->shape;
    const int64_t dim = given(1, "dim");
    const auto axis = static_cast<size_t>(dim < 0 ? dim + std::ssize(whole) : dim);
    const int64_t count = t.type({step.name})->shape.at(axis);
    const int64_t size = whole[axis];
    const int64_t start = given(2, "start");
    const int64_t own = std::clamp<int64_t>(start < 0 ? start + size : start, 0, size);
    for (const int64_t first : std::set<int64_t>{0, own - 1, own, own + 1}) {
      for (const int64_t stride : {1, 2}) {
        const int64_t end = first + (count - 1) * stride + 1;
        if (first < 0 || end > size || count == 0) continue;
        changes.emplace_back([=](Case& c, Random&) {
          c.steps[i].args = {c.steps[i].args.at(0), dim, first, end, stride};
          c.steps[i].kwargs.clear();
        });
      }
    }
  }
  return changes;
}

Changes another_number(const Traced& t) {
  Changes changes;
  for (const Argument& argument : t.arguments()) {
    const auto number = number_in(argument.value);
    if (!number ||
        !is_among(" other exponent min max min_val max_val value fill_value ", argument.name))
      continue;
    const auto* whole = argument.value.get<int64_t>();
    Args others = {*number * 1.125, *number * 1.002, *number + 1, -*number, 0.0, 1.0};
    // The same number as a float changes the dtype of a result of integers.
    if (whole != nullptr)
      others = {*whole + 1, *whole - 1,      -*whole,      2 * *whole,
                *number,    *number + 0.002, *number + 0.5};
    for (Arg& other : others) changes.push_back(argument.set_to(std::move(other)));
  }
  return changes;
}

/// Each setting is as likely as any other, however many values it has.
Changes another_setting(const Traced& t) {
  Changes changes;
  for (const Argument& argument : t.arguments()) {
    const Step& step = t.c.steps[argument.step];
    const TensorType* operand = t.operand(argument.step);
    if (operand == nullptr || argument.name == "other") continue;
    // Whether a quotient is rounded is a setting of another overload.
    if (step.op == "aten::div.Tensor" && argument.position == 0) {
      changes.emplace_back([i = argument.step](Case& c, Random& random) {
        c.steps[i].op = "aten::div.Tensor_mode";
        c.steps[i].kwargs = {
            {"rounding_mode", std::string(random.chance(0.5) ? "floor" : "trunc")}};
      });
    }
    // With no momentum, the running statistics stay as they are.
    if (argument.name == "training" && base_name(step.op) == "batch_norm") {
      changes.emplace_back([argument](Case& c, Random& random) {
        argument.set_to(true)(c, random);
        set_argument(c.steps[argument.step], argument.position + 1, "momentum", 0.0);
      });
    }
    const std::vector<Arg> modes = other_modes(argument, step);
    if (modes.empty() && !has_a_range(argument.name, argument.value, operand->dtype)) continue;
    changes.emplace_back([argument, modes, dtype = operand->dtype](Case& c, Random& random) {
      const Arg other = modes.empty() ? nearby_value(argument.name, argument.value, dtype, random)
                                      : random.pick(modes);
      if (other != argument.value) argument.set_to(other)(c, random);
    });
  }
  return changes;
}

/// An optimiser may check that two steps agree on an argument, and not what they agree on.
Changes same_change_throughout(const Traced& t) {
  const std::vector<Argument> all = t.arguments();
  const auto alike = [](const Argument& a, const Argument& b) {
    return a.step != b.step && a.name == b.name && a.value == b.value && !a.value.is<Ref>();
  };
  std::vector<Argument> shared;
  std::ranges::copy_if(all, std::back_inserter(shared), [&](const Argument& each) {
    return std::ranges::any_of(all, [&](const Argument& other) { return alike(each, other); });
  });
  Changes singles;
  for (const auto list : {another_axis, another_number, another_setting})
    std::ranges::move(shared.empty() ? Changes() : list(t), std::back_inserter(singles));
  if (singles.empty()) return {};
  const Change change = [=](Case& c, Random& random) {
    for (size_t tries = singles.size(); tries > 0; --tries) {
      Case other = c;
      random.pick(singles)(other, random);
      for (const Argument& each : shared) {
        const Arg* now = find_arg(other.steps[each.step], each.position, each.name);
        if (now == nullptr || *now == each.value) continue;
        each.set_to (*now)(c, random);
        for (const Argument& twin : shared) {
          if (alike(each, twin)) twin.set_to (*now)(c, random);
        }
        return;
      }
    }
  };
  return Changes(4, change);
}

/// A number becomes a weight that holds it once, or that differs along one axis; or the reverse.
Changes number_or_tensor(const Traced& t) {
  Changes changes;
  for (const Argument& argument : t.arguments()) {
    const TensorType* operand = t.operand(argument.step);
    const std::string& op = t.c.steps[argument.step].op;
    const std::optional<std::string> overload = overload_for_a_tensor(op, argument.name);
    if (!overload || operand == nullptr) continue;
    if (argument.value.is<Ref>() && *overload == op) changes.push_back(argument.set_to(int64_t{2}));
    const auto number = number_in(argument.value);
    if (!number) continue;
    const Fill same = Full{is_inexact(operand->dtype) ? Scalar(*number) : Scalar(int64_t{2})};
    const auto add = [&](const Shape& shape, const Fill& fill) {
      changes.emplace_back([=, dtype = operand->dtype](Case& c, Random& random) {
        argument.set_to(add_weight(c, {dtype, shape}, fill))(c, random);
        c.steps[argument.step].op = *overload;
      });
    };
    add({}, same);
    add(Shape(operand->shape.size() + 1, 1), same);
    for (size_t axis = 0; axis < operand->shape.size(); ++axis) {
      Shape along(operand->shape.size() - axis, 1);
      along[0] = operand->shape[axis];
      add(along, is_inexact(operand->dtype) ? Fill(Uniform{0.25, 4}) : Fill(RandInt{1, 8}));
    }
  }
  return changes;
}

/// Without its axis, a step works along all of them.
Changes optional_operand(const Traced& t) {
  Changes changes;
  for (const Argument& argument : t.arguments()) {
    if (argument.name == "dim" && !argument.value.is<None>()) {
      changes.emplace_back([argument](Case& c, Random& random) {
        Step& step = c.steps[argument.step];
        if (base_name(step.op) != "squeeze") return argument.set_to(None{})(c, random);
        step = {step.name, "aten::squeeze.default", {step.args[0]}};
      });
    }
    if (argument.name == "dims" && base_name(t.c.steps[argument.step].op) == "roll")
      changes.push_back(argument.set_to(Args{}));
    if (!is_among(" bias weight min max ", argument.name)) continue;
    const TensorType* result = t.type({t.c.steps[argument.step].name});
    if (!argument.value.is<None>()) {
      changes.push_back(argument.set_to(None{}));
    } else if (result != nullptr && result->shape.size() > 1 && argument.name[0] != 'm') {
      for (const int64_t size : {result->shape[1], result->shape.back()}) {
        changes.emplace_back([=, dtype = result->dtype](Case& c, Random& random) {
          argument.set_to(add_weight(c, {dtype, {size}}, default_fill(dtype)))(c, random);
        });
      }
    }
  }
  return changes;
}

Changes swapped_operands(const Traced& t) {
  Changes changes;
  const auto add_swaps = [&](const Args& args, const std::function<Args&(Case&)>& in) {
    for (size_t i = 1; i < std::min<size_t>(args.size(), 3); ++i) {
      if (args[i - 1].is<Ref>() && args[i].is<Ref>() && args[i - 1] != args[i])
        changes.emplace_back([in, i](Case& c, Random&) { std::swap(in(c)[i - 1], in(c)[i]); });
    }
  };
  for (size_t i = 0; i < t.c.steps.size(); ++i) {
    const Args& args = t.c.steps[i].args;
    add_swaps(args, [i](Case& c) -> Args& { return c.steps[i].args; });
    // A number can come first only as a tensor.
    const auto number = args.size() > 1 ? number_in(args[1]) : std::nullopt;
    if (number && t.c.steps[i].op.ends_with(".Tensor") && t.operand(i) != nullptr &&
        is_among(" add sub mul div ", std::string(base_name(t.c.steps[i].op))) &&
        is_float(t.operand(i)->dtype)) {
      changes.emplace_back([i, number, dtype = t.operand(i)->dtype](Case& c, Random&) {
        const Ref first = add_weight(c, {dtype, {}}, Full{*number});
        c.steps[i].args[1] = std::exchange(c.steps[i].args[0], first);
      });
    }
    if (const Args* list = args.empty() ? nullptr : args[0].get<Args>())
      add_swaps(*list, [i](Case& c) -> Args& { return *c.steps[i].args[0].get<Args>(); });
  }
  return changes;
}

/// A step takes another tensor, of the same type or with one more axis, where a pattern has two
/// uses of one.
Changes rewired(const Traced& t) {
  Changes changes;
  for (size_t step = 0; step < t.c.steps.size(); ++step) {
    const std::vector<Ref> operands = refs_of(t.c.steps[step]);
    for (size_t place = 0; place < operands.size(); ++place) {
      const TensorType* type = t.type(operands[place]);
      if (type == nullptr) continue;
      const auto take = [step, place](Case& c, const Ref& other) {
        size_t seen = 0;
        walk(c.steps[step], [&](Arg& arg) {
          if (arg.is<Ref>() && seen++ == place) arg = other;
        });
      };
      for (const Ref& other : t.tensors_before(step)) {
        if (other != operands[place] && *t.type(other) == *type)
          changes.emplace_back([take, other](Case& c, Random&) { take(c, other); });
      }
      changes.emplace_back(
          [take, own = *type](Case& c, Random&) { take(c, add_argument(c, own)); });
      changes.emplace_back([take, wider = *type](Case& c, Random&) {
        const Ref other = add_argument(c, wider);
        Shape& shape = c.inputs.back().spec.type.shape;
        shape.insert(shape.begin(), 2);
        take(c, other);
      });
    }
  }
  return changes;
}

}  // namespace opcliff::changes
