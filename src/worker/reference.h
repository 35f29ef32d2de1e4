#pragma once

#include "worker/pool.h"
#include "worker/worker.h"

namespace opcliff {

/// The part of a request that carries a case and its samples. Float32 values are rounded to
/// `rounded_to` in the worker, along with a module's weights.
Json case_request(const char* what, const Case& c, std::span<const Inputs> samples,
                  Dtype rounded_to, Parcel& parcel);

/// Eager PyTorch in a worker, on one case and one sample of its inputs.
class WorkerReference : public Reference {
 public:
  WorkerReference(WorkerPool& pool, const EagerJob& job, Inputs inputs);

  /// Call this before `precise` and `eager`. It leaves the run's `reference` null.
  EagerRun evaluate(bool schemas);

  /// See Runner::export_graph.
  std::optional<Case> export_graph(bool decompose);

  std::optional<std::vector<Tensor>> precise(const Case& variant, const Perturbation& perturbation,
                                             const std::vector<std::string>& observe) override;
  std::optional<std::vector<Tensor>> eager(const Case& variant) override;
  std::optional<Evaluation> shapes() override;
  bool has_overrun() const override { return overran_; }

 private:
  Reply ask(const char* what, const Case& c, const Json& more);

  WorkerPool& pool_;
  std::string python_;
  Budget budget_;
  double seconds_ = 0;
  bool overran_ = false;
  const Case& case_;
  Inputs inputs_;
  Dtype precision_;
  Dtype held_in_;
  int draws_ = 0;
};

Views views_from(const Json& views);
/// An argument or a weight of the user's, as a worker has described it.
Input input_from(const Json& entry, const std::vector<Tensor>& tensors);
/// The case with the weights, steps and outputs that an `exporting` request gave for it.
Case graph_in(const Reply& reply, Case graph);

/// The steps' traces, as a worker sends them.
std::map<std::string, StepTrace> traces_from(const Json& steps);

}  // namespace opcliff
