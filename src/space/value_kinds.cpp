#include "space/value_kinds.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "support/overloaded.h"
#include "tensor/range.h"

namespace opcliff {
namespace {

/// A mean or a deviation, which tells two recipes of one type apart.
std::pair<double, double> parameters_of_fill(const Fill& fill) {
  return std::visit(
      Overloaded{
          [](const Normal& each) { return std::pair(each.mean, each.deviation); },
          [](const Uniform& each) { return std::pair(each.low, each.high); },
          [](const RandInt& each) {
            return std::pair(static_cast<double>(each.low), static_cast<double>(each.high - 1));
          },
          [](const Full& each) { return std::pair(to_double(each.value), to_double(each.value)); },
          [](const auto&) { return std::pair(0.0, 1.0); }},
      fill);
}

double in_two_digits(double value) { return std::stod(fmt::format("{:.2g}", value)); }

}  // namespace

std::span<const ValueKind> float_kinds() {
  static const std::vector<ValueKind> kFloatKinds = {
      {"negative", Uniform{-4, -0.25}},
      {"positive", Uniform{0.25, 4}},
      {"normal", Normal{}},
      // Their exponentials overflow, and so do the squares of some in float16.
      {"large", Normal{0, 128}},
      // Beside these, a 0 that pads a row is its maximum by far.
      {"large negative", Uniform{-256, -128}},
      // Their squares are as small as a norm's epsilon.
      {"tiny", Normal{0, 0x1p-10}},
      // The mean of their squares, less the square of their mean, is all rounding.
      {"clustered", Normal{8192, 1}},
      {"tied", RandInt{-1, 2}},
      {"all-zero", Full{0.0}},
      {"minus infinite", Normal{}, {-HUGE_VAL}},
      // A running maximum stays at minus infinity for whole blocks.
      {"masked", Masked{}},
      {"infinite", Normal{}, {HUGE_VAL}},
      {"nan", Normal{}, {std::nan("")}}};
  return kFloatKinds;
}

Fill large_integers(Dtype dtype) {
  constexpr int64_t kPastAnyPosition = (1 << 17) + 1;
  if (item_size(dtype) > 2) return RandInt{0, kPastAnyPosition};
  return RandInt{lowest_integer(dtype), highest_integer(dtype) + 1};
}

std::string_view values_name(const TensorSpec& spec) {
  if (std::holds_alternative<Given>(spec.fill)) return "example";
  if (!is_inexact(spec.type.dtype)) {
    const auto* full = std::get_if<Full>(&spec.fill);
    if (full != nullptr) return to_double(full->value) == 0 ? "all-zero" : "greatest";
    if (!spec.sprinkle.empty()) return "negative";
    const bool is_large =
        is_integer(spec.type.dtype) && std::holds_alternative<RandInt>(spec.fill) &&
        parameters_of_fill(spec.fill) == parameters_of_fill(large_integers(spec.type.dtype));
    return is_large ? "large" : "ordinary";
  }
  const auto text = [](const Scalar& value) { return scalar_text(value, Dtype::float64); };
  for (const ValueKind& kind : float_kinds()) {
    if (kind.fill.index() == spec.fill.index() &&
        parameters_of_fill(kind.fill) == parameters_of_fill(spec.fill) &&
        std::ranges::equal(kind.sprinkle, spec.sprinkle, {}, text, text))
      return kind.name;
  }
  return "ordinary";
}

std::vector<std::string> values_names() {
  std::vector<std::string> names = {"example", "ordinary", "greatest"};
  for (const ValueKind& kind : float_kinds()) names.emplace_back(kind.name);
  return names;
}

Fill fill_like(const Tensor& values) {
  std::vector<double> all = parts_as_doubles(values);
  std::erase_if(all, [](double each) { return !(std::fabs(each) < 1e18); });
  if (all.empty() || is_complex(values.dtype())) return default_fill(values.dtype());
  const auto [low, high] = std::ranges::minmax(all);
  const auto count = static_cast<double>(all.size());
  double mean = 0;
  double squares = 0;
  for (const double each : all) mean += each / count;
  for (const double each : all) squares += (each - mean) * (each - mean) / count;
  if (values.dtype() == Dtype::boolean) return Bernoulli{std::clamp(mean, 0.25, 0.75)};
  const bool is_mask = std::ranges::all_of(all, [](double each) { return each == 0 || each == 1; });
  if (is_integer(values.dtype()) || (is_mask && low < high))
    return RandInt{static_cast<int64_t>(low), static_cast<int64_t>(high) + 1};
  // A weight of ones or a bias of zeros would hide a kernel that ignores it.
  if (low == high && low == 0) return Normal{};
  if (low == high)
    return Uniform{in_two_digits(low - std::fabs(low) / 2),
                   in_two_digits(low + std::fabs(low) / 2)};
  if (low >= 0 || high <= 0) {
    const Uniform rounded{in_two_digits(low), in_two_digits(high)};
    return rounded.low < rounded.high ? rounded : Uniform{low, high};
  }
  const double deviation = std::sqrt(squares);
  const bool centred = std::fabs(mean) < 4 * deviation / std::sqrt(count);
  if (centred && deviation > 0.5 && deviation < 2) return Normal{};
  return Normal{centred ? 0 : in_two_digits(mean), in_two_digits(deviation)};
}

std::pair<double, double> range_of(const TensorSpec& spec) {
  std::vector<double> ends;
  if (const auto* given = std::get_if<Given>(&spec.fill)) {
    ends = parts_as_doubles(given->values);
  } else if (std::holds_alternative<Normal>(spec.fill)) {
    // No draw from 32 bits reaches further.
    const auto [mean, deviation] = parameters_of_fill(spec.fill);
    ends = {mean - 7 * deviation, mean + 7 * deviation};
  } else if (std::holds_alternative<Masked>(spec.fill)) {
    ends = {-HUGE_VAL, 7};
  } else if (std::holds_alternative<Arange>(spec.fill)) {
    ends = {0, static_cast<double>(numel(spec.type.shape) - 1)};
  } else {
    const auto [low, high] = parameters_of_fill(spec.fill);
    ends = {low, high};
  }
  for (const Scalar& each : spec.sprinkle) ends.push_back(to_double(each));
  if (ends.empty() || numel(spec.type.shape) == 0) return {HUGE_VAL, -HUGE_VAL};
  if (std::ranges::any_of(ends, [](double each) { return std::isnan(each); }))
    return {std::nan(""), std::nan("")};
  const auto [low, high] = std::ranges::minmax(ends);
  return {low, high};
}

}  // namespace opcliff
