#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "graph/case.h"
#include "graph/place.h"
#include "ops/traits.h"

namespace opcliff {

/// One operator call that the reference made.
struct Call {
  std::string op;
  std::vector<TensorType> operands;
  std::vector<TensorType> results;
  bool random = false;          ///< It drew random numbers.
  bool data_dependent = false;  ///< Torch tags its result's shape as depending on values.
  bool pointwise = false;       ///< Torch tags it as treating each element by itself.
  /// Its integer arguments, those in lists too, in order.
  std::vector<int64_t> integers;
  /// Its second argument, if that is a number.
  std::optional<double> number;
  /// Its finite float arguments.
  std::vector<double> reals;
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
  /// For each keyword argument that it wrote a result to, as with `out=`, which result that is.
  std::map<std::string, int> outs;
  /// It gave an operand's memory back, though no operator's schema promises that.
  bool happens_to_alias = false;
  /// One of its calls gives a view of an operand, or the operand that it has written to.
  bool makes_views = false;
  /// It gave a Python number, which is compared as a tensor.
  bool number = false;
};

/// Where a torch tensor lay, in the process that made it.
struct View {
  /// The address of its first byte, and the one past its last. They are equal if it has none.
  uint64_t begin = 0, end = 0;
  Shape strides;
  /// Autograd can take a gradient back from it.
  bool tracked = false;
  /// It lies in the storage of a weight.
  bool in_weight = false;

  bool meets(const View& other) const {
    return std::max(begin, other.begin) < std::min(end, other.end);
  }
};

/// Of one run: of each output, and of each argument. Empty for a backend without torch tensors.
struct Views {
  std::vector<View> outputs;
  std::map<std::string, View> arguments;
};

/// A case as eager PyTorch ran it.
struct Evaluation {
  /// The case's outputs, flattened; then each input that it wrote to.
  std::vector<Tensor> outputs;
  /// Where each of those came from.
  std::vector<Ref> sources;
  /// The inputs that it wrote to, and its modules' buffers, such as "net.cache".
  std::vector<std::string> mutated;
  std::map<std::string, StepTrace> steps;
  /// Eager PyTorch cannot run the case in the backend's precision, so it ran in float32.
  bool widened = false;
  /// If so: the exception with which it refused.
  std::string refusal;
  /// What the case gives or writes that is not among `outputs`, and what to do about that.
  std::vector<std::string> uncompared;
  /// For each output, which of the case's outputs it is a part of; past those, for a write.
  std::vector<size_t> origins;
  /// What each output is. Empty for a case that is one forward call. See graph/calls.h.
  std::vector<Place> places;
  /// What a call's gradients are of, in order; and how the upstream gradients lay.
  std::vector<std::string> differentiated;
  Upstream upstream = Upstream::contiguous;
  Views views;

  Place place_of(size_t output) const {
    if (!places.empty()) return places.at(output);
    const size_t results = outputs.size() - mutated.size();
    if (output >= results) return {Place::Role::written, 0, mutated.at(output - results)};
    return {.index = static_cast<int>(output)};
  }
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

/// What an operator rounds before it has its result.
enum class Inner : uint8_t {
  nothing,  ///< It is one function of its operands, as `sin` is.
  terms,    ///< The terms that it adds up, each of which may be rounded as its result is.
  steps,    ///< Steps of a formula, which 16-bit kernels commonly keep in float32.
};

/// All that a perturbation needs to know of an operator.
struct Arithmetic {
  Rounding rounding = Rounding::exact;
  Inner inner = Inner::nothing;
  /// The length of its sum for one element of the result, and what the terms are.
  int64_t length = 1;
  Terms terms = Terms::values;
  /// The result goes with the sum's square root, so it has half of the sum's relative error.
  bool root = false;
  /// The result is the sum itself, so whether it overflows is up to the order of the terms.
  bool undivided = false;
  /// It may have several derivatives at a point.
  bool kinks = false;
};

/// Says how to disturb a float64 run, to see how far rounding can move the outputs.
struct Perturbation {
  enum class Reach : uint8_t {
    results,  ///< What each operator gives.
    inner,    ///< That, and what a careful kernel rounds on the way.
    narrow,   ///< That, as in a kernel that keeps every step and every sum in the result's dtype.
  };
  /// The size in ULP. 0 disturbs nothing.
  double ulps = 0;
  /// 1 for all away from zero, -1 for all towards it, 0 for a random choice by `seed`.
  int direction = 0;
  uint64_t seed = 0;
  Reach reach = Reach::results;
  /// One choice moves all of a result, as the rounding of a constant factor does.
  bool together = false;
  /// Every random choice is reversed, so that two runs between them try both sides of each jump.
  bool mirrored = false;
  /// Moves the operands of each operator that has kinks by far less than any rounding, so that its
  /// derivative is taken on one side. `mirrored` reverses the move.
  enum class Nudge : uint8_t { none, up, ramp, random } nudge = Nudge::none;
  /// For each step: the dtype whose ULP is meant, and how each of its operators rounds.
  struct PerStep {
    Dtype dtype = Dtype::float32;
    std::map<std::string, Arithmetic> ops;
    /// How far one ULP moves the inner steps of a careful kernel's formula.
    double careful_ulp = 0;
    /// The most by which one ULP of a narrow run moves a function of given values, as a share of
    /// its result or of 1. Such a function has one right result, however its argument is reduced.
    double function_bound = 0;
    /// What is added to a value before it is quantised, in steps: at random, up to `dither` either
    /// way; and `lean` to all. `mirrored` reverses both.
    double dither = 0, lean = 0;
  };
  std::map<std::string, PerStep> steps;
};

/// More runs of the reference, on the inputs of the case being judged. A variant has the same
/// inputs, and after them perhaps more, whose values are given. Each call gives nothing if the
/// reference fails.
class Reference {
 public:
  virtual ~Reference() = default;
  /// The variant in float64: its outputs, and then the inputs in `observe`.
  virtual std::optional<std::vector<Tensor>> precise(const Case& variant,
                                                     const Perturbation& perturbation,
                                                     const std::vector<std::string>& observe) = 0;
  /// The variant in eager mode, with new random numbers.
  virtual std::optional<std::vector<Tensor>> eager(const Case& variant) = 0;
  /// What PyTorch's shape functions say of the case's steps.
  virtual std::optional<Evaluation> shapes() = 0;
  /// Whether a call has given nothing only because it ran out of time or memory.
  virtual bool has_overrun() const { return false; }
};

}  // namespace opcliff
