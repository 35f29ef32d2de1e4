#pragma once

#include <string>
#include <variant>
#include <vector>

#include "backend/rules.h"
#include "tensor/tensor.h"

namespace opcliff {

/// What one side of a mismatch had: an element, with no more digits than its dtype needs, or a
/// count; the type of an output; or the name of an input.
using Observed = std::variant<Scalar, TensorType, std::string>;

std::string text_of(const Observed& observed);

/// Which output of a program with several calls or a backward pass is meant. Otherwise empty.
struct Where {
  /// From 1; 0 if the program makes only one call.
  int call = 0;
  /// Its position among that call's results, if it is one of those.
  std::optional<int> result;
  /// The input or weight that it is the gradient of, and the layout of the upstream gradients.
  std::string gradient_of, upstream;
  /// The input or weight that it is, after the call.
  std::string written;
};

/// What a message about the output starts with: "output 2: " or "call 3, the gradient of w: ".
/// Nothing for the first output of a single call.
std::string where_text(int output, const Where& where);

/// What a clobbered "input" is called, if it is what a backward pass was sent.
inline constexpr std::string_view kUpstreamGradient = "the upstream gradient";

/// A figure of all the errors together, which is too large although none of them is.
struct Aggregate {
  enum class Kind : uint8_t {
    rms,
    shift,  ///< The errors' sum, over the root of their number.
    gain,   ///< The same, with each error weighted by its expected value.
  };
  Kind kind = Kind::rms;
  /// A shift or a gain is taken at each index of this axis, and the largest counts.
  std::optional<size_t> axis;
  double limit = 0;
};

/// How one output differs from the reference's.
struct Mismatch {
  enum class Kind : uint8_t {
    count,  ///< Too many or too few outputs.
    shape,
    dtype,
    values,
    nonfinite,  ///< The worst element is NaN or infinite on one side only.
    clobbered,  ///< The backend wrote to an input that the model leaves alone.
    aliasing,   ///< It shares memory with an input or a result on one side only.
    strides,
    overrun,  ///< The backend wrote outside the elements of a tensor, which `got` names.
  };
  Kind kind = Kind::values;
  int output = 0;
  /// The worst element's values; the two types, or counts; in `got`, the clobbered input;
  /// what it shares memory with, such as "input x", or nothing; or the two lists of strides.
  Observed got = std::string(), expected = std::string();

  Shape shape;
  int64_t bad = 0;
  /// Row-major positions of bad elements.
  int64_t first = 0, last = 0, worst = 0;
  /// Such as "from position 65,536 on". Empty if there is none.
  std::string pattern;
  /// The share of bad elements in each of up to 64 equal stretches of the output.
  std::vector<double> map;

  /// The worst element's distance from the reference: plain, and in noise units.
  double error = 0, units = 0;
  /// A tolerance that rounding stays within, over the whole output and at the worst element.
  Tolerance tolerance;
  double tolerance_at_worst = 0;
  Where where;
  /// What a repro script tests in place of the tolerance. It is not saved.
  std::optional<Aggregate> aggregate;

  /// For the kinds `values` and `nonfinite`.
  const Scalar& got_value() const { return std::get<Scalar>(got); }
  const Scalar& expected_value() const { return std::get<Scalar>(expected); }
};

std::string_view name(Mismatch::Kind kind);
Mismatch::Kind parse_mismatch_kind(std::string_view text);

/// "3 of 243 elements; worst [0,1,4]: got 0.45, expected 2.03".
std::string describe(const Mismatch& mismatch);

}  // namespace opcliff
