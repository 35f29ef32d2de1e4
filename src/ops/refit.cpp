#include "ops/refit.h"

#include <algorithm>

#include "ops/operator.h"

namespace opcliff {
namespace {

/// A step, and its first operand's shape as it was and as it is now.
struct ShapeChange {
  Step& step;
  const Shape& before;
  const Shape& after;

  Arg* arg(size_t position, std::string_view keyword) const {
    return const_cast<Arg*>(find_arg(step, position, keyword));
  }
  int64_t* integer(size_t position, std::string_view keyword) const {
    Arg* found = arg(position, keyword);
    return found != nullptr ? found->get<int64_t>() : nullptr;
  }
  /// Empty unless the argument is a list of literal integers.
  Shape integers(size_t position, std::string_view keyword) const {
    const Arg* found = arg(position, keyword);
    Shape values;
    if (found == nullptr || items_of(*found) == nullptr) return values;
    for (const Arg& item : *items_of(*found)) {
      if (!item.is<int64_t>()) return {};
      values.push_back(*item.get<int64_t>());
    }
    return values;
  }
  /// The new size of the axis that an argument names, or -1.
  int64_t size_along(size_t position, int64_t otherwise) const {
    const int64_t* given = integer(position, "dim");
    int64_t axis = given != nullptr ? *given : otherwise;
    if (axis < 0) axis += std::ssize(after);
    return axis >= 0 && axis < std::ssize(after) ? after[static_cast<size_t>(axis)] : -1;
  }
};

/// Makes the sizes multiply to `total` by changing one of them, the largest that can.
void stretch(std::span<int64_t> sizes, int64_t total) {
  int64_t* chosen = nullptr;
  int64_t rest_of_chosen = 1;
  for (int64_t& size : sizes) {
    int64_t rest = 1;
    for (const int64_t& other : sizes) rest *= &other == &size ? 1 : other;
    if (rest == 0 || total % rest != 0 || (chosen != nullptr && size <= *chosen)) continue;
    chosen = &size;
    rest_of_chosen = rest;
  }
  if (chosen != nullptr) {
    *chosen = total / rest_of_chosen;
  } else if (!sizes.empty()) {
    std::ranges::fill(sizes, 1);
    sizes.back() = total;
  }
}

/// A reshape maps runs of axes onto runs with the same product; each run is refitted by itself.
void refit_reshape(const ShapeChange& change) {
  Shape target = change.integers(1, "size");
  if (target.empty() || numel(change.before) == 0) return;
  const auto inferred = std::ranges::find(target, -1);
  if (inferred != target.end()) *inferred = numel(change.before) / -numel(target);
  if (change.before.size() != change.after.size()) {
    stretch(target, numel(change.after));
  } else {
    for (size_t from = 0, to = 0; from < change.before.size() && to < target.size();) {
      const size_t start = to;
      int64_t have = change.before[from];
      int64_t now = change.after[from++];
      int64_t want = target[to++];
      while (have != want && (have < want ? from < change.before.size() : to < target.size())) {
        if (have < want) {
          have *= change.before[from];
          now *= change.after[from++];
        } else {
          want *= target[to++];
        }
      }
      stretch(std::span(target).subspan(start, to - start), now);
    }
    if (numel(target) != numel(change.after)) stretch(target, numel(change.after));
  }
  *change.arg(1, "size") = int_list(target);
}

void refit_unflatten(const ShapeChange& change) {
  Shape sizes = change.integers(2, "sizes");
  if (sizes.empty() || std::ranges::count(sizes, -1) > 0) return;
  stretch(sizes, change.size_along(1, 0));
  *change.arg(2, "sizes") = int_list(sizes);
}

void refit_expand(const ShapeChange& change) {
  Shape sizes = change.integers(1, "size");
  if (sizes.size() < change.before.size() || change.before.size() != change.after.size()) return;
  for (size_t axis = 0; axis < change.before.size(); ++axis) {
    int64_t& size = sizes[sizes.size() - change.before.size() + axis];
    if (size == change.before[axis]) size = change.after[axis];
  }
  if (!sizes.empty()) *change.arg(1, "size") = int_list(sizes);
}

void refit_layer_norm(const ShapeChange& change) {
  const size_t count = std::min(change.integers(1, "normalized_shape").size(), change.after.size());
  if (count == 0) return;
  *change.arg(1, "normalized_shape") =
      int_list({change.after.end() - static_cast<ptrdiff_t>(count), change.after.end()});
}

void refit_group_norm(const ShapeChange& change, bool native) {
  int64_t* groups = native ? change.integer(6, "group") : change.integer(1, "num_groups");
  if (groups == nullptr || *groups <= 0 || change.after.size() < 2) return;
  if (change.after[1] % *groups != 0) *groups = 1;
  if (!native || change.step.args.size() < 6) return;
  change.step.args[3] = change.after[0];
  change.step.args[4] = change.after[1];
  change.step.args[5] = numel({change.after.begin() + 2, change.after.end()});
}

/// The input is [channels x kernel positions, blocks]; the kernel and the output size follow.
void refit_fold(const ShapeChange& change) {
  Shape size = change.integers(1, "output_size");
  Shape kernel = change.integers(2, "kernel_size");
  const Shape dilation = change.integers(3, "dilation");
  const Shape padding = change.integers(4, "padding");
  const Shape stride = change.integers(5, "stride");
  for (const Shape& pair : {size, kernel, dilation, padding, stride}) {
    if (pair.size() != 2) return;
  }
  if (change.after.size() < 2 || change.before.size() < 2 || numel(kernel) <= 0) return;
  const auto span = [&](size_t axis) { return dilation[axis] * (kernel[axis] - 1) + 1; };
  Shape blocks(2);
  for (size_t axis = 0; axis < 2; ++axis) {
    blocks[axis] = (size[axis] + 2 * padding[axis] - span(axis)) / stride[axis] + 1;
  }
  const int64_t channels = change.before.end()[-2] / numel(kernel);
  const int64_t rows = change.after.end()[-2];
  stretch(kernel, channels > 0 && rows % channels == 0 ? rows / channels : rows);
  stretch(blocks, change.after.back());
  for (size_t axis = 0; axis < 2; ++axis) {
    size[axis] = (blocks[axis] - 1) * stride[axis] + span(axis) - 2 * padding[axis];
  }
  *change.arg(1, "output_size") = int_list(size);
  *change.arg(2, "kernel_size") = int_list(kernel);
}

void refit_top(const ShapeChange& change) {
  if (int64_t* k = change.integer(1, "k"))
    *k = std::min(*k, std::max<int64_t>(change.size_along(2, -1), 1));
}

void refit_select(const ShapeChange& change) {
  const int64_t size = change.size_along(1, 0);
  int64_t* index = change.integer(2, "index");
  if (index != nullptr && size > 0) *index = std::clamp(*index, -size, size - 1);
}

void refit_narrow(const ShapeChange& change) {
  const int64_t size = change.size_along(1, 0);
  int64_t* start = change.integer(2, "start");
  int64_t* length = change.integer(3, "length");
  if (start == nullptr || length == nullptr || *start < 0 || size <= 0) return;
  *start = std::min(*start, size - 1);
  *length = std::min(*length, size - *start);
}

void refit_split(const ShapeChange& change) {
  Shape parts = change.integers(1, "split_sizes");
  int64_t left = change.size_along(2, 0);
  if (parts.empty() || left < 0) return;
  for (int64_t& part : parts) {
    part = &part == &parts.back() ? left : std::min(part, left);
    left -= part;
  }
  *change.arg(1, "split_sizes") = int_list(parts);
}

}  // namespace

bool follows_shapes(const Step& step) { return ops::row_of(step.op).refit != ops::Refit::none; }

void refit(Step& step, const std::vector<TensorType>& before,
           const std::vector<TensorType>& after) {
  if (before.empty() || after.empty() || before[0].shape == after[0].shape) return;
  const ShapeChange change{step, before[0].shape, after[0].shape};
  switch (ops::row_of(step.op).refit) {
    case ops::Refit::none: return;
    case ops::Refit::reshape: return refit_reshape(change);
    case ops::Refit::unflatten: return refit_unflatten(change);
    case ops::Refit::expand: return refit_expand(change);
    case ops::Refit::layer_norm: return refit_layer_norm(change);
    case ops::Refit::group_norm: return refit_group_norm(change, false);
    case ops::Refit::native_group_norm: return refit_group_norm(change, true);
    case ops::Refit::fold: return refit_fold(change);
    case ops::Refit::top: return refit_top(change);
    case ops::Refit::select: return refit_select(change);
    case ops::Refit::narrow: return refit_narrow(change);
    case ops::Refit::split: return refit_split(change);
  }
}

Args* own_sizes(Step& step) {
  const int position = ops::row_of(step.op).sizes.position;
  if (position < 0 || position >= std::ssize(step.args)) return nullptr;
  return const_cast<Args*>(items_of(step.args[static_cast<size_t>(position)]));
}

}  // namespace opcliff
