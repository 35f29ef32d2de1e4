#include "tensor/strides.h"

#include <algorithm>

namespace opcliff {
namespace {

/// The axes that take up memory, from the smallest stride to the largest.
std::vector<size_t> innermost_first(const Strides& strides) {
  std::vector<size_t> axes;
  for (size_t axis = strides.steps.size(); axis-- > 0;) {
    if (strides.steps[axis] > 0) axes.push_back(axis);
  }
  std::ranges::stable_sort(axes, {}, [&](size_t axis) {
    return std::pair(strides.steps[axis], strides.shape[axis] > 1);
  });
  return axes;
}

}  // namespace

Shape row_major_steps(const Shape& shape) {
  Shape steps(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;)
    steps[axis - 1] = numel({steps[axis], std::max<int64_t>(shape[axis], 1)});
  return steps;
}

bool may_overlap(const Strides& strides) {
  // In double, since a suite may give strides whose products overflow.
  double reach = 0;
  for (const size_t axis : innermost_first(strides)) {
    if (strides.shape[axis] <= 1) continue;
    const auto step = static_cast<double>(strides.steps[axis]);
    if (step <= reach) return true;
    reach += step * static_cast<double>(strides.shape[axis] - 1);
  }
  return false;
}

std::optional<Strides> strides_of(const TensorSpec& spec) {
  const Strides& old = spec.strides;
  const Shape& shape = spec.type.shape;
  if (spec.layout != Layout::strided || shape.size() != old.shape.size()) return std::nullopt;
  if (shape == old.shape) return old;
  // Axes that overlap go on doing so only with the steps that they have.
  if (may_overlap(old)) return Strides{shape, old.steps, old.offset};
  Strides fitted{shape, Shape(shape.size(), 0), old.offset};
  int64_t old_extent = 1;
  int64_t extent = 1;
  for (const size_t axis : innermost_first(old)) {
    fitted.steps[axis] = extent + std::max<int64_t>(old.steps[axis] - old_extent, 0);
    old_extent = numel({old.steps[axis], old.shape[axis]});
    extent = fitted.steps[axis] * std::max<int64_t>(shape[axis], 1);
  }
  return fitted;
}

Strides placement_of(const TensorSpec& spec) {
  if (auto strides = strides_of(spec)) return std::move(*strides);
  const Shape& shape = spec.type.shape;
  if (spec.layout != Layout::channels_last) return {shape, row_major_steps(shape)};
  Shape moved = shape;
  std::rotate(moved.begin() + 1, moved.begin() + 2, moved.end());
  Shape steps = row_major_steps(moved);
  std::rotate(steps.begin() + 1, steps.end() - 1, steps.end());
  return {shape, steps};
}

std::string_view layout_name(const TensorSpec& spec) {
  const Strides strides = placement_of(spec);
  if (numel(strides.shape) == 0) return "contiguous";
  Shape steps;
  for (size_t axis = 0; axis < strides.shape.size(); ++axis) {
    if (strides.shape[axis] > 1) steps.push_back(strides.steps[axis]);
  }
  if (std::ranges::count(steps, 0) > 0) return "expanded";
  if (extent_of(strides) - strides.offset != numel(strides.shape))
    return std::ranges::min(steps) == 1 ? "sliced" : "strided";
  if (std::ranges::is_sorted(steps, std::greater()))
    return strides.offset > 0 ? "offset" : "contiguous";
  if (spec.layout == Layout::channels_last) return "channels_last";
  return steps.back() == 1 ? "permuted" : "transposed";
}

int64_t extent_of(const Strides& strides) {
  int64_t extent = strides.offset + 1;
  for (size_t axis = 0; axis < strides.shape.size(); ++axis)
    extent += std::max<int64_t>(strides.shape[axis] - 1, 0) * strides.steps[axis];
  return extent;
}

}  // namespace opcliff
