#include "graph/sweep.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>

#include "support/text.h"

namespace opcliff {
namespace {

std::string swept_shapes_text(const Case& c, int sample) {
  std::vector<std::string> parts;
  for (const Input& input : c.inputs) {
    if (!input.sweep.empty()) parts.push_back(input.name + shape_text(shape_at(input, sample)));
  }
  return join(parts, " ");
}

}  // namespace

Shape shape_at(const Input& input, int sample) {
  Shape shape = input.spec.type.shape;
  for (const auto& [axis, sizes] : input.sweep) {
    const size_t turn = static_cast<size_t>(sample) % (sizes.size() + 1);
    if (turn > 0) shape.at(axis) = sizes[turn - 1];
  }
  return shape;
}

Input at_sample(Input input, int sample) {
  const Shape shape = shape_at(input, sample);
  auto* given = std::get_if<Given>(&input.spec.fill);
  if (given != nullptr && shape != input.spec.type.shape) {
    given->values = cut_or_repeat(given->values, shape);
  }
  input.spec.type.shape = shape;
  input.sweep.clear();
  return input;
}

Case at_sample(Case c, int sample) {
  for (Input& input : c.inputs) input = at_sample(std::move(input), sample);
  return c;
}

Case with_values_of(const Case& c, uint64_t seed, int sample) {
  Case fixed = at_sample(c, sample);
  for (size_t i = 0; i < c.inputs.size() && sample > 0; ++i) {
    TensorSpec& spec = fixed.inputs[i].spec;
    if (spec.constant) continue;
    spec.fill = Given{input_values(c.inputs[i], seed, sample)};
    spec.sprinkle.clear();
  }
  return fixed;
}

void set_sweep(Input& input, std::span<const Shape> later) {
  const Shape& own = input.spec.type.shape;
  input.sweep.clear();
  for (size_t axis = 0; axis < own.size(); ++axis) {
    std::vector<int64_t> sizes;
    for (const Shape& shape : later) sizes.push_back(shape.at(axis));
    if (std::ranges::count(sizes, own[axis]) < std::ssize(sizes)) input.sweep[axis] = sizes;
  }
}

Case sweeping_only(Case c, int sample) {
  for (Input& input : c.inputs) {
    const Shape shape = shape_at(input, sample);
    for (auto& [axis, sizes] : input.sweep) sizes = {shape[axis]};
  }
  return c;
}

std::string sample_prefix(const Case& c, int sample) {
  if (!is_symbolic(c)) return sample > 0 ? "sample " + std::to_string(sample) + ": " : "";
  const std::string now = swept_shapes_text(c, sample);
  const std::string first = swept_shapes_text(c, 0);
  return "at " + now + (now == first ? "" : ", converted at " + first) + ": ";
}

std::string swept_type_text(const Input& input) {
  std::vector<std::string> axes;
  for (const int64_t size : input.spec.type.shape) axes.push_back(std::to_string(size));
  for (const auto& [axis, sizes] : input.sweep) {
    constexpr size_t kMostShown = 8;
    axes.at(axis) += sizes.size() > kMostShown
                         ? fmt::format("->{}->...->{}", sizes.front(), sizes.back())
                         : fmt::format("->{}", fmt::join(sizes, "->"));
  }
  return std::string(name(input.spec.type.dtype)) + "[" + join(axes, ",") + "]";
}

Tensor cut_or_repeat(const Tensor& from, const Shape& shape, bool from_end) {
  Tensor result(from.dtype(), shape);
  if (from.numel() == 0) return result;
  const auto size = static_cast<size_t>(item_size(from.dtype()));
  const Shape& old = from.shape();
  for (int64_t position = 0, count = result.numel(); position < count; ++position) {
    int64_t rest = position;
    int64_t source = 0;
    int64_t stride = 1;
    for (size_t axis = shape.size(); axis-- > 0; stride *= old[axis]) {
      const int64_t skipped = from_end ? std::max<int64_t>(old[axis] - shape[axis], 0) : 0;
      source += (rest % shape[axis] + skipped) % old[axis] * stride;
      rest /= shape[axis];
    }
    std::memcpy(result.data() + static_cast<size_t>(position) * size,
                from.data() + static_cast<size_t>(source) * size, size);
  }
  return result;
}

}  // namespace opcliff
