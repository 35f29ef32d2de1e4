// Operators that move elements to places known in advance.
#include "catalog/draft.h"

namespace opcliff::catalog {
namespace {

Shape unchanged(Draft& d, const Value& x) {
  return d.entry().name == "t" ? Shape(x.shape.rbegin(), x.shape.rend()) : x.shape;
}

Shape reshape(Draft& d, const Value& x) {
  const std::optional<Shape> echoed = echoed_shape(d, x);
  const Shape target = echoed ? *echoed : regrouped(d, x.shape);
  Shape written = target;
  if (numel(target) > 0 && d.chance(0.35)) written[d.position(target.size())] = -1;
  d.let("sizes", written);
  d.let("exact", target);
  return target;
}

Shape flatten(Draft& d, const Value& x) {
  const size_t first = d.position(x.rank());
  const size_t last = first + d.position(x.rank() - first);
  d.let("dim", d.dim(first, x.rank()));
  d.let("last", d.dim(last, x.rank()));
  return inserted(joined(part(x.shape, 0, first), part(x.shape, last + 1)), first,
                  numel(part(x.shape, first, last + 1)));
}

Shape unflatten(Draft& d, const Value& x) {
  const size_t axis = d.let_dim(x);
  const int64_t factor = d.divisor(x.shape[axis]);
  d.let("sizes", Shape{factor, x.shape[axis] / factor});
  return inserted(with_size(x.shape, axis, x.shape[axis] / factor), axis, factor);
}

/// Without an axis of one element there is nothing to squeeze, so one is mostly put in first.
Shape squeeze(Draft& d, const Value& x) {
  if (d.echoes() != nullptr) return squeeze_own_axis(d, x);
  const auto ones = std::ranges::find(x.shape, 1);
  auto axis = static_cast<size_t>(ones - x.shape.begin());
  size_t rank = x.rank();
  if (ones == x.shape.end() && d.chance(0.2)) {
    axis = d.axis(x);
  } else if (ones == x.shape.end()) {
    axis = d.position(++rank);
    d.let("x", d.add_step("wide", "unsqueeze", {x.ref, static_cast<int64_t>(axis)}));
  }
  if (d.mentions("dim")) d.let("dim", d.dim(axis, rank));
  return ones == x.shape.end() ? x.shape : without(x.shape, axis);
}

Shape unsqueeze(Draft& d, const Value& x) {
  const size_t axis = place_for_an_axis(d, x);
  d.let("dim", d.dim(axis, x.rank() + 1));
  return inserted(x.shape, axis, 1);
}

Shape permute(Draft& d, const Value& x) {
  Shape order = d.shuffled(x.rank());
  if (x.rank() > 1 && std::ranges::is_sorted(order)) std::swap(order[0], order[1]);
  if (d.echoes() != nullptr) order = echoed_order(d, order);
  require(!d.wants(Aim::many_rows) || order[0] == 0);
  Shape result;
  for (int64_t& axis : order) {
    result.push_back(x.shape[static_cast<size_t>(axis)]);
    if (d.wants(Aim::negative_axis)) axis = d.dim(static_cast<size_t>(axis), x.rank());
  }
  d.let("order", order);
  return result;
}

/// Two different axes, and the diagonal of them that `offset` names.
Shape two_axes(Draft& d, const Value& x) {
  size_t first = d.let_dim(x);
  size_t second = (first + 1 + d.position(x.rank() - 1)) % x.rank();
  if (d.echoes() != nullptr) {
    std::tie(first, second) = echoed_pair(d, x, first, second);
    d.let("dim", d.dim(first, x.rank()));
  }
  require(!d.wants(Aim::many_rows) || second > 0);
  d.let("second", d.dim(second, x.rank()));
  const int64_t offset = d.mentions("offset") && !d.plain(0.4) ? d.between(-3, 3) : 0;
  d.let("offset", offset);
  const int64_t length = std::min(x.shape[first] + std::min<int64_t>(offset, 0),
                                  x.shape[second] - std::max<int64_t>(offset, 0));
  const Shape rest = without(without(x.shape, std::max(first, second)), std::min(first, second));
  d.offer({"source", x.dtype, joined(rest, {std::max<int64_t>(length, 0)})});
  Shape result = x.shape;
  std::swap(result[first], result[second]);
  return result;
}

Shape expand(Draft& d, const Value& x) {
  Shape result = x.shape;
  Shape written = x.shape;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    if (result[axis] == 1) result[axis] = written[axis] = d.size(1, 4);
    if (result[axis] == x.shape[axis] && d.chance(0.3)) written[axis] = -1;
  }
  Shape front;
  if (result == x.shape || d.chance(0.3)) front = {d.size(2, 4)};
  d.let("sizes", joined(front, written));
  return joined(front, result);
}

Shape repeat(Draft& d, const Value& x) {
  if (d.mentions("dim")) {
    const size_t axis = d.let_dim(x);
    const int64_t times = d.size(2, 3);
    d.let("times", times);
    return with_size(x.shape, axis, x.size(axis) * times);
  }
  Shape result = x.rank() == 0 || d.chance(0.25) ? joined({1}, x.shape) : x.shape;
  Shape times(result.size(), 1);
  for (int64_t changes = d.between(1, 2); changes > 0; --changes) {
    int64_t& count = times[d.position(times.size())];
    if (count == 1) count = d.size(2, 3);
  }
  for (size_t axis = 0; axis < times.size(); ++axis) result[axis] *= times[axis];
  d.let("times", times);
  return result;
}

/// `start`, `end` and `step` as a slice writes them; `first` and `length` as `narrow` does.
Shape slice(Draft& d, const Value& x) {
  const size_t axis = d.let_dim(x);
  const int64_t size = x.shape[axis];
  const Echoes::Cut* before = cut_to_follow(d, x, axis);
  const bool in_tangle = d.echoes() != nullptr;
  const int64_t first = before != nullptr                  ? before->end
                        : d.chance(in_tangle ? 0.55 : 0.3) ? 0
                                                           : d.between(0, size / 2);
  const int64_t least = d.chance(0.05) ? first : std::min(first + 1, size);
  const double to_the_end = !in_tangle ? 0.4 : first > 0 ? 0.7 : 0;
  int64_t last = d.chance(to_the_end) ? size : d.between(least, size);
  if (before != nullptr && d.chance(0.4)) last = std::min(first + before->length, size);
  if (in_tangle && first == 0 && size > 1 && d.chance(0.4)) last = size / 2;
  int64_t step = d.mentions("step") && !d.plain(0.55) ? d.between(2, 3) : 1;
  if (before != nullptr && d.mentions("step") && d.echo()) step = before->step;
  if (in_tangle) d.echoes()->cut = {x.ref, axis, last, step, last - first};
  Arg start = first;
  Arg end = last;
  if (d.chance(0.3) && first < size) start = first - size;
  if (d.chance(0.3) && last < size) end = last - size;
  d.let("first", start);
  if (first == 0 && d.chance(0.4)) start = d.pick<Arg>({None{}, -size - 2});
  if (last == size && d.chance(0.6)) end = d.pick<Arg>({None{}, size + 3, int64_t{INT64_MAX}});
  d.let("start", start);
  d.let("end", end);
  d.let("step", step);
  d.let("length", last - first);
  const Shape window = with_size(x.shape, axis, (last - first + step - 1) / step);
  d.offer({"source", x.dtype, window});
  return d.mentions("source") ? x.shape : window;
}

Shape select(Draft& d, const Value& x) {
  const size_t axis = d.let_dim(x);
  const int64_t size = x.shape[axis];
  int64_t place = d.between(-size, size - 1);
  if (d.echoes() != nullptr) {
    const Echoes::Cut* before = cut_to_follow(d, x, axis);
    if (before != nullptr || d.chance(0.4)) place = before != nullptr ? before->end : 0;
    d.echoes()->cut = {x.ref, axis, (place + size) % size + 1};
  }
  d.let("place", place);
  d.offer({"source", x.dtype, without(x.shape, axis)});
  return d.mentions("source") ? x.shape : without(x.shape, axis);
}

/// Returns the shape of the first part.
Shape split(Draft& d, const Value& x) {
  const size_t axis = d.let_dim(x);
  const int64_t size = x.shape[axis];
  if (d.entry().named("unbind")) require(size > 0 && size <= 16);
  const int64_t count = d.between(2, 4);
  Shape sizes;
  int64_t left = size;
  for (int64_t i = 1; i < count && left > 1; ++i) {
    sizes.push_back(d.between(d.chance(0.1) ? 0 : 1, left - 1));
    left -= sizes.back();
  }
  sizes.push_back(left);
  d.let("sizes", sizes);
  d.let("count", count);
  const int64_t each = d.echoes() != nullptr && d.chance(0.6) ? d.divisor(size) : size / count + 1;
  d.let("each", each);
  const bool unbinds = d.entry().named("unbind");
  if (!d.mentions("sizes") && size > 0) {
    const int64_t length = unbinds ? 1 : d.mentions("each") ? each : (size + count - 1) / count;
    sizes.clear();
    for (left = size; left > 0; left -= length) sizes.push_back(std::min(length, left));
  }
  std::vector<Shape> parts;
  for (const int64_t length : sizes)
    parts.push_back(unbinds ? without(x.shape, axis) : with_size(x.shape, axis, length));
  d.let_parts(parts);
  return parts[0];
}

/// `parts` is `x` among other tensors: with a size of their own at `dim`, unless they are stacked.
Shape join(Draft& d, const Value& x) {
  const bool stacks = !d.entry().named("cat");
  require(!stacks || !d.wants(Aim::empty_operand));
  const size_t axis = stacks && !d.wants(Aim::many_rows) ? place_for_an_axis(d, x) : d.axis(x);
  if (d.mentions("dim")) d.let("dim", d.dim(axis, x.rank() + (stacks ? 1 : 0)));
  if (d.echoes() != nullptr) {
    Args parts;
    int64_t total = 0;
    for (const Value& each : echoed_parts(d, x, axis, stacks)) {
      parts.emplace_back(each.ref);
      total += stacks ? 1 : each.shape[axis];
    }
    d.let("parts", parts);
    return stacks ? inserted(x.shape, axis, total) : with_size(x.shape, axis, total);
  }
  Args parts = {x.ref};
  int64_t total = stacks ? 1 : x.shape[axis];
  for (int64_t more = d.pick({1, 1, 1, 2, 2, 4, 0}); more > 0; --more) {
    const bool again = d.chance(0.1);
    const Shape shape = stacks || again ? x.shape : with_size(x.shape, axis, d.size(1, 8));
    parts.emplace_back(again ? x.ref : d.add({"y", d.partner_dtype(x.dtype), shape}));
    total += stacks ? 1 : shape[axis];
  }
  std::swap(parts[0], parts[d.position(parts.size())]);
  d.let("parts", parts);
  return stacks ? inserted(x.shape, axis, total) : with_size(x.shape, axis, total);
}

Shape rotate(Draft& d, const Value& x) {
  Shape dims;
  Shape shifts;
  for (const size_t axis : d.axes(x)) {
    dims.push_back(d.dim(axis, x.rank()));
    shifts.push_back(d.between(-x.size(axis) - 1, x.size(axis) + 1));
  }
  d.let("dims", dims);
  d.let("shifts", shifts);
  return x.shape;
}

Shape sliding(Draft& d, const Value& x) {
  const size_t axis = d.let_dim(x);
  const int64_t length = d.between(1, std::min<int64_t>(x.shape[axis], 5));
  const int64_t step = d.between(1, 3);
  d.let("length", length);
  d.let("step", step);
  return joined(with_size(x.shape, axis, (x.shape[axis] - length) / step + 1), {length});
}

/// A view that stays inside the storage of `x`, and may overlap itself.
Shape strided(Draft& d, const Value& x) {
  int64_t room = numel(x.shape) - 1;
  const int64_t offset = d.plain(0.5) ? 0 : d.between(0, room / 4);
  room -= offset;
  Shape sizes;
  Shape strides;
  for (int64_t left = d.between(1, 3); left > 0; --left) {
    const int64_t stride = d.between(0, left == 1 ? 3 : room / 4 + 1);
    const int64_t most = stride == 0 ? 3 : room / left / stride;
    sizes.push_back(1 + d.between(most / 2, most));
    strides.push_back(stride);
    room -= (sizes.back() - 1) * stride;
  }
  d.let("sizes", sizes);
  d.let("strides", strides);
  d.let("offset", offset);
  return sizes;
}

Shape embed_diagonal(Draft& d, const Value& x) {
  const bool takes = d.entry().name == "diag" && x.rank() == 2;
  return takes ? x.shape : joined(x.shape, {x.shape.back()});
}

Shape query(Draft& d, const Value& x) {
  if (d.mentions("dim")) d.let_dim(x);
  return {};
}

constexpr Row kPlain[] = {
    {"tril triu", "x 0|1|-1|2|-3|100", kAll, kInPlace | kRows, kMatrix},
    {"t", "x", kEvery, kView, {0, 2}},
    {"mT fliplr", "x", kAll, kView, kMatrix},
    {"flipud", "x", kAll, 0, kSome},
    {"ravel atleast_1d atleast_2d atleast_3d", "x", kEvery, kView},
    {"view_as_complex", "negated: neg x; pairs: stack [x,negated] -1; pairs", kFull},
    {"view.dtype", "x int32", kSingle, kView | kTame},
};
constexpr Row kReshapes[] = {
    {"view _unsafe_view view_copy", "x sizes", kEvery, kContiguous},
    {"reshape", "x sizes", kEvery},
    {"resize_", "own: clone x; own exact", kAll, kContiguous},
};
constexpr Row kFlattens[] = {
    {"flatten.using_ints", "x dim last", kEvery},
    {"nn.Flatten", "dim last / x", kAll},
};
constexpr Row kUnflattens[] = {
    {"unflatten.int", "x dim sizes", kEvery},
    {"nn.Unflatten", "dim sizes / x", kAll},
};
constexpr Row kSqueezes[] = {
    {"squeeze", "x", kEvery},
    {"squeeze.dim", "x dim", kEvery},
    {"squeeze.dims squeeze_copy.dims", "x [dim]", kEvery},
};
constexpr Row kUnsqueezes[] = {{"unsqueeze unsqueeze_copy", "x dim", kEvery}};
constexpr Row kPermutes[] = {{"permute permute_copy", "x order", kEvery}};
constexpr Row kTwoAxes[] = {
    {"transpose.int", "x dim second", kEvery, kRows},
    {"swapaxes movedim.int", "x dim second", kEvery},
    {"diagonal", "x offset dim second", kEvery},
    {"diagonal_scatter", "x source offset dim second", kAll},
    {"rot90", "x 1|2|3|-1|0 [dim,second]", kAll},
};
constexpr Row kExpands[] = {{"expand expand_copy broadcast_to", "x sizes", kEvery}};
constexpr Row kRepeats[] = {
    {"repeat tile", "x times", kAll, kRows},
    {"repeat_interleave.self_int", "x times dim", kAll, kRows, kSome},
};
constexpr Row kSlices[] = {
    {"slice.Tensor slice_copy.Tensor", "x dim start end step", kEvery},
    {"narrow", "x dim first length", kEvery},
    {"slice_scatter", "x source dim start end step", kAll},
};
constexpr Row kSelects[] = {
    {"select.int select_copy.int", "x dim place", kEvery},
    {"select_scatter", "x source dim place", kAll},
};
constexpr Row kSplits[] = {
    {"split_with_sizes split_with_sizes_copy", "x sizes dim", kEvery, kRows},
    {"split.Tensor", "x each dim", kEvery},
    {"chunk tensor_split.sections", "x count dim", kEvery},
    {"unbind.int", "x dim", kEvery, kNeedsItems},
};
constexpr Row kJoins[] = {
    {"cat", "parts dim", kAll, kSized | kEmptyOperand | kRows, kSome},
    {"stack", "parts dim", kAll, kRows},
    {"hstack vstack dstack column_stack", "parts", kAll},
};
constexpr Row kRotations[] = {
    {"flip", "x dims", kAll},
    {"roll", "x shifts dims", kAll, 0, kSome},
};
constexpr Row kSliding[] = {{"unfold", "x dim length step", kAll}};
constexpr Row kStrided[] = {{"as_strided as_strided_copy", "x sizes strides offset", kAll}};
constexpr Row kDiagonals[] = {
    {"diag_embed", "x 0|1|-2", kAll, 0, {1, 5}},
    {"diag", "x 0|1|-2", kAll, 0, {1, 2}},
};
constexpr Row kQueries[] = {
    {"sym_size.int", "x dim", kSingle, 0, kSome},
    {"sym_stride.int", "x dim", kSingle, kContiguous, kSome},
    {"sym_numel", "x", kSingle},
    {"sym_storage_offset sym_is_contiguous", "x", kSingle, kContiguous},
    {"_local_scalar_dense", "x", kReal, 0, {0, 0}},
};

constexpr Family kMovementFamilies[] = {
    {"view", unchanged, kPlain},
    {"view", reshape, kReshapes, kView},
    {"view", flatten, kFlattens, kView, kSome},
    {"view", unflatten, kUnflattens, kView, kSome},
    {"view", squeeze, kSqueezes, kView},
    {"view", unsqueeze, kUnsqueezes, kView},
    {"permute", permute, kPermutes, kView | kRows},
    {"permute", two_axes, kTwoAxes, kView, kMatrix},
    {"repeat", expand, kExpands, kOverlaps | kSized | kEmptyOperand},
    {"repeat", repeat, kRepeats, kSized | kEmptyOperand},
    {"slice", slice, kSlices, kView | kRows, kSome},
    {"slice", select, kSelects, kView | kRows | kNeedsItems, kSome},
    {"slice", split, kSplits, kView | kSeveral, kSome},
    {"join", join, kJoins, kPromotes},
    {"permute", rotate, kRotations, kRows},
    {"strided", sliding, kSliding, kOverlaps | kNeedsItems | kRows, kSome},
    {"strided", strided, kStrided, kOverlaps | kContiguous | kNoEmpty},
    {"strided", embed_diagonal, kDiagonals, kSmall},
    {"query", query, kQueries},
};

}  // namespace

Shape regrouped(Draft& d, Shape shape) {
  for (int64_t changes = d.between(1, 3); changes > 0; --changes) {
    if (shape.size() > 1 && (shape.size() == 6 || d.chance(0.5))) {
      const size_t axis = d.position(shape.size() - 1);
      shape[axis + 1] *= shape[axis];
      shape = without(shape, axis);
    } else if (shape.empty()) {
      shape = {1};
    } else {
      const size_t axis = d.position(shape.size());
      const int64_t factor = d.divisor(shape[axis]);
      shape[axis] /= factor;
      shape = inserted(shape, axis, factor);
    }
  }
  return shape;
}

std::span<const Family> movement_families() { return kMovementFamilies; }

}  // namespace opcliff::catalog
