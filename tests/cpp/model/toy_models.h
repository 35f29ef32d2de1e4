#pragma once

#include <algorithm>

#include "graph/calls.h"
#include "model/parity.h"

// Small models of vectors, and an interpreter that stands in for eager PyTorch.
namespace opcliff::toy {

inline Tensor vector_of(const std::vector<double>& values, Dtype dtype = Dtype::float32) {
  const Tensor tensor(dtype, {std::ssize(values)});
  tensor.write(0, values);
  return tensor;
}

inline Input input(const std::string& name, const Tensor& values, bool weight = false) {
  return {name, {.type = values.type(), .fill = Given{values}, .constant = weight}};
}

inline Model model_of(Case graph) {
  Model model{std::move(graph)};
  for (const Input& each : model.graph.inputs) {
    model.labels[each.name] = (each.spec.constant ? "the buffer " : "the input ") + each.name;
  }
  return model;
}

/// y = 2x.
inline Model doubling() {
  return model_of(
      {"doubling", {input("x", vector_of({1, 2}))}, {{"y", "twice", {Ref{"x"}}}}, {{"y"}}});
}

/// Writes x to one place of a cache, and gives twice the cache.
inline Model caching(size_t room) {
  return model_of(
      {"caching",
       {input("x", vector_of({3})), input("pos", vector_of({0}, Dtype::int64)),
        input("cache", vector_of(std::vector<double>(room)), true)},
       {{"put", "put_", {Ref{"cache"}, Ref{"pos"}, Ref{"x"}}}, {"y", "twice", {Ref{"cache"}}}},
       {{"y"}}});
}

/// Knows `twice(a)` and `put_(a, place, value)`, which rejects a place outside `a`.
inline std::optional<Evaluation> interpret(const Case& c) {
  std::map<std::string, std::vector<double>> values;
  for (const Input& each : c.inputs) {
    const Tensor tensor = input_values(each, 0);
    values[each.name].resize(static_cast<size_t>(tensor.numel()));
    tensor.read(0, values[each.name]);
  }
  Evaluation run;
  for (const Step& step : c.steps) {
    const std::vector<Ref> refs = refs_of(step);
    std::vector<double>& first = values.at(refs[0].name);
    if (step.op == kKeep) {
      values[step.name] = first;
      continue;
    }
    if (step.op == "twice") {
      for (const double value : first) values[step.name].push_back(2 * value);
      continue;
    }
    const double place = values.at(refs[1].name)[0];
    if (place < 0 || place >= static_cast<double>(first.size())) return std::nullopt;
    first[static_cast<size_t>(place)] = values.at(refs[2].name)[0];
    run.mutated = {refs[0].name};
  }
  for (const Ref& ref : c.outputs) run.outputs.push_back(vector_of(values.at(ref.name)));
  for (const std::string& name : run.mutated) run.outputs.push_back(vector_of(values.at(name)));
  return run;
}

inline EagerRuns eager() {
  return {interpret, [](const Case& c, const auto& expected) -> std::optional<Judgement> {
            const auto run = interpret(c);
            if (!run) return std::nullopt;
            const bool same = std::ranges::equal(run->outputs, expected(*run), same_bits);
            return Judgement{same ? Verdict::pass : Verdict::wrong, same ? "" : "other values"};
          }};
}

}  // namespace opcliff::toy
