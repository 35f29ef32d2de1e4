#pragma once

#include <functional>

#include "graph/kernel_step.h"
#include "kernel/learning.h"
#include "space/value_kinds.h"

namespace opcliff {

/// An example with given values: normal ones for floats.
inline Input given_input(const std::string& name, Shape shape, Dtype dtype = Dtype::float32,
                         const std::optional<Fill>& fill = std::nullopt) {
  const TensorType type{dtype, std::move(shape)};
  return {name, {type, Given{generate({type, fill.value_or(default_fill(dtype))}, 1)}}};
}

/// Its parameters are its inputs, and then the others.
inline Case example_of(std::vector<Input> inputs, const Kwargs& others = {}) {
  Args names;
  Args args;
  for (const Input& input : inputs) {
    names.emplace_back(input.name);
    args.emplace_back(Ref{input.name});
  }
  for (const auto& [name, value] : others) {
    names.emplace_back(name);
    args.push_back(value);
  }
  const Construct pair{"file:k.py::make", {}, {{kParameters, names}}};
  return {"example",
          std::move(inputs),
          {{.name = "k", .args = args, .module = pair, .kernel = true}},
          {{"k"}}};
}

inline const Shape& shape_in(const Case& c, const std::string& input) {
  return find_input(c, input)->spec.type.shape;
}

/// A stand-in for a reference and its kernel, for tests only. The result is one number, which
/// changes with every argument that is no tensor.
class StandInKernel : public Runner {
 public:
  using Test = std::function<bool(const Case&)>;
  using Plant = std::function<Verdict(const Case&)>;

  explicit StandInKernel(Test takes, Plant plant = nullptr)
      : takes_(std::move(takes)), plant_(std::move(plant)) {}

  void run(std::span<const Task> tasks, const Listener& listener) override {
    for (size_t i = 0; i < tasks.size(); ++i) {
      const Case& c = *tasks[i].c;
      Result result{{evaluate(c, *tasks[i].backend, false) ? Verdict::pass : Verdict::invalid}};
      if (result.verdict == Verdict::pass && plant_) result.verdict = plant_(c);
      if (result.verdict == Verdict::wrong)
        result.mismatch = Mismatch{.got = Scalar(0.0), .expected = Scalar(1.0), .bad = 1};
      listener.done(i, std::move(result));
    }
  }

  std::optional<Evaluation> evaluate(const Case& c, const Backend& backend,
                                     bool /*values*/) override {
    if ((backend.space != nullptr && !backend.space->has(c)) || !takes_(c)) return std::nullopt;
    double sum = 0;
    for (const Arg& arg : c.steps[0].args) sum += arg.is<double>() ? *arg.get<double>() : 0;
    const TensorType number{Dtype::float64};
    return Evaluation{.outputs = {generate({number, Full{sum}}, 0)},
                      .steps = {{c.steps[0].name, {.results = {number}}}}};
  }

  std::optional<Case> export_graph(const Case& /*c*/, const Backend& /*backend*/,
                                   bool /*decompose*/) override {
    return std::nullopt;
  }
  int jobs() const override { return 1; }
  uint64_t seed() const override { return 0; }
  double time_limit() const override { return 60; }

  Backend learn(Case example, std::vector<std::string> assumptions = {}) {
    // So much time that no size is left out for the pace of this machine.
    return learn_kernel(*this, {.name = "kernel", .runs_kernels = true},
                        {std::move(example), std::move(assumptions), 1e12});
  }

 private:
  Test takes_;
  Plant plant_;
};

/// Takes `x` of any rank, with a weight `w` for its last axis.
inline bool is_a_norm(const Case& c) {
  const Shape& x = shape_in(c, "x");
  return !x.empty() && shape_in(c, "w") == Shape{x.back()};
}

inline Case norm_example() {
  return example_of({given_input("x", {4, 16}), given_input("w", {16})}, {{"eps", 1e-6}});
}

}  // namespace opcliff
