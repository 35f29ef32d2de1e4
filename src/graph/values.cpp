#include "graph/values.h"

#include <algorithm>
#include <cmath>
#include "graph/calls.h"

namespace opcliff {
namespace {

constexpr int64_t kMostLookedAt = 1 << 16;
constexpr size_t kMostSprinkled = 4;

/// The input's values; for a large recipe, a sample of them.
Tensor sample_of(const Input& input) {
  TensorSpec spec = input.spec;
  if (!std::holds_alternative<Given>(spec.fill) && numel(spec.type.shape) > 0)
    spec.type.shape = {256};
  return generate(spec, 0);
}

bool is_extreme(const Scalar& value, Dtype dtype) {
  return std::ranges::any_of(
      std::initializer_list<const char*>{"nan", "infinite", "denormal", "huge", "limit"},
      [&](const char* each) { return is_in_class(value, dtype, each); });
}

Tensor mapped(const Tensor& tensor, const std::function<Scalar(const Scalar&)>& change) {
  Tensor result(tensor.dtype(), tensor.shape());
  for (int64_t i = 0, count = tensor.numel(); i < count; ++i) result.set(i, change(tensor.at(i)));
  return result;
}

Fill positive_fill(Dtype dtype) {
  if (dtype == Dtype::boolean) return Bernoulli{};
  return is_integer(dtype) ? Fill(RandInt{1, 10}) : Fill(Uniform{0.5, 2});
}

}  // namespace

bool is_in_class(const Scalar& value, Dtype dtype, std::string_view value_class) {
  const double real = to_double(value);
  if (dtype == Dtype::boolean) return false;
  if (value_class == "zero") return to_complex(value) == 0.0;
  if (value_class == "negative") return real < 0;
  if (is_integer(dtype)) {
    const int64_t integer = to_integer(value);
    if (value_class == "huge") return std::fabs(real) >= 0x1p24;
    return value_class == "limit" && integer != 0 &&
           (integer == lowest_integer(dtype) || integer == highest_integer(dtype));
  }
  const bool half = real_dtype(dtype) == Dtype::float16;
  if (value_class == "negative_zero") return real == 0 && std::signbit(real);
  if (value_class == "nan") return std::isnan(real);
  if (value_class == "infinite") return std::isinf(real);
  if (value_class == "huge")
    return std::isfinite(real) && std::fabs(real) >= (half ? 0x1p12 : 0x1p24);
  return value_class == "denormal" && real != 0 && std::fabs(real) < (half ? 0x1p-14 : 0x1p-126);
}

std::vector<std::string> value_classes(const Input& input) {
  const Tensor values = sample_of(input);
  std::vector<std::string> classes;
  for (const char* each : {"nan", "infinite", "denormal", "huge", "limit", "zero", "negative"}) {
    for (int64_t i = 0, count = std::min(values.numel(), kMostLookedAt); i < count; ++i) {
      if (!is_in_class(values.at(i), values.dtype(), each)) continue;
      classes.emplace_back(each);
      break;
    }
  }
  return classes;
}

std::vector<std::string> extreme_classes(const Input& input) {
  std::vector<std::string> classes = value_classes(input);
  std::erase_if(classes,
                [](const std::string& each) { return each == "zero" || each == "negative"; });
  return classes;
}

Input without_class(Input input, const std::string& value_class) {
  TensorSpec& spec = input.spec;
  const Dtype dtype = spec.type.dtype;
  const auto plain = [&](const Scalar& value) -> Scalar {
    if (!is_in_class(value, dtype, value_class)) return value;
    if (value_class == "limit") return to_integer(value) + (to_integer(value) < 0 ? 1 : -1);
    if (value_class == "negative" && !is_in_class(value, dtype, "limit")) return -to_double(value);
    return 3.0;
  };
  for (Scalar& value : spec.sprinkle) value = plain(value);
  if (auto* given = std::get_if<Given>(&spec.fill)) {
    given->values = mapped(given->values, plain);
  } else if (auto* full = std::get_if<Full>(&spec.fill)) {
    full->value = plain(full->value);
  } else if (std::ranges::count(value_classes(input), value_class) > 0) {
    spec.fill = positive_fill(dtype);
  }
  return input;
}

std::vector<Input> generalisations(const Input& input) {
  const Dtype dtype = input.spec.type.dtype;
  const bool is_given = std::holds_alternative<Given>(input.spec.fill);
  if (!is_given && input.spec.sprinkle.empty()) return {};
  const Tensor values = sample_of(input);
  std::vector<Scalar> extremes;
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  for (int64_t i = 0, count = values.numel(); i < count; ++i) {
    const Scalar value = values.at(i);
    if (!is_extreme(value, dtype)) {
      low = std::min(low, to_double(value));
      high = std::max(high, to_double(value));
    } else if (extremes.size() < kMostSprinkled && std::ranges::none_of(extremes, [&](auto& seen) {
                 return scalar_text(seen, dtype) == scalar_text(value, dtype);
               })) {
      extremes.push_back(value);
    }
  }
  std::vector<Fill> fills;
  fills.reserve(2);  // Without this, GCC 12 warns of an overflow as the vector grows.
  fills.push_back(is_given ? default_fill(dtype) : input.spec.fill);
  if (is_given && low == high) {
    fills.emplace_back(Full{low});
  } else if (is_given && low < high && is_integer(dtype)) {
    fills.insert(fills.begin(), RandInt{to_integer(low), to_integer(high) + 1});
  } else if (is_given && low < high && is_inexact(dtype)) {
    // Round bounds, a little inside the data's own, keep to its domain and read better.
    const double unit = std::pow(10, std::floor(std::log10(high - low)) - 1);
    const auto tidy = [&](double bound) {
      return std::stod(scalar_text(round_to(Dtype::float32, bound * unit), Dtype::float32));
    };
    const Uniform range{tidy(std::ceil(low / unit)), tidy(std::floor(high / unit))};
    if (range.low < range.high) fills.emplace_back(range);
  }
  std::vector<std::vector<Scalar>> sprinkles = {{}};
  for (const Scalar& value : extremes) sprinkles.push_back({value});
  if (extremes.size() > 1 && is_given) sprinkles.push_back(extremes);
  if (!is_given) {
    sprinkles.resize(1);
    const auto& own = input.spec.sprinkle;
    for (size_t i = 0; own.size() > 1 && i < own.size(); ++i) sprinkles.push_back({own[i]});
  }

  std::vector<Input> inputs;
  for (const auto& sprinkle : sprinkles) {
    for (const Fill& fill : fills) {
      inputs.push_back(input);
      inputs.back().spec.fill = fill;
      inputs.back().spec.sprinkle = sprinkle;
    }
  }
  return inputs;
}

std::optional<Input> retyped(Input input, Dtype dtype) {
  TensorSpec& spec = input.spec;
  const Dtype old = spec.type.dtype;
  const std::vector<std::string> classes = value_classes(input);
  const auto counterpart = [&](const Scalar& value) -> Scalar {
    if (!is_in_class(value, old, "limit") || !is_integer(dtype)) return value;
    return to_integer(value) < 0 ? lowest_integer(dtype) : highest_integer(dtype);
  };
  for (Scalar& value : spec.sprinkle) value = counterpart(value);
  if (auto* given = std::get_if<Given>(&spec.fill)) {
    const Tensor from = given->values;
    given->values = Tensor(dtype, from.shape());
    for (int64_t i = 0; i < from.numel(); ++i) given->values.set(i, counterpart(from.at(i)));
  } else if (const auto* range = std::get_if<RandInt>(&spec.fill)) {
    const bool fits = is_inexact(dtype) || (range->low >= lowest_integer(dtype) &&
                                            range->high - 1 <= highest_integer(dtype));
    if (!fits) spec.fill = default_fill(dtype);
  } else if (!is_inexact(dtype) || old == Dtype::boolean) {
    spec.fill = dtype == Dtype::boolean || is_inexact(dtype) ? default_fill(dtype) : RandInt{1, 10};
  }
  spec.type.dtype = dtype;
  const std::vector<std::string> now = value_classes(input);
  for (const char* needed : {"nan", "infinite", "denormal", "huge", "limit"}) {
    if (std::ranges::count(classes, needed) > std::ranges::count(now, needed)) return std::nullopt;
  }
  return input;
}

bool retype(Case& c, const std::string& input, Dtype dtype) {
  bool done = true;
  for_each_call(c, input, [&](Input& each) {
    auto changed = retyped(each, dtype);
    done = done && changed;
    if (changed) each = std::move(*changed);
  });
  return done;
}

void set_shape(Input& input, const Shape& shape, bool from_end) {
  TensorSpec& spec = input.spec;
  if (auto* given = std::get_if<Given>(&spec.fill); given != nullptr && shape != spec.type.shape) {
    if (shape.size() == spec.type.shape.size()) {
      given->values = cut_or_repeat(given->values, shape, from_end);
    } else {
      const Tensor flat = given->values.reshaped({given->values.numel()});
      given->values = cut_or_repeat(flat, {numel(shape)}, from_end).reshaped(shape);
    }
  }
  const bool keeps_layout = spec.layout == Layout::strided ? shape.size() == spec.type.shape.size()
                                                           : shape.size() == 4 || shape.size() == 5;
  if (!keeps_layout) spec.layout = Layout::contiguous;
  spec.type.shape = shape;
}

bool limit_indices(Case& c, int64_t size) {
  bool found = false;
  size = std::max<int64_t>(size, 1);
  for (Input& input : c.inputs) {
    TensorSpec& spec = input.spec;
    if (spec.type.dtype != Dtype::int64 && spec.type.dtype != Dtype::int32) continue;
    found = true;
    if (auto* given = std::get_if<Given>(&spec.fill)) {
      given->values =
          mapped(given->values, [&](const Scalar& index) { return to_integer(index) % size; });
    } else {
      spec.fill = RandInt{0, size};
    }
  }
  return found;
}

}  // namespace opcliff
