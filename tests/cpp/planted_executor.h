#pragma once

#include <algorithm>
#include <atomic>

#include "run/prepared.h"
#include "stand_in_reference.h"

// A stand-in for the workers, for tests only. Every operator copies its input, unless a test has
// planted a fault.
namespace opcliff {

class PlantedExecutor : public Executor {
 public:
  /// Spoils a right execution of the job.
  std::function<void(const Job&, Execution&)> plant = [](const Job&, Execution&) {};
  /// Changes what the reference says of a case.
  std::function<void(const Case&, Evaluation&, StandInReference&)> describe =
      [](const Case&, Evaluation&, StandInReference&) {};
  mutable std::atomic<int> executions = 0;
  Backend backend{.name = "planted"};
  Settings chosen;

  const Settings& settings() const override { return chosen; }
  bool fresh_is_cheap(const Backend& /*backend*/) const override { return true; }

  Task task(const std::string& op) const {
    Case c = chain_of({op}, tensor_of(Reals(64), Dtype::float32)).first;
    c.id = op;
    return {std::make_shared<const Case>(c), &backend};
  }

  std::optional<Evaluation> trace(const EagerJob& job) const override {
    const Case& c = job.c;
    Evaluation eager{.sources = c.outputs};
    for (const Step& step : c.steps) {
      if (refs_of(step).empty()) return std::nullopt;
      const TensorType& type = c.inputs[copied_input(c, step.name)].spec.type;
      eager.steps[step.name] = {{{step.op, {type}, {type}}}, {type}, false, step.op, {{"self"}}};
    }
    return eager;
  }

  EagerRun evaluate(const EagerJob& job, const Inputs& inputs, bool /*schemas*/) const override {
    std::optional<Evaluation> eager = trace(job);
    if (!eager) return {Rejection{{Verdict::invalid}}};
    eager->outputs = outputs_of(job.c, inputs);
    auto reference =
        std::make_unique<StandInReference>(reals_of(eager->outputs[0].parts()), Dtype::float32);
    describe(job.c, *eager, *reference);
    return {std::nullopt, std::move(*eager), std::move(reference)};
  }

  std::optional<Case> export_graph(const EagerJob& /*job*/, const Inputs& /*inputs*/,
                                   bool /*decompose*/) const override {
    return std::nullopt;
  }

  Execution execute(const Job& job) const override {
    ++executions;
    Execution execution{.fresh = job.fresh};
    for (const Inputs& inputs : job.samples) execution.outputs.push_back(outputs_of(job.c, inputs));
    plant(job, execution);
    return execution;
  }

  /// Gives the rows that are wanted, of a case with one input.
  PartExecution execute_parts(const Job& job, const PartRequest& request) const override {
    const Tensor& whole = job.samples[0][0];
    const Shape rows(request.wanted.begin(), request.wanted.end());
    const int64_t width = whole.shape().at(1);
    const Tensor picked(whole.dtype(), {std::ssize(rows), width});
    for (int64_t i = 0; i < picked.numel(); ++i)
      picked.set(i, whole.at(rows[static_cast<size_t>(i / width)] * width + i % width));
    PartExecution execution{
        {.outputs = {{picked}}, .fresh = job.fresh}, rows, true, {whole.type()}};
    plant(job, execution);
    return execution;
  }

 private:
  static size_t copied_input(const Case& c, std::string name) {
    while (const Step* step = find_step(c, name)) name = refs_of(*step).at(0).name;
    return static_cast<size_t>(find_input(c, name) - c.inputs.data());
  }

  static std::vector<Tensor> outputs_of(const Case& c, const Inputs& inputs) {
    std::vector<Tensor> outputs;
    for (const Ref& ref : c.outputs) outputs.push_back(inputs[copied_input(c, ref.name)]);
    return outputs;
  }
};

inline bool has_op(const Job& job, const std::string& op) {
  return std::ranges::count(job.c.steps, "aten::" + op, &Step::op) > 0;
}

inline void die(Execution& execution, Verdict verdict = Verdict::crash, Stage stage = Stage::run) {
  execution.failure = {verdict, stage, "planted", "SIGABRT"};
}

/// Multiplies the output of the step with this operator.
inline void scale(const Job& job, Execution& execution, const std::string& op, double factor) {
  const auto step = std::ranges::find(job.c.steps, "aten::" + op, &Step::op);
  if (step == job.c.steps.end()) return;
  Tensor& output = execution.outputs[0][static_cast<size_t>(step - job.c.steps.begin())];
  Reals values = reals_of(output);
  for (double& value : values) value *= factor;
  output = tensor_of(values, output.dtype());
}

}  // namespace opcliff
