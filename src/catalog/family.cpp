#include "catalog/family.h"

#include <algorithm>
#include <map>

#include "support/text.h"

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

void refit_group_norm(const ShapeChange& change) {
  const bool native = base_name(change.step.op).starts_with("native");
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

using Refit = void (*)(const ShapeChange&);

Refit refit_for(const Step& step) {
  static const std::map<std::string_view, Refit> kRefits = {{"view", refit_reshape},
                                                            {"reshape", refit_reshape},
                                                            {"view_copy", refit_reshape},
                                                            {"_unsafe_view", refit_reshape},
                                                            {"unflatten", refit_unflatten},
                                                            {"expand", refit_expand},
                                                            {"expand_copy", refit_expand},
                                                            {"broadcast_to", refit_expand},
                                                            {"layer_norm", refit_layer_norm},
                                                            {"native_layer_norm", refit_layer_norm},
                                                            {"rms_norm", refit_layer_norm},
                                                            {"group_norm", refit_group_norm},
                                                            {"native_group_norm", refit_group_norm},
                                                            {"col2im", refit_fold},
                                                            {"topk", refit_top},
                                                            {"kthvalue", refit_top},
                                                            {"select", refit_select},
                                                            {"narrow", refit_narrow},
                                                            {"split_with_sizes", refit_split}};
  const auto found = kRefits.find(base_name(step.op));
  return found != kRefits.end() ? found->second : nullptr;
}

/// Within a row, each operator takes the arguments of the others.
constexpr std::string_view kSiblings[] = {
    "mul add sub div maximum minimum",
    "mul_ add_ sub_ div_",
    "remainder fmod floor_divide",
    "pow atan2 hypot logaddexp",
    "maximum minimum fmax fmin",
    "bitwise_and bitwise_or bitwise_xor",
    "bitwise_left_shift bitwise_right_shift",
    "logical_and logical_or logical_xor",
    "eq ne lt le gt ge",
    "relu abs neg sign",
    "floor ceil round trunc",
    "sigmoid tanh erf erfc",
    "gelu silu mish hardswish log_sigmoid softplus",
    "exp expm1 exp2 sinh cosh",
    "log log2 log10 log1p",
    "sqrt rsqrt reciprocal square",
    "sin cos tan asin acos atan",
    "isnan isinf isfinite",
    "sum mean amax amin prod logsumexp",
    "max min",
    "argmax argmin",
    "any all",
    "var std",
    "cumsum cumprod logcumsumexp",
    "cummax cummin",
    "softmax log_softmax",
    "_softmax _log_softmax",
    "mm matmul",
    "bmm matmul",
    "layer_norm rms_norm",
    "instance_norm batch_norm",
    "max_pool1d avg_pool1d",
    "max_pool2d avg_pool2d",
    "max_pool3d avg_pool3d",
    "adaptive_avg_pool2d adaptive_max_pool2d",
    "reflection_pad1d replication_pad1d",
    "reflection_pad2d replication_pad2d constant_pad_nd",
    "upsample_bilinear2d upsample_bicubic2d _upsample_bilinear2d_aa _upsample_bicubic2d_aa",
    "scatter scatter_add",
    "index_add index_copy",
    "tril triu",
    "nonzero argwhere",
    "where nonzero_numpy",
    "cat stack",
    "fft_fft fft_ifft fft_rfft",
};

}  // namespace

bool follows_shapes(const Step& step) { return refit_for(step) != nullptr; }

void refit(Step& step, const std::vector<TensorType>& before,
           const std::vector<TensorType>& after) {
  const Refit rule = refit_for(step);
  if (rule == nullptr || before.empty() || after.empty() || before[0].shape == after[0].shape)
    return;
  rule({step, before[0].shape, after[0].shape});
}

Args* own_sizes(Step& step) {
  static const std::map<std::string_view, size_t> kPositions = {
      {"zeros", 0},     {"ones", 0},        {"full", 0},        {"empty", 0},
      {"new_zeros", 1}, {"new_ones", 1},    {"new_full", 1},    {"new_empty", 1},
      {"expand", 1},    {"expand_copy", 1}, {"broadcast_to", 1}};
  const auto found = kPositions.find(base_name(step.op));
  if (found == kPositions.end() || found->second >= step.args.size()) return nullptr;
  return const_cast<Args*>(items_of(step.args[found->second]));
}

std::vector<Step> siblings(const Step& step) {
  const std::string_view base = base_name(step.op);
  std::vector<Step> others;
  for (const std::string_view row : kSiblings) {
    const std::vector<std::string> names = split(row, ' ');
    if (std::ranges::count(names, base) == 0) continue;
    for (const std::string& name : names) {
      if (name == base || std::ranges::count(others, "aten::" + name, &Step::op) > 0) continue;
      // Overloads are named unevenly, so torch picks one from the arguments.
      others.push_back(step);
      others.back().op = "aten::" + name;
    }
  }
  return others;
}

}  // namespace opcliff
