#pragma once

#include <variant>

#include "oracle/evaluation.h"
#include "run/pool.h"

namespace opcliff {

/// A value for each of a case's inputs.
using Inputs = std::vector<Tensor>;

Inputs make_inputs(const Case& c, uint64_t seed, int sample);

/// The part of a request that carries a case and its samples. Float32 values are rounded to
/// `rounded_to` in the worker, along with a module's weights.
Json case_request(const char* what, const Case& c, std::span<const Inputs> samples,
                  Dtype rounded_to, Parcel& parcel);

/// Why the reference gave no outputs.
struct Rejection {
  Outcome outcome;
  /// It raised an ordinary exception on a case that can be built, so a backend can still try it.
  bool raised = false;
  /// It ran out of time or memory.
  bool overran = false;
};

/// Eager PyTorch in a worker, on one case and one sample of its inputs.
class WorkerReference : public Reference {
 public:
  /// The case must outlive this object.
  WorkerReference(WorkerPool& pool, std::string python, Budget budget, const Case& c, Inputs inputs,
                  Dtype precision);

  /// Call this before `precise` and `eager`. `schemas` adds each step's overload and parameters.
  std::variant<Evaluation, Rejection> evaluate(bool schemas = false);

  /// See Runner::export_graph.
  std::optional<Case> export_graph(bool decompose);

  std::optional<std::vector<Tensor>> precise(const Case& variant, const Nudge& nudge,
                                             const std::vector<std::string>& observe) override;
  std::optional<std::vector<Tensor>> eager(const Case& variant) override;
  std::optional<Evaluation> shapes() override;

 private:
  Reply ask(const char* what, const Case& c, const Json& more);

  WorkerPool& pool_;
  std::string python_;
  Budget budget_;
  const Case& case_;
  Inputs inputs_;
  Dtype precision_;
  Dtype held_in_;
  int draws_ = 0;
};

/// The steps' traces, as a worker sends them.
std::map<std::string, StepTrace> traces_from(const Json& steps);

/// The steps' traces from meta tensors, which need no memory. Nothing if the case is invalid, or
/// has a shape that depends on values.
std::optional<Evaluation> trace_shapes(WorkerPool& pool, const std::string& python, Budget budget,
                                       const Case& c, Dtype precision);

}  // namespace opcliff
