#include "graph/calls.h"

#include <algorithm>

namespace opcliff {
namespace {

/// Adds one call's steps and outputs to an unrolled case.
class CallUnroller {
 public:
  CallUnroller(const Case& c, int call, Unrolled& unrolled)
      : case_(c), call_(call), unrolled_(unrolled) {}

  void add(const std::vector<std::string>& state, Upstream upstream) {
    for (Step step : case_.steps) {
      step.name = name_in_call(step.name, call_);
      walk(step, [&](Arg& arg) {
        if (auto* ref = arg.get<Ref>()) *ref = here(*ref);
      });
      unrolled_.flat.steps.push_back(std::move(step));
    }
    Args results;
    for (const Ref& output : case_.outputs) {
      results.emplace_back(here(output));
      give(here(output), {Place::Role::result, call_});
    }
    if (case_.backward) add_gradients(std::move(results), upstream);
    if (is_last()) return;
    for (const std::string& name : state) give({name}, {Place::Role::written, call_, name});
  }

 private:
  bool is_last() const { return call_ + 1 == calls_of(case_); }

  Ref here(const Ref& ref) const {
    const Input* input = find_input(case_, ref.name);
    return input != nullptr && input->spec.constant ? ref
                                                    : Ref{name_in_call(ref.name, call_), ref.index};
  }

  Ref add_own_step(const char* op, Args args) {
    std::vector<Step>& steps = unrolled_.flat.steps;
    steps.push_back({"@" + std::to_string(steps.size()), op, std::move(args)});
    return {steps.back().name};
  }

  void give(const Ref& value, Place place) {
    unrolled_.flat.outputs.push_back(is_last() ? value : add_own_step(kKeep, {value}));
    unrolled_.places.push_back(std::move(place));
  }

  void add_gradients(Args results, Upstream upstream) {
    Args inputs;
    for (const Input& input : case_.inputs) {
      if (input.differentiated) inputs.emplace_back(here({input.name}));
    }
    unrolled_.flat.outputs.push_back(add_own_step(
        kGradients, {std::move(results), std::move(inputs), std::string(name(upstream))}));
    unrolled_.places.push_back({Place::Role::gradient, call_});
  }

  const Case& case_;
  int call_;
  Unrolled& unrolled_;
};

Arg literal_of(const Input& number, uint64_t seed) {
  return std::visit([](auto value) { return Arg(value); }, input_values(number, seed).at(0));
}

}  // namespace

std::string name_in_call(const std::string& name, int call) {
  return call == 0 ? name : name + "@" + std::to_string(call + 1);
}

std::vector<Input> inputs_in_call(const Case& c, int call) {
  std::vector<Input> inputs = c.inputs;
  if (call == 0) return inputs;
  for (const Input& other : c.later_calls.at(static_cast<size_t>(call) - 1)) {
    const auto own = std::ranges::find(inputs, other.name, &Input::name);
    if (own == inputs.end() || own->spec.constant) continue;
    const bool differentiated = own->differentiated;
    *own = other;
    own->differentiated = differentiated;
  }
  return inputs;
}

std::vector<Input> later_inputs(const Case& c) {
  std::vector<Input> inputs;
  for (int call = 1; call < calls_of(c); ++call) {
    for (Input& input : inputs_in_call(c, call)) {
      if (input.spec.constant) continue;
      if (input.stream.empty()) input.stream = input.name;
      input.name = name_in_call(input.name, call);
      inputs.push_back(std::move(input));
    }
  }
  return inputs;
}

Case with_calls(const Case& c, const std::vector<int>& calls) {
  Case some = c;
  some.inputs = inputs_in_call(c, calls.at(0));
  some.later_calls.clear();
  const auto lists = [&](int call, const Input& input) {
    if (call == 0) return false;
    const std::vector<Input>& listed = c.later_calls[static_cast<size_t>(call) - 1];
    return std::ranges::count(listed, input.name, &Input::name) > 0;
  };
  for (const int call : std::span(calls).subspan(1)) {
    std::vector<Input>& own = some.later_calls.emplace_back(inputs_in_call(c, call));
    std::erase_if(own, [&](const Input& x) { return !lists(call, x) && !lists(calls[0], x); });
  }
  return some;
}

bool has_giant_gradients(const Case& c) {
  return c.backward && c.backward->chosen && c.backward->upstream == Upstream::repeated &&
         c.later_calls.empty() && is_giant(c);
}

Case without_backward(Case c) {
  c.backward.reset();
  for (Input& input : c.inputs) input.differentiated = false;
  return c;
}

Case forward_only(Case c) {
  c.later_calls.clear();
  return without_backward(std::move(c));
}

void for_each_call(Case& c, const std::string& name, const std::function<void(Input&)>& visit) {
  for (std::vector<Input>& call : c.later_calls) {
    for (Input& input : call) {
      if (input.name == name) visit(input);
    }
  }
  if (Input* input = find_input(c, name)) visit(*input);
}

bool varies(const Case& c, const Input& number, uint64_t seed) {
  return std::ranges::any_of(c.later_calls, [&](const std::vector<Input>& call) {
    const auto other = std::ranges::find(call, number.name, &Input::name);
    return other != call.end() && literal_of(*other, seed) != literal_of(number, seed);
  });
}

Case with_fixed_numbers_inlined(Case c, uint64_t seed) {
  for (const Input& input : std::vector(c.inputs)) {
    if (!input.number || varies(c, input, seed) ||
        std::ranges::count(c.outputs, input.name, &Ref::name) > 0) {
      continue;
    }
    const auto inline_in = [&](Step& step) {
      walk(step, [&](Arg& arg) {
        if (arg == Arg(Ref{input.name})) arg = literal_of(input, seed);
      });
    };
    std::ranges::for_each(c.steps, inline_in);
    if (c.original) {
      Original original = *c.original;
      std::ranges::for_each(original.steps, inline_in);
      c.original = std::make_shared<const Original>(std::move(original));
    }
    const auto is_it = [&](const Input& each) { return each.name == input.name; };
    std::erase_if(c.inputs, is_it);
    for (std::vector<Input>& call : c.later_calls) std::erase_if(call, is_it);
  }
  return c;
}

std::map<size_t, int64_t> axes_that_vary(const Case& c, const Input& input) {
  std::map<size_t, int64_t> axes;
  const Shape& own = input.spec.type.shape;
  for (const std::vector<Input>& call : c.later_calls) {
    const auto other = std::ranges::find(call, input.name, &Input::name);
    if (other == call.end() || other->spec.type.shape.size() != own.size()) continue;
    for (size_t axis = 0; axis < own.size(); ++axis) {
      const int64_t size = other->spec.type.shape[axis];
      if (size != own[axis]) axes[axis] = std::max({axes[axis], size, own[axis]});
    }
  }
  return axes;
}

Unrolled unroll(const Case& c, const std::vector<std::string>& state, Upstream upstream) {
  Unrolled unrolled{{.id = c.id, .inputs = c.inputs, .autocast = c.autocast, .imports = c.imports}};
  std::ranges::move(later_inputs(c), std::back_inserter(unrolled.flat.inputs));
  for (int call = 0; call < calls_of(c); ++call)
    CallUnroller(c, call, unrolled).add(state, upstream);
  return unrolled;
}

Place place_of_written(const Case& c, const std::string& name) {
  const size_t mark = name.find('@');
  if (mark != std::string::npos)
    return {Place::Role::written, std::stoi(name.substr(mark + 1)) - 1, name.substr(0, mark)};
  const Input* input = find_input(c, name);
  const bool is_state = input == nullptr || input->spec.constant;
  return {Place::Role::written, is_state ? calls_of(c) - 1 : 0, name};
}

}  // namespace opcliff
