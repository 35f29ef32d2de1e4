#pragma once

#include <algorithm>

#include "run/runner.h"

namespace opcliff {

/// A stand-in for PyTorch and a backend, for tests only. It knows the shapes of a few operators,
/// and a case fails exactly when the planted function says so.
class FakeRunner : public Runner {
 public:
  /// The plant takes a case and its trace, and gives an Outcome or a Result.
  template <class Plant>
  explicit FakeRunner(Plant plant)
      : plant_([plant = std::move(plant)](const Case& c, const Evaluation& shapes) mutable {
          return Result{plant(c, shapes)};
        }) {}

  void run(std::span<const Task> tasks, const Listener& listener) override {
    for (size_t i = 0; i < tasks.size(); ++i) {
      const auto shapes = evaluate(*tasks[i].c, *tasks[i].backend, false);
      Result result = shapes ? plant_(*tasks[i].c, *shapes) : Result{{Verdict::invalid}};
      result.case_id = tasks[i].c->id;
      listener.done(i, std::move(result));
    }
  }

  std::optional<Evaluation> evaluate(const Case& c, const Backend& /*backend*/,
                                     bool values) override {
    std::map<std::string, TensorType> types;
    for (const Input& input : c.inputs) types[input.name] = input.spec.type;
    Evaluation evaluation;
    for (const Step& step : c.steps) {
      Call call{step.op};
      for (const Ref& ref : refs_of(step)) call.operands.push_back(types.at(ref.name));
      const auto result = infer(step, call.operands);
      if (!result) return std::nullopt;
      call.results = {types[step.name] = *result};
      evaluation.steps[step.name] = {{call}, call.results, false, step.op, {{"self"}}};
      if (writes_in_place(step) && find_input(c, refs_of(step).at(0).name) != nullptr)
        evaluation.mutated.push_back(refs_of(step)[0].name);
      if (reduces(step)) evaluation.steps[step.name].parameters.push_back({"dim"});
    }
    for (const Ref& ref : c.outputs) {
      if (values) evaluation.outputs.push_back(generate({types.at(ref.name), Full{1.0}}, 0));
    }
    return evaluation;
  }

  std::optional<Case> export_graph(const Case& /*c*/, const Backend& /*backend*/,
                                   bool /*decompose*/) override {
    return std::nullopt;
  }
  int jobs() const override { return 2; }
  uint64_t seed() const override { return 0; }
  double time_limit() const override { return 60; }

 private:
  static bool reduces(const Step& step) {
    return step.op == "aten::sum" || step.op == "aten::amax";
  }

  static std::optional<TensorType> infer(const Step& step,
                                         const std::vector<TensorType>& operands) {
    static const std::set<std::string> kPointwise = {
        "aten::abs", "aten::neg", "aten::relu", "aten::sign", "aten::sin", "aten::cos",
        "aten::exp", "aten::mul", "aten::add",  "aten::sub",  "aten::add_"};
    TensorType type = operands.at(0);
    if (step.op.starts_with("quantized_decomposed::")) return type;
    if (reduces(step)) {
      const int64_t axis = *step.args.at(1).get<Args>()->at(0).get<int64_t>();
      if (axis >= 0 || -axis > std::ssize(type.shape)) return std::nullopt;
      type.shape.erase(type.shape.end() + axis);
      return type;
    }
    const bool alike =
        std::ranges::all_of(operands, [&](const TensorType& other) { return other == type; });
    return kPointwise.contains(step.op.substr(0, step.op.find('.'))) && alike ? std::optional(type)
                                                                              : std::nullopt;
  }

  std::function<Result(const Case&, const Evaluation&)> plant_;
};

}  // namespace opcliff
