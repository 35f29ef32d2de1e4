// A backend that holds a dtype in too few bits fails in hundreds of operators, for one cause. But a
// result of 127, or an error of 1e-7, can as well be a fault of one kernel. So each test here works
// out what the narrowing would give for the worst element, and asks for that very value.

#include "hunt/narrowing.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "graph/sweep.h"

namespace opcliff {
namespace {

constexpr int64_t kMostReplayedBytes = 1 << 23;

/// "float32 for 16-bit[]": alike for both 16-bit floats, for all narrow integers, and for all
/// shapes but a scalar's.
std::string wrong_dtype_text(const Mismatch& mismatch) {
  const auto kind = [](Dtype dtype) -> std::string {
    if (dtype == Dtype::float16 || dtype == Dtype::bfloat16) return "16-bit";
    return is_integer(dtype) && dtype != Dtype::int64 ? "narrow" : std::string(name(dtype));
  };
  const auto& expected = std::get<TensorType>(mismatch.expected);
  const bool scalar = expected.shape.empty() && is_float(expected.dtype);
  return kind(std::get<TensorType>(mismatch.got).dtype) + " for " + kind(expected.dtype) +
         (scalar ? "[]" : "");
}

/// Nothing unless the value is of an integer dtype.
std::optional<int64_t> whole_number(const std::optional<Scalar>& value) {
  const auto* integer = value ? std::get_if<int64_t>(&*value) : nullptr;
  return integer != nullptr ? std::optional(*integer) : std::nullopt;
}

bool has_input_of(const Case& c, Dtype dtype) {
  return std::ranges::any_of(c.inputs,
                             [&](const Input& input) { return input.spec.type.dtype == dtype; });
}

int64_t wrapped_to_32(int64_t value) { return static_cast<int32_t>(value); }
int64_t clamped_to_32(int64_t value) { return std::clamp<int64_t>(value, INT32_MIN, INT32_MAX); }
int64_t as_it_is(int64_t value) { return value; }

class Replay {
 public:
  Replay(Runner& runner, const Backend& backend, const Case& c, const Mismatch& mismatch)
      : runner_(runner), backend_(backend), case_(c), mismatch_(mismatch) {}

  /// The true result is out of range, and the backend gives the nearest value that is not.
  bool saturates(Dtype dtype) const {
    const auto got = whole_number(mismatch_.got_value());
    const int64_t lowest = lowest_integer(dtype);
    const int64_t highest = highest_integer(dtype);
    if (!has_input_of(case_, dtype) || (got != lowest && got != highest)) return false;
    const auto wide = whole_number(worst_with(dtype, as_it_is));
    return wide && wide != got && std::clamp(*wide, lowest, highest) == got;
  }

  /// Cutting the result, or the inputs too, to 32 bits gives what the backend gave.
  bool has_32_bits() const {
    const auto got = whole_number(mismatch_.got_value());
    const auto expected = whole_number(mismatch_.expected_value());
    return std::ranges::any_of(std::array{wrapped_to_32, clamped_to_32}, [&](const auto cut) {
      if (got && expected && got == cut(*expected)) return true;
      if (!has_input_of(case_, Dtype::int64)) return false;
      const std::optional<Scalar> replayed = worst_with(Dtype::int64, cut);
      const auto number = whole_number(replayed);
      return replayed == mismatch_.got_value() || (number && got == cut(*number));
    });
  }

 private:
  /// The worst element in eager mode, once the inputs of this dtype are changed and made int64.
  std::optional<Scalar> worst_with(Dtype dtype, int64_t (*change)(int64_t)) const {
    if (input_bytes(case_) > kMostReplayedBytes || is_symbolic(case_)) return {};
    Case changed = case_;
    for (Input& input : changed.inputs) {
      if (input.spec.type.dtype != dtype) continue;
      const Tensor values = input_values(input, runner_.seed());
      const Tensor wide(Dtype::int64, values.shape());
      for (int64_t i = 0; i < values.numel(); ++i) wide.set(i, change(to_integer(values.at(i))));
      input.spec.type.dtype = Dtype::int64;
      input.spec.fill = Given{wide};
      input.spec.sprinkle.clear();
    }
    const auto eager = runner_.evaluate(changed, backend_, true);
    if (!eager || mismatch_.output >= std::ssize(eager->outputs)) return {};
    const Tensor& output = eager->outputs[static_cast<size_t>(mismatch_.output)];
    if (output.shape() != mismatch_.shape || mismatch_.worst >= output.numel()) return {};
    return shortest(output.at(mismatch_.worst), output.dtype());
  }

  Runner& runner_;
  const Backend& backend_;
  const Case& case_;
  const Mismatch& mismatch_;
};

}  // namespace

std::string narrowing_behind(Runner& runner, const Backend& backend, const Case& c,
                             const Result& result) {
  if (!result.mismatch || !result.other_values.empty()) return {};
  const Mismatch& mismatch = *result.mismatch;
  if (mismatch.kind == Mismatch::Kind::dtype) return wrong_dtype_text(mismatch);
  if (mismatch.kind != Mismatch::Kind::values) return {};
  const double got = to_double(mismatch.got_value());
  const double expected = std::fabs(to_double(mismatch.expected_value()));
  const bool is_float32 = round_to(Dtype::float32, got) == got;
  // A few roundings to float32 are about 2^30 units of float64. An exact result has no unit.
  const bool slight = mismatch.units < 0x1p36 || mismatch.error < 0x1p-20 * expected;
  const bool whole = whole_number(mismatch.expected_value()).has_value();
  if (!whole && slight && is_float32 &&
      (has_input_of(c, Dtype::float64) || has_input_of(c, Dtype::complex128)))
    return "float64 in 32 bits";
  if (whole && is_float32 && expected > 0x1p24 && mismatch.error < 0x1p-22 * expected)
    return "integers as floats";
  const Replay replay(runner, backend, c, mismatch);
  if (replay.saturates(Dtype::int8) || replay.saturates(Dtype::uint8)) return "8 bits saturate";
  return replay.has_32_bits() ? "int64 in 32 bits" : "";
}

}  // namespace opcliff
