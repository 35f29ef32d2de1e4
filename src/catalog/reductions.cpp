// Operators that work along axes: reductions, scans, softmax, sorting and Fourier transforms.
#include "catalog/draft.h"

namespace opcliff::catalog {
namespace {

/// Draws the axes that the call names, or takes them all.
std::vector<size_t> let_axes(Draft& d, const Value& x) {
  const bool optional = d.mentions("dim_or_none") || d.mentions("dims_or_none");
  const bool single = d.mentions("dim") || d.mentions("dim_or_none");
  const bool whole =
      optional ? !d.wants(Aim::many_rows) && d.plain(0.3) : !single && !d.mentions("dims");
  std::vector<size_t> axes;
  Arg written = None{};
  if (whole) {
    for (size_t axis = 0; axis < x.rank(); ++axis) axes.push_back(axis);
  } else {
    axes = single ? std::vector{d.axis(x)} : d.axes(x);
    Shape dims;
    for (const size_t axis : axes) dims.push_back(d.dim(axis, x.rank()));
    written = single ? Arg(dims[0]) : int_list(dims);
  }
  for (const char* word : {"dim", "dims", "dim_or_none", "dims_or_none"}) d.let(word, written);
  for (const size_t axis : axes) require(x.size(axis) > 0 || !d.entry().has(kNeedsItems));
  return axes;
}

Shape reduction(Draft& d, const Value& x) {
  const std::vector<size_t> axes = let_axes(d, x);
  if (d.mentions("k")) d.let("k", d.between(1, x.size(axes[0])));
  const bool keep = d.let_flag("keepdim");
  Shape result;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    const bool reduced = std::ranges::count(axes, axis) > 0;
    if (!reduced || keep) result.push_back(reduced ? 1 : x.shape[axis]);
  }
  d.offer({"y", x.dtype, x.shape}, "right");
  return result;
}

Shape along(Draft& d, const Value& x) {
  const size_t axis = d.let_dim(x);
  if (d.entry().named("glu") || d.entry().named("GLU")) {
    require(x.size(axis) % 2 == 0);
    return with_size(x.shape, axis, x.size(axis) / 2);
  }
  if (!d.mentions("k")) return x.shape;
  const int64_t size = x.size(axis);
  const int64_t most = d.chance(0.7) ? std::min<int64_t>(size, 8) : size;
  const int64_t k =
      d.between(x.rank() > 0 && d.chance(0.05) ? 0 : std::min<int64_t>(size, 1), most);
  d.let("k", k);
  return with_size(x.shape, axis, k);
}

/// `axes` are the trailing ones, and `length` is that of the last; `n` crops or pads `dim`.
Shape fourier(Draft& d, const Value& x) {
  if (d.mentions("dims")) let_axes(d, x);
  if (d.mentions("dim")) {
    const int64_t size = x.shape[d.let_dim(x)];
    d.let("size", size);
    d.let("n", d.between(size / 2 + 1, size + size / 2));
  }
  Shape axes;
  for (size_t axis = d.chance(0.6) ? x.rank() - 1 : d.position(x.rank()); axis < x.rank(); ++axis) {
    axes.push_back(static_cast<int64_t>(axis));
  }
  d.let("axes", axes);
  d.let("length", x.shape.back());
  return x.shape;
}

Shape short_time(Draft& d, const Value& x) {
  const int64_t length = x.shape.back();
  const int64_t size = std::min(length, d.pick<int64_t>({4, 8, 15, 16, 64}));
  d.let("n", size);
  d.let("hop", d.between(size / 4 + 1, size));
  d.offer({"weight", x.dtype, {size}, Role::weight, Domain::positive});
  return x.shape;
}

constexpr Traits kPicks = kNeedsItems | kRows;

constexpr Row kSums[] = {
    {"sum", "x dtype=wider", kAll, kToLong},
    {"sum.dim_IntList", "x dims keepdim dtype=wider", kAll, kToLong},
    {"nansum", "x dims_or_none keepdim dtype=wider", kReal, kToLong},
    {"mean", "x dtype=wider", kInexact},
    {"mean.dim", "x dims keepdim dtype=wider", kInexact},
    {"nanmean", "x dims_or_none keepdim dtype=wider", kFloats},
    {"prod", "x dtype=wider", kAll, kToLong, {}, Domain::near_one},
    {"prod.dim_int", "x dim keepdim dtype=wider", kAll, kToLong, {}, Domain::near_one},
    {"logsumexp", "x dims keepdim", kReal, kToFloat},
    {"count_nonzero", "x dim_or_none", kAll, kToIndex},
    {"count_nonzero.dim_IntList", "x dims", kAll, kToIndex},
    {"any all", "x", kAll, kToBool},
    {"any.dim all.dim", "x dim keepdim", kAll, kToBool},
    {"any.dims all.dims", "x dims_or_none keepdim", kAll, kToBool},
    {"trace", "x", kInts | kFull | kComplex, kToLong, {2, 2}},
};

constexpr Row kMoments[] = {
    {"var.correction std.correction", "x dims_or_none correction=_|0|1|0.5 keepdim=keepdim",
     kInexact},
    {"var.dim std.dim", "x dims flag keepdim", kInexact},
    {"var_mean.correction std_mean.correction", "x dims_or_none correction=_|0|1 keepdim=keepdim",
     kInexact, kSeveral},
    {"linalg_vector_norm", "x 2|1|3|0|0.5|-1|inf|-inf dims_or_none keepdim dtype=wider", kInexact,
     kNeedsItems},
    {"norm.ScalarOpt_dim", "x 2|1|3 dims keepdim", kInexact},
    {"cosine_similarity", "x right dim _|0.001"},
    {"linalg_vecdot", "x right dim=dim", kInexact, 0, {1, 6}},
    {"nn.CosineSimilarity", "dim _|0.001 / x right"},
};

constexpr Row kExtremes[] = {
    {"max min", "x", kReal, kNoEmpty | kRows},
    {"amax amin", "x dims keepdim", kReal, kPicks},
    {"max.dim min.dim", "x dim keepdim", kReal, kPicks | kSeveral},
    {"aminmax", "x dim=dim_or_none keepdim=keepdim", kReal, kPicks | kSeveral},
    {"argmax argmin", "x dim_or_none keepdim", kNumbers, kPicks | kToIndex},
    {"median nanmedian", "x", kNumbers, kNoEmpty},
    {"median.dim nanmedian.dim mode", "x dim keepdim", kNumbers, kPicks | kSeveral},
    {"kthvalue", "x k dim keepdim", kNumbers, kPicks | kSeveral},
    {"quantile.scalar", "x 0.5|0.0|0.3|1.0 dim keepdim interpolation=_|'lower|'higher|'midpoint",
     kFull, kNoEmpty | kSmall},
};

constexpr Row kScans[] = {
    {"cumsum", "x dim dtype=wider", kAll, kToLong},
    {"cumprod", "x dim dtype=wider", kAll, kToLong, {}, Domain::near_one},
    {"cummax cummin", "x dim", kReal, kSeveral},
    {"logcumsumexp", "x dim", kFloats},
    {"diff", "x 1|2 dim", kAll, 0, {1, 6}},
    {"trapezoid.dx", "x dx=_|0.5 dim=dim", kFloats, 0, {1, 6}},
};

constexpr Row kSoftmax[] = {
    {"_softmax _log_softmax", "x dim false"},
    {"softmax.int log_softmax.int", "x dim wider"},
    {"_safe_softmax", "x dim"},
    {"glu", "x dim", kFloats, kNoSingle, {1, 6}},
    {"nn.Softmax nn.LogSoftmax nn.Softmin", "dim / x"},
    {"nn.GLU", "dim / x", kFloats, kNoSingle, {1, 6}},
};

constexpr Row kSorts[] = {
    {"sort", "x dim flag", kReal, kSeveral},
    {"sort.stable", "x stable=true dim=dim descending=flag", kReal, kSeveral},
    {"argsort", "x dim flag", kReal, kToIndex},
    {"argsort.stable", "x stable=true dim=dim descending=flag", kReal, kToIndex},
    {"topk", "x k dim true|false", kNumbers, kSeveral},
};

constexpr Row kFourier[] = {
    {"fft_fft fft_ifft", "x none|n dim none|'ortho|'forward", kFull | kComplex, kRows},
    {"fft_rfft fft_ihfft", "x none|n dim none|'ortho|'forward", kFull, kRows},
    {"fft_fftn fft_ifftn", "x none dims none|'ortho|'forward", kFull | kComplex},
    {"fft_rfftn", "x none dims none|'ortho|'forward", kFull},
    {"fft_fft2 fft_ifft2", "x norm=_|'ortho|'forward", kFull | kComplex, 0, {2, 6}},
    {"fft_rfft2", "x norm=_|'ortho|'forward", kFull, 0, {2, 6}},
    {"fft_fftshift fft_ifftshift", "x dims", kAll},
    {"_fft_r2c", "x axes 0|1|2 true|false", kFull},
    {"_fft_c2c", "x axes 0|1|2 flag", kComplex},
    // The inverse of a real transform is defined only for the spectrum of a real signal.
    {"fft_irfft", "bins: fft_rfft x none dim; bins size dim none|'ortho|'forward", kFull},
    {"_fft_c2r", "bins: _fft_r2c x axes 0 true; bins axes 0|1|2 length", kFull},
};

constexpr Row kShortTime[] = {
    {"stft", "x n hop n weight flag true|false true", kFull},
};

constexpr Family kReductionFamilies[] = {
    {"sum", reduction, kSums, kRows},
    {"moment", reduction, kMoments, kRows},
    {"extreme", reduction, kExtremes},
    {"scan", along, kScans, kRows},
    {"softmax", along, kSoftmax, kRows},
    {"sort", along, kSorts, kRows},
    {"fourier", fourier, kFourier, kNoEmpty, {1, 6}},
    {"fourier", short_time, kShortTime, kNoEmpty, {1, 2}},
};

}  // namespace

std::span<const Family> reduction_families() { return kReductionFamilies; }

}  // namespace opcliff::catalog
