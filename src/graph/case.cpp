#include "graph/case.h"

#include <algorithm>
#include <array>

#include "graph/ancestry.h"
#include "graph/calls.h"
#include "graph/libraries.h"
#include "graph/sweep.h"
#include "support/hash.h"
#include "support/random.h"
#include "tensor/periodic.h"

namespace opcliff {
namespace {

template <class Items>
auto* find_named(Items& items, std::string_view name) {
  const auto found =
      std::ranges::find_if(items, [&](const auto& item) { return item.name == name; });
  return found == items.end() ? nullptr : &*found;
}

template <class StepType, class ArgType>
void walk_step(StepType& step, const std::function<void(ArgType&)>& visit) {
  for (auto& arg : step.args) walk(arg, visit);
  for (auto& kwarg : step.kwargs) walk(kwarg.value, visit);
  for (auto& body : step.bodies) {
    const std::function<void(ArgType&)> visit_outer = [&](ArgType& arg) {
      const Ref* ref = arg.template get<Ref>();
      if (ref == nullptr || (std::ranges::count(body.parameters, ref->name) == 0 &&
                             find_named(body.steps, ref->name) == nullptr)) {
        visit(arg);
      }
    };
    for (auto& inner : body.steps) walk_step(inner, visit_outer);
    for (auto& output : body.outputs) walk(output, visit_outer);
  }
}

}  // namespace

std::string_view name(Upstream upstream) {
  constexpr std::array kNames = {"each", "contiguous", "transposed", "expanded", "repeated"};
  return kNames.at(static_cast<size_t>(upstream));
}

Case with_demands(Case c, const Demands& demands) {
  if (demands.gradients && !c.backward) c.backward.emplace();
  c.compare_strides = c.compare_strides || demands.strides;
  for (const std::string& each : demands.imports) {
    if (std::ranges::count(c.imports, each) == 0) c.imports.push_back(each);
  }
  return c;
}

Case as_given(Case c) {
  const std::shared_ptr<const Original> original = std::move(c.original);
  if (!original) return c;
  c.imports = imports_of(c);
  c.steps = original->steps;
  c.outputs = original->outputs;
  if (original->weights) std::erase_if(c.inputs, [](const auto& x) { return x.spec.constant; });
  return with_demands(std::move(c), {.imports = original->imports});
}

const Input* find_input(const Case& c, std::string_view name) { return find_named(c.inputs, name); }
Input* find_input(Case& c, std::string_view name) { return find_named(c.inputs, name); }
const Step* find_step(const Case& c, std::string_view name) { return find_named(c.steps, name); }

std::string_view short_name(std::string_view op) {
  if (op.starts_with("aten::")) op.remove_prefix(6);
  return op;
}

std::string_view base_name(std::string_view op) {
  op = short_name(op);
  return op.substr(0, op.find('.'));
}

std::string_view plain_name(std::string_view base) {
  if (base.ends_with('_') && !base.ends_with("__")) base.remove_suffix(1);
  if (base.ends_with("_copy")) base.remove_suffix(5);
  return base;
}

const std::string& target_of(const Step& step) { return step.module ? step.module->path : step.op; }

const Arg* find_arg(const Step& step, size_t position, std::string_view keyword) {
  return position < step.args.size() ? &step.args[position] : find_kwarg(step.kwargs, keyword);
}

bool is_operator(const Step& step) {
  return !step.module && step.bodies.empty() && !step.op.starts_with(kOwnNamespace);
}

bool is_custom(const Step& step) {
  return is_operator(step) && step.op.find("::") != std::string::npos &&
         !step.op.starts_with("aten::") && !step.op.starts_with("prims::") &&
         !is_of_quantisation(step.op);
}

void walk(Step& step, const std::function<void(Arg&)>& visit) { walk_step(step, visit); }

void walk(const Step& step, const std::function<void(const Arg&)>& visit) {
  walk_step(step, visit);
}

std::vector<Ref> refs_of(const Step& step) {
  std::vector<Ref> refs;
  walk(step, [&](const Arg& arg) {
    if (const auto* ref = arg.get<Ref>()) refs.push_back(*ref);
  });
  return refs;
}

bool writes_in_place(const Step& step) {
  const std::string_view base = base_name(step.op);
  return (base.ends_with('_') && (!base.ends_with("__") || base.starts_with("__i"))) ||
         find_kwarg(step.kwargs, "out") != nullptr;
}

std::set<std::string> ancestors(const Case& c, const std::string& name) {
  const Ancestry ancestry(c);
  Ancestry::Values values = ancestry.none();
  ancestry.add(name, values);
  std::set<std::string> names = {name};
  for (const Input& input : c.inputs) {
    if (ancestry.has(values, input.name)) names.insert(input.name);
  }
  for (const Step& step : c.steps) {
    if (!ancestry.has(values, step.name)) continue;
    names.insert(step.name);
    for (const Ref& ref : refs_of(step)) names.insert(ref.name);
  }
  return names;
}

std::string pack_prefix(size_t index) { return "c" + std::to_string(index) + "_"; }

Case merge(std::span<const Case* const> cases) {
  Case pack;
  for (size_t i = 0; i < cases.size(); ++i) {
    const std::string prefix = pack_prefix(i);
    pack.backward = cases[i]->backward;
    pack.compare_strides = cases[i]->compare_strides;
    pack.imports = cases[i]->imports;
    pack.id += (i == 0 ? "" : "+") + cases[i]->id;
    for (Input input : cases[i]->inputs) {
      if (input.stream.empty()) input.stream = input.name;
      input.name.insert(0, prefix);
      if (!input.storage.empty()) input.storage.insert(0, prefix);
      pack.inputs.push_back(std::move(input));
    }
    for (Step step : cases[i]->steps) {
      step.name.insert(0, prefix);
      walk(step, [&](Arg& arg) {
        if (auto* ref = arg.get<Ref>()) ref->name.insert(0, prefix);
      });
      pack.steps.push_back(std::move(step));
    }
    for (const Ref& ref : cases[i]->outputs) pack.outputs.push_back({prefix + ref.name, ref.index});
  }
  return pack;
}

int samples_of(const Case& c) {
  size_t sizes = 0;
  for (const Input& input : c.inputs) {
    for (const auto& [axis, each] : input.sweep) sizes = std::max(sizes, each.size());
  }
  return static_cast<int>(sizes) + 1;
}

Tensor input_values(const Input& input, uint64_t seed, int sample) {
  const uint64_t draw = seed + static_cast<uint64_t>(input.spec.constant ? 0 : sample);
  return generate(input.sweep.empty() ? input.spec : at_sample(input, sample).spec,
                  hash64(input.stream.empty() ? input.name : input.stream, Random(draw).bits()));
}

Inputs make_inputs(const Case& c, uint64_t seed, int sample) {
  Inputs inputs;
  for (const Input& input : c.inputs) inputs.push_back(input_values(input, seed, sample));
  for (const Input& input : later_inputs(c)) inputs.push_back(input_values(input, seed, sample));
  return inputs;
}

bool is_giant(const Case& c) {
  return std::ranges::any_of(
      c.inputs, [](const Input& input) { return numel(input.spec.type.shape) >= kGiantElements; });
}

int64_t input_bytes(const Case& c) {
  int64_t most = 0;
  for (int sample = 0, count = samples_of(c); sample < count; ++sample) {
    int64_t total = 0;
    for (const Input& input : c.inputs) {
      const int64_t bytes = byte_size({input.spec.type.dtype, shape_at(input, sample)});
      if (__builtin_add_overflow(total, bytes, &total)) return INT64_MAX;
    }
    most = std::max(most, total);
  }
  for (const Input& input : later_inputs(c)) {
    if (__builtin_add_overflow(most, byte_size(input.spec.type), &most)) return INT64_MAX;
  }
  return most;
}

}  // namespace opcliff
