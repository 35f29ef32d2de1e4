// Results that depend on the method, in ways that PyTorch's documentation leaves open.

#include <cmath>
#include <functional>

#include "oracle/choice.h"
#include "oracle/traits.h"
#include "support/text.h"

namespace opcliff {
namespace {

bool is_finite(const Scalar& value) { return std::isfinite(std::abs(to_complex(value))); }

template <class Test>
bool has_float(const Tensor& tensor, Test test) {
  for (int64_t i = 0, count = is_inexact(tensor.dtype()) ? tensor.numel() : 0; i < count; ++i) {
    if (test(tensor.at(i))) return true;
  }
  return false;
}

bool has_nonfinite(const Tensor& tensor) { return has_float(tensor, std::not_fn(is_finite)); }

bool has_plus_infinity(const Tensor& tensor) {
  return has_float(tensor, [](const Scalar& value) { return to_double(value) == HUGE_VAL; });
}

/// The operands in which NaN and infinities have no promised effect.
std::vector<Ref> open_operands(const Choice& choice) {
  std::vector<Ref> operands = refs_of(choice.step);
  const std::string_view base = base_name(choice.call.op);
  if (contains(base, "add")) {
    // The matrices may or may not be read when their product is scaled by 0.
    const Arg* alpha = find_kwarg(choice.step.kwargs, "alpha");
    if (alpha == nullptr || operands.empty() || (*alpha != Arg(0.0) && *alpha != Arg(int64_t{0})))
      return {};
    operands.erase(operands.begin());
  }
  // Only the distance that counts differences, with p=0, has no case for a NaN.
  if (contains(base, "dist") && std::ranges::count(choice.step.args, Arg(0.0)) == 0) return {};
  // Infinities in a mask are its ordinary use.
  const size_t most = choice.step.module ? 1 : contains(base, "attention") ? 3 : 2;
  operands.resize(std::min(operands.size(), most));
  return operands;
}

/// An interpolation of integers may round either way.
Leeway allow_rounding(const Choice& choice) {
  if (!choice.direct) return choice.unknowable("may round integers either way");
  const Tensor& got = choice.dispute.got;
  const Tensor& expected = choice.dispute.eager.outputs[choice.dispute.output];
  Leeway leeway;
  for (int64_t i = 0; i < got.numel(); ++i)
    leeway.valid.push_back(std::fabs(to_double(got.at(i)) - to_double(expected.at(i))) <= 1);
  return leeway;
}

}  // namespace

Leeway allow_unspecified(const Choice& choice) {
  const Call& call = choice.call;
  // Eager PyTorch repeats the first row at a width of 1, and is lopsided with aligned corners.
  if (contains(call.op, "_aa.") && !call.results.empty() &&
      (call.results[0].shape.back() == 1 || choice.integer(2, "align_corners", 0) != 0)) {
    return choice.unknowable(
        "is itself wrong in eager mode at a width of 1, or with align_corners");
  }
  if (!call.operands.empty() && !is_inexact(call.operands[0].dtype))
    return interpolates(call) ? allow_rounding(choice) : Leeway{};
  const Tensor& got = choice.dispute.got;
  const Tensor& expected = choice.dispute.eager.outputs[choice.dispute.output];
  // Looking costs a run of the reference, which a long graph should not pay for each such step.
  if (!choice.direct && !has_nonfinite(got) && !has_nonfinite(expected) &&
      choice.dispute.lineage.steps.size() > 8) {
    return {};
  }
  const std::vector<Ref> refs = open_operands(choice);
  const auto operands = refs.empty() ? std::nullopt : choice.ask(refs);
  // A softmax is well defined for minus infinity, and must pass a NaN on.
  const auto is_open = contains(call.op, "softmax") ? has_plus_infinity : has_nonfinite;
  if (!operands || std::ranges::none_of(*operands, is_open)) return {};
  const std::string_view because = "has no documented result for this NaN or infinity";
  if (!choice.direct) return choice.unknowable(because);

  Leeway leeway{.unchecked = choice.unknowable(because).unknowable};
  for (int64_t i = 0; i < got.numel(); ++i) {
    const auto feeds_it = [&](const Tensor& operand) {
      return !interpolates(call) && (operand.numel() == 1 || operand.shape() == got.shape()) &&
             !is_finite(operand.at(operand.numel() == 1 ? 0 : i));
    };
    leeway.valid.push_back(!is_finite(got.at(i)) || !is_finite(expected.at(i)) ||
                           std::ranges::any_of(*operands, feeds_it));
  }
  return leeway;
}

}  // namespace opcliff
