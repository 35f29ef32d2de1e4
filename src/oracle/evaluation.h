#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "graph/case.h"

namespace opcliff {

/// One operator call that the reference made.
struct Call {
  std::string op;
  std::vector<TensorType> operands;
  std::vector<TensorType> results;
  bool random = false;          ///< It drew random numbers.
  bool data_dependent = false;  ///< Torch tags its result's shape as depending on values.
};

/// One parameter of an operator's schema.
struct Parameter {
  std::string name;
  std::optional<Arg> default_value;
};

/// What one step did: one call for an operator, any number for a module.
struct StepTrace {
  std::vector<Call> calls;
  std::vector<TensorType> results;
  /// Whether the step gave a sequence, so that `$name.0` is the way to name its first result.
  bool several = false;
  /// The operator with its overload, and its parameters. Only from Runner::evaluate.
  std::string overload;
  std::vector<Parameter> parameters;
};

/// A case as eager PyTorch ran it.
struct Evaluation {
  /// The case's outputs, flattened; then each input that it wrote to.
  std::vector<Tensor> outputs;
  /// Where each of those came from.
  std::vector<Ref> sources;
  /// The inputs that it wrote to.
  std::vector<std::string> mutated;
  std::map<std::string, StepTrace> steps;
  /// Eager PyTorch cannot run the case in the backend's precision, so it ran in float32.
  bool widened = false;
};

/// Whether `ref` names, whole, a step that has several results.
inline bool is_several(const Evaluation& shapes, const Ref& ref) {
  const auto step = shapes.steps.find(ref.name);
  return ref.index < 0 && step != shapes.steps.end() && step->second.several;
}

/// How an operator's result responds to rounding.
enum class Rounding : uint8_t {
  exact,       ///< It moves, selects or compares values, and adds no error.
  rounded,     ///< It is correctly rounded: exact wherever the true result can be represented.
  quotient,    ///< It cuts a computed quotient, so it jumps where that is nearly whole.
  smooth,      ///< Any other function.
  saturating,  ///< Smooth, and commonly computed to within an ULP of 1 rather than of its result.
};

/// Says how to disturb a float64 run, to see how far rounding can move the outputs.
struct Nudge {
  /// The size in ULP. 0 disturbs nothing.
  double ulps = 0;
  /// 1 for all away from zero, -1 for all towards it, 0 for a random choice by `seed`.
  int direction = 0;
  uint64_t seed = 0;
  /// Whether a smooth operator's operands move too, or only the values that operators compute.
  bool operands = false;
  /// For each step: the dtype whose ULP is meant, and how each of its operators rounds.
  struct PerStep {
    Dtype dtype = Dtype::float32;
    std::map<std::string, Rounding> ops;
  };
  std::map<std::string, PerStep> steps;
};

/// More runs of the reference, on the inputs of the case being judged. Each gives nothing if the
/// reference fails.
class Reference {
 public:
  virtual ~Reference() = default;
  /// The case in float64. Its outputs correspond to the Evaluation's.
  virtual std::optional<std::vector<Tensor>> precise(const Nudge& nudge) = 0;
  /// Other steps and outputs over the same inputs, in eager mode.
  virtual std::optional<std::vector<Tensor>> eager(const Case& variant) = 0;
};

}  // namespace opcliff
