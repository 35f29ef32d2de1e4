#pragma once

#include <algorithm>

#include "run/executor.h"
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
  mutable int executions = 0;
  Backend backend{.name = "planted"};

  const Settings& settings() const override { return settings_; }
  bool fresh_is_cheap(const Backend& /*backend*/) const override { return true; }

  Task task(const std::string& op) const {
    Case c = chain_of({op}, tensor_of(Reals(64), Dtype::float32)).first;
    c.id = op;
    return {std::make_shared<const Case>(c), &backend};
  }

  Prepared prepare(const Task& task, size_t index) const override {
    const Case& c = *task.c;
    Prepared prepared{task, index};
    prepared.inputs = {make_inputs(c, 0, 0)};
    Evaluation eager{prepared.inputs[0], c.outputs};
    for (const Step& step : c.steps) {
      const TensorType& type = c.inputs[0].spec.type;
      eager.steps[step.name] = {{{step.op, {type}, {type}}}, {type}};
    }
    auto reference = std::make_unique<StandInReference>(reals_of(eager.outputs[0]), Dtype::float32);
    describe(c, eager, *reference);
    prepared.references.push_back(std::move(reference));
    prepared.evaluations = {eager};
    return prepared;
  }

  Execution execute(const Job& job) const override {
    ++executions;
    Execution execution{.outputs = {job.samples.begin(), job.samples.end()}, .fresh = job.fresh};
    plant(job, execution);
    return execution;
  }

 private:
  Settings settings_;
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
