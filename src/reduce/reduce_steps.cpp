// Passes that make the graph smaller. None of them adds an output beside the existing ones, as
// that would undo a fusion.

#include <algorithm>

#include "finding/condition.h"
#include "graph/edit.h"
#include "reduce/reducer.h"

namespace opcliff {
namespace {

/// 0 to count - 1, coarse to fine: the middle, the quarters, and so on.
std::vector<size_t> halving_order(size_t count) {
  std::vector<size_t> order;
  std::vector<bool> taken(count);
  for (size_t parts = 2; order.size() < count; parts *= 2) {
    for (size_t i = 0; i < parts; ++i) {
      const size_t at = (i + 1) % parts * count / parts;
      if (!taken[at]) order.push_back(at);
      taken[at] = true;
    }
  }
  return order;
}

}  // namespace

std::optional<Case> with_recorded(Prober& prober, const Case& c,
                                  const std::set<std::string>& steps) {
  Case rest = c;
  std::erase_if(rest.steps, [&](const Step& step) { return steps.contains(step.name); });
  std::set<Ref> needed;
  for (const Step& step : rest.steps) {
    for (const Ref& ref : refs_of(step)) {
      if (steps.contains(ref.name)) needed.insert(ref);
    }
  }
  if (std::ranges::any_of(c.outputs, [&](const Ref& ref) { return steps.contains(ref.name); })) {
    return std::nullopt;
  }
  if (needed.empty()) return pruned(rest);
  // The run stops at the last of them, before a later step can write to what it gave.
  Case recorder = c;
  while (!steps.contains(recorder.steps.back().name)) recorder.steps.pop_back();
  recorder.outputs.assign(needed.begin(), needed.end());
  const auto recorded = prober.values(recorder);
  if (!recorded || recorded->outputs.size() != needed.size() + recorded->mutated.size())
    return std::nullopt;

  const Dtype precision = prober.backend().rules.precision;
  const bool has_own_halves = std::ranges::any_of(
      c.inputs, [&](const Input& input) { return input.spec.type.dtype == precision; });
  size_t place = 0;
  for (const Ref& ref : needed) {
    Tensor values = recorded->outputs[place++];
    // What a half-precision backend narrowed is float32 in the case.
    if (values.dtype() == precision && !has_own_halves) values = values.to(Dtype::float32);
    const bool constant = std::ranges::all_of(ancestors(c, ref.name), [&](const std::string& name) {
      return find_input(c, name) == nullptr || find_input(c, name)->spec.constant;
    });
    const std::string name =
        ref.index < 0 ? ref.name : unused_name(c, ref.name + "_" + std::to_string(ref.index));
    rest.inputs.push_back(
        {name, {.type = values.type(), .fill = Given{values}, .constant = constant}});
    redirect(rest, ref, {name});
  }
  return pruned(rest);
}

namespace passes {

bool export_modules(Reducer& reducer) {
  const Case& c = reducer.best();
  if (std::ranges::none_of(c.steps, [](const Step& step) { return step.module.has_value(); }))
    return false;
  auto graph = reducer.prober().export_graph(c, false);
  return graph && reducer.offer({std::move(*graph)});
}

bool drop_outputs(Reducer& reducer) {
  const Case& c = reducer.best();
  std::vector<Ref> outputs;
  for (const Ref& ref : c.outputs) {
    const bool several = is_several(reducer.shapes(), ref);
    const int count =
        several ? static_cast<int>(reducer.shapes().steps.at(ref.name).results.size()) : 0;
    for (int index = 0; index < count; ++index) outputs.push_back({ref.name, index});
    if (!several) outputs.push_back(ref);
  }
  std::vector<Case> candidates = {pruned(c)};
  const auto keep = [&](std::vector<Ref> some) {
    Case smaller = c;
    smaller.outputs = std::move(some);
    candidates.push_back(pruned(std::move(smaller)));
  };
  const auto& mismatch = reducer.prober().target().mismatch;
  if (outputs.size() > 1) {
    if (mismatch && mismatch->output < std::ssize(outputs))
      keep({outputs[static_cast<size_t>(mismatch->output)]});
    for (size_t chunk = (outputs.size() + 1) / 2; chunk > 0; chunk /= 2) {
      for (size_t first = 0; first < outputs.size(); first += chunk) {
        std::vector<Ref> some = outputs;
        const auto start = some.begin() + static_cast<ptrdiff_t>(first);
        some.erase(start, start + static_cast<ptrdiff_t>(std::min(chunk, some.size() - first)));
        keep(std::move(some));
      }
    }
  }
  return reducer.offer(std::move(candidates));
}

bool cut_tail(Reducer& reducer) {
  const Case& c = reducer.best();
  std::vector<Case> candidates;
  for (const size_t last : halving_order(c.steps.size())) {
    Case shorter = c;
    shorter.steps.resize(last + 1);
    shorter.outputs = {{shorter.steps.back().name}};
    shorter = pruned(std::move(shorter));
    if (shorter.steps.size() < c.steps.size()) candidates.push_back(std::move(shorter));
  }
  return reducer.offer(std::move(candidates), true);
}

bool cut_head(Reducer& reducer) {
  const Case c = reducer.best();
  // All steps before one, keeping the shortest tail first; then each step by itself.
  std::vector<std::set<std::string>> cuts;
  for (size_t kept = 1; kept < c.steps.size(); kept += std::max<size_t>(kept / 2, 1)) {
    auto& names = cuts.emplace_back();
    for (size_t i = 0; i < c.steps.size() - kept; ++i) names.insert(c.steps[i].name);
  }
  for (size_t i = c.steps.size(); i-- > 0;) cuts.push_back({c.steps[i].name});
  for (size_t next = 0; next < cuts.size();) {
    std::vector<Case> candidates;
    for (; next < cuts.size() && candidates.size() < reducer.prober().jobs(); ++next) {
      if (auto cut = with_recorded(reducer.prober(), c, cuts[next]))
        candidates.push_back(std::move(*cut));
    }
    if (reducer.offer(std::move(candidates))) return true;
  }
  return false;
}

bool bypass_steps(Reducer& reducer) {
  const Case& c = reducer.best();
  std::vector<Case> candidates;
  for (const Step& step : c.steps) {
    if (c.steps.size() == 1 || is_several(reducer.shapes(), {step.name})) continue;
    for (const Ref& operand : refs_of(step)) {
      Case shorter = c;
      redirect(shorter, {step.name}, operand);
      std::erase_if(shorter.steps, [&](const Step& each) { return each.name == step.name; });
      candidates.push_back(pruned(std::move(shorter)));
    }
  }
  return reducer.offer(std::move(candidates));
}

bool name_overloads(Reducer& reducer) {
  Case named = reducer.best();
  for (Step& step : named.steps) {
    const std::string& overload = reducer.shapes().steps.at(step.name).overload;
    if (!overload.empty()) step.op = overload;
  }
  return reducer.offer({named});
}

/// An input that was a step gets a name that reads as an input.
bool plain_names(Reducer& reducer) {
  Case named = reducer.best();
  std::vector<std::string> free;
  for (const char* name : {"z", "y", "x"}) {
    if (unused_name(named, name) == name) free.emplace_back(name);
  }
  for (const Input& input : reducer.best().inputs) {
    if (input.spec.constant || free.empty() || !reducer.was_step(input.name)) continue;
    rename(named, input.name, free.back());
    free.pop_back();
  }
  return reducer.offer({named});
}

}  // namespace passes
}  // namespace opcliff
