// Operators that go by an index or a mask.
#include "catalog/draft.h"

namespace opcliff::catalog {
namespace {

constexpr int64_t kMostLiterals = 512;

Dtype index_dtype(Draft& d) {
  return d.chance(0.25) && !d.is_giant() ? Dtype::int32 : Dtype::int64;
}

/// Indices below `size` that may repeat. On a long axis they often stay near its end.
Operand any_index(Draft& d, Shape shape, int64_t size, bool negative = false) {
  require(size > 0 || numel(shape) == 0);
  RandInt range{negative && d.chance(0.35) ? -size : 0, std::max<int64_t>(size, 1)};
  if (size > 128 && d.chance(0.5)) range.low = size - 16;
  return {"index", Dtype::int64, std::move(shape), Role::helper, Domain::any, range};
}

/// Indices that do not repeat along `axis`, since the order of writes to one place is undefined.
Operand distinct_index(Draft& d, const Shape& shape, size_t axis, int64_t size) {
  if (shape.empty() || shape[axis] <= 1 || numel(shape) == 0) return any_index(d, shape, size);
  const int64_t count = shape[axis];
  require(count <= size && numel(shape) <= kMostLiterals);
  const Tensor values(Dtype::int64, shape);
  const int64_t inner = numel(part(shape, axis + 1));
  const int64_t gap = size / count;
  for (int64_t line = 0; line < numel(shape) / count; ++line) {
    int64_t at = line / inner * inner * count + line % inner;
    const int64_t shift = d.between(0, size - 1);
    for (const int64_t slot : d.shuffled(static_cast<size_t>(count))) {
      values.set(at, (shift + slot * gap + d.between(0, gap - 1)) % size);
      at += inner;
    }
  }
  return {"index", Dtype::int64, shape, Role::helper, Domain::any, Given{values}};
}

void offer_source(Draft& d, const Value& x, const Shape& shape) {
  d.offer({"source", x.dtype, shape, Role::data, d.entry().row->domain});
}

/// An index of the rank of `x`. The word `distinct` is one that never names a place twice.
Shape elements(Draft& d, const Value& x) {
  const size_t axis = d.let_dim(x);
  const int64_t size = x.size(axis);
  Shape shape = x.shape;
  if (!d.entry().named("take") && d.chance(0.3)) {
    for (int64_t& each : shape) each = d.between(std::min<int64_t>(each, 1), each);
  }
  // A large index cannot be written out, and one place on each line is distinct anyway.
  const bool once = d.mentions("distinct") && numel(shape) > kMostLiterals && d.chance(0.8);
  shape[axis] = size == 0 ? 0 : once ? 1 : d.size(1, std::min<int64_t>(2 * size, 24));
  if (d.mentions("distinct")) {
    d.offer(distinct_index(d, shape, axis, size), "distinct");
  } else {
    d.offer(any_index(d, shape, size));
  }
  offer_source(d, x, shape);
  return d.entry().named("scatter") ? x.shape : shape;
}

/// An index of rank 1, which names whole slices.
Shape slices(Draft& d, const Value& x) {
  const size_t axis = d.let_dim(x);
  const int64_t size = x.shape[axis];
  const int64_t count = d.size(1, std::min<int64_t>(2 * size, 24));
  if (d.mentions("distinct")) {
    d.offer(distinct_index(d, {count}, 0, size), "distinct");
  } else {
    Operand index = any_index(d, {count}, size, d.entry().named("fill"));
    if (!d.entry().named("fill")) index.dtype = index_dtype(d);
    d.offer(index);
  }
  const Shape picked = with_size(x.shape, axis, count);
  offer_source(d, x, picked);
  return d.entry().named("select") ? picked : x.shape;
}

/// `indices` as in x[:, i, j] or x[i, :, j]; `accumulate` is set where they may repeat.
Shape advanced(Draft& d, const Value& x) {
  std::vector<size_t> axes = d.axes(x);
  std::ranges::sort(axes);
  const bool distinct = d.mentions("accumulate") && !d.let_flag("accumulate");
  Shape shape = {d.size(1, 8)};
  if (!distinct && d.chance(0.3)) shape.push_back(d.between(1, 3));
  Args indices(axes.back() + 1, None{});
  for (const size_t axis : axes) {
    const int64_t size = x.shape[axis];
    require(size > 0);
    const bool first = axis == axes[0];
    const Shape own = first || d.chance(0.7) ? shape : Shape{1};
    Operand index =
        first && distinct ? distinct_index(d, own, 0, size) : any_index(d, own, size, true);
    if (!distinct) index.dtype = index_dtype(d);
    indices[axis] = d.add(index);
  }
  d.let("indices", indices);
  const bool adjacent = axes.back() - axes[0] + 1 == axes.size();
  Shape picked = adjacent ? Shape() : shape;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    if (adjacent && axis == axes[0]) picked = joined(picked, shape);
    if (std::ranges::count(axes, axis) == 0) picked.push_back(x.shape[axis]);
  }
  d.afford(picked);
  offer_source(d, x, d.broadcastable(picked));
  return d.mentions("source") ? x.shape : picked;
}

Shape flat(Draft& d, const Value& x) {
  const Shape shape = {d.size(1, 24)};
  d.offer(any_index(d, shape, numel(x.shape), true));
  offer_source(d, x, shape);
  return shape;
}

/// `x` is the table. An empty bag is well defined, but offsets must rise from 0.
Shape lookup(Draft& d, const Value& x) {
  const int64_t rows = x.shape[0];
  require(rows > 0);
  const bool bags = d.mentions("offsets");
  Shape shape = {d.size(1, 12)};
  if (!bags && (d.entry().named("Bag") || d.chance(0.6))) shape = joined({d.between(1, 4)}, shape);
  Operand index = any_index(d, shape, rows);
  index.dtype = index_dtype(d);
  const Tensor offsets(index.dtype, {d.between(1, 4)});
  for (int64_t bag = 1, start = 0; bag < offsets.numel(); ++bag) {
    start = d.between(start, shape[0]);
    offsets.set(bag, start);
  }
  d.offer(index);
  d.offer({"offsets", index.dtype, offsets.shape(), Role::helper, Domain::any, Given{offsets}});
  d.offer({"grad", x.dtype, joined(shape, {x.shape[1]})});
  d.let("rows", rows);
  d.let("width", x.shape[1]);
  d.let("row", d.between(0, rows - 1));
  return joined(shape, {x.shape[1]});
}

/// `leading` is a mask of the first axes of `x`; `source` has enough elements for any mask.
Shape masked(Draft& d, const Value& x) {
  if (d.mentions("mask")) d.offer({"mask", Dtype::boolean, d.broadcastable(x.shape), Role::helper});
  const Shape leading = part(x.shape, 0, x.rank() < 2 ? 1 : 1 + d.position(x.rank()));
  d.offer({"mask", Dtype::boolean, leading, Role::helper}, "leading");
  offer_source(d, x, d.chance(0.5) ? x.shape : Shape{numel(x.shape) + 2});
  d.offer({"value", x.dtype, {}});
  return x.shape;
}

/// Nearly every float is unlike 0, so `sparse` is `x` with many elements made 0.
Shape nonzero(Draft& d, const Value& x) {
  const bool thin = x.dtype != Dtype::boolean && d.chance(0.6);
  if (thin) {
    const Ref mask = d.add({"mask", Dtype::boolean, x.shape, Role::helper});
    d.let("sparse", d.add_step("sparse", "mul.Tensor", {x.ref, mask}));
  } else {
    d.let("sparse", x.ref);
  }
  return x.shape;
}

Shape search(Draft& d, const Value& x) {
  const Shape shape = {d.size(1, 12)};
  d.afford_work(joined(x.shape, d.entry().named("isin") ? shape : Shape()));
  d.offer({"key", x.dtype, shape});
  return x.shape;
}

/// Of `x` only the shape is used: that of `index`, whose values are below `classes`.
Shape count_classes(Draft& d, const Value& x) {
  const int64_t classes = d.size(1, 6);
  d.offer(any_index(d, x.shape, classes));
  d.offer({"weight", Dtype::float32, x.shape, Role::weight});
  d.let("classes", classes);
  return d.entry().named("one_hot") ? joined(x.shape, {classes}) : x.shape;
}

constexpr Traits kCounted = kSized | kEmptyOperand;

constexpr Row kElements[] = {
    {"gather", "x dim index", kAll, kRows},
    {"take_along_dim", "x index dim", kAll, kRows},
    {"scatter.src", "x dim distinct source", kAll, kInPlace},
    {"scatter.value", "x dim index fill", kAll, kInPlace | kRows},
    {"scatter.reduce", "x dim index source reduce='add|'multiply", kNumbers, kInPlace},
    {"scatter.value_reduce", "x dim index scalar reduce='add|'multiply", kNumbers, kInPlace},
    {"scatter_add", "x dim index source", kAll, kInPlace | kRows},
    {"scatter_reduce.two", "x dim index source 'sum|'prod|'mean|'amax|'amin include_self=_|false",
     kNumbers, kInPlace},
};
constexpr Row kAlongIndex[] = {
    {"index_select", "x dim index", kAll},
    {"index_add", "x dim index source alpha=_|scalar", kArithmetic, kInPlace},
    {"index_copy", "x dim distinct source", kAll, kInPlace},
    {"index_fill.int_Scalar", "x dim index fill", kAll, kInPlace},
    {"index_reduce", "x dim index source 'prod|'mean|'amax|'amin include_self=_|false", kNumbers,
     kInPlace},
};
constexpr Row kAdvanced[] = {
    {"index.Tensor", "x indices", kAll, kRows},
    {"_unsafe_index.Tensor", "x indices", kAll},
    {"index_put", "x indices source accumulate", kAll, kInPlace | kRows},
};
constexpr Row kFlat[] = {
    {"take", "x index", kAll, kRows},
    {"put", "x index source true", kAll, kInPlace},
};
constexpr Row kLookups[] = {
    {"embedding", "x index _|row", kReal, kRows | kEmptyOperand},
    {"embedding_dense_backward", "grad index rows -1|row flag", kFloats, kFactory},
    // Their other results are scratch space for the gradient.
    {"_embedding_bag embedding_bag", "x index offsets false 0|1|2; bags: alias out.0", kFloats,
     kNoEmpty | kRows},
    {"nn.Embedding", "rows width _|row / index", kSingle, kFactory | kEmptyOperand},
    {"nn.EmbeddingBag", "rows width mode=_|'sum|'max / index", kSingle, kFactory | kNoEmpty},
};
constexpr Row kMasked[] = {
    {"masked_scatter", "x mask source", kAll, kInPlace},
    {"masked_select", "x mask", kAll},
    {"chain:index_by_mask", "out: index.Tensor x [leading]", kAll, 0, kSome},
    {"chain:put_by_mask", "out: index_put x [leading] value flag", kAll, 0, kSome},
};
constexpr Row kNonzero[] = {
    {"nonzero argwhere nonzero_numpy where", "sparse", kAll},
    {"nonzero_static", "sparse size=4|0|1|50 fill_value=_|0", kReal, 0, kSome},
    {"_unique2", "sparse true flag flag", kReal, kTame},
    {"unique_consecutive", "sparse flag flag", kReal, kTame},
};
constexpr Row kSearches[] = {
    {"bucketize.Tensor", "sorted: sort key; x sorted.0 out_int32=flag right=flag", kNumbers, kTame},
    {"searchsorted.Tensor", "sorted: sort key; sorted.0 x out_int32=flag right=flag", kNumbers,
     kTame, kSome},
    {"isin.Tensor_Tensor", "x key invert=flag", kNumbers},
};
constexpr Row kClasses[] = {
    {"one_hot", "index classes", kLong, kSized, {0, 5}},
    {"bincount", "index none|weight _|classes", kLong, 0, {1, 1}},
    {"repeat_interleave.Tensor", "index", kLong, 0, {1, 1}},
};

constexpr Family kIndexingFamilies[] = {
    {"scatter_gather", elements, kElements, kCounted, kSome},
    {"index", slices, kAlongIndex, kCounted | kNeedsItems | kRows, kSome},
    {"index", advanced, kAdvanced, kCounted, kSome},
    {"index", flat, kFlat, kCounted | kNoEmpty},
    {"embedding", lookup, kLookups, kSized, {2, 2}},
    {"masked", masked, kMasked},
    {"data_dependent", nonzero, kNonzero},
    {"search", search, kSearches, kCounted | kRows},
    {"search", count_classes, kClasses, kFactory},
};

}  // namespace

std::span<const Family> indexing_families() { return kIndexingFamilies; }

}  // namespace opcliff::catalog
