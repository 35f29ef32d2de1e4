// Operators on signals, images and volumes: [batch, channels, one to three axes].
#include "catalog/draft.h"

namespace opcliff::catalog {
namespace {

/// A shape cut before its spatial axes.
struct Image {
  Shape front;
  Shape sizes;

  Image(const Draft& d, const Value& x) {
    const int axes = d.entry().axes;
    const size_t cut = axes > 0 ? x.rank() - static_cast<size_t>(axes) : 2;
    front = part(x.shape, 0, cut);
    sizes = part(x.shape, cut);
  }
  int64_t channels() const { return front.back(); }
  Shape with(int64_t count, const Shape& spatial) const {
    return joined(with_size(front, front.size() - 1, count), spatial);
  }
};

/// How a window moves along one axis.
struct Slide {
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t dilation = 1;

  int64_t span() const { return dilation * (kernel - 1) + 1; }
  int64_t places(int64_t size, bool ceil) const {
    const int64_t count = (size + 2 * padding - span() + (ceil ? stride - 1 : 0)) / stride + 1;
    return ceil && (count - 1) * stride >= size + padding ? count - 1 : count;
  }
  /// The size that has this many places.
  int64_t covers(int64_t count) const { return (count - 1) * stride + span() - 2 * padding; }
};
using Window = std::vector<Slide>;

Shape each(const Window& window, int64_t Slide::* field) {
  Shape values;
  for (const Slide& slide : window) values.push_back(slide.*field);
  return values;
}

Slide draw_slide(Draft& d, int64_t kernel, bool pools) {
  Slide slide{kernel};
  if (d.mentions("stride")) {
    slide.stride = d.plain(0.45) ? (pools ? kernel : 1) : d.pick({pools ? 1 : 2, 2, 3});
  }
  if (d.mentions("padding") && !d.plain(0.45)) {
    slide.padding = pools || d.chance(0.7) ? kernel / 2 : d.between(0, kernel - 1);
  }
  if (d.mentions("dilation") && !d.plain(0.75)) slide.dilation = d.between(2, 3);
  return slide;
}

void let_window(Draft& d, const Window& window) {
  d.let("kernel", each(window, &Slide::kernel));
  d.let("stride", each(window, &Slide::stride));
  d.let("padding", each(window, &Slide::padding));
  d.let("dilation", each(window, &Slide::dilation));
}

/// A window that fits without its padding, so that none of its places is all padding.
Window draw_window(Draft& d, const Shape& sizes, bool pools) {
  const bool square = d.chance(0.6);
  const bool global = pools && d.chance(0.06);
  Window window;
  for (const int64_t size : sizes) {
    if (square && !global && !window.empty() && window[0].span() <= size) {
      window.push_back(window[0]);
      continue;
    }
    const int64_t kernel =
        pools ? d.pick({2, 2, 2, 3, 3, 1, 4, 5}) : d.pick({1, 1, 2, 3, 3, 3, 4, 5, 7});
    window.push_back(draw_slide(d, global ? size : std::min(kernel, size), pools));
    if (window.back().span() > size) window.back().dilation = 1;
  }
  let_window(d, window);
  return window;
}

Shape places(const Window& window, const Shape& sizes, bool ceil = false) {
  Shape counts;
  for (const Slide& slide : window) counts.push_back(slide.places(sizes[counts.size()], ceil));
  return counts;
}

Shape pool(Draft& d, const Value& x) {
  const Image image(d, x);
  const Window window = draw_window(d, image.sizes, true);
  const Shape result = joined(image.front, places(window, image.sizes, d.let_flag("ceil")));
  d.afford_work(joined(result, each(window, &Slide::kernel)));
  d.offer({"grad", x.dtype, result});
  d.let("sizes", image.sizes);
  return result;
}

Shape adaptive(Draft& d, const Value& x) {
  const Image image(d, x);
  const bool global = d.chance(0.25);
  Shape sizes;
  for (const int64_t size : image.sizes) {
    sizes.push_back(global          ? 1
                    : d.chance(0.3) ? d.divisor(size)
                                    : d.size(1, std::min<int64_t>(size + 2, 9)));
  }
  d.let("sizes", sizes);
  d.offer({"grad", x.dtype, joined(image.front, sizes)});
  return joined(image.front, sizes);
}

Shape transposed_sizes(Draft& d, const Window& window, const Shape& sizes) {
  Shape extra;
  Shape result;
  for (const Slide& slide : window) {
    extra.push_back(d.between(0, slide.stride - 1));
    result.push_back(slide.covers(sizes[result.size()]) + extra.back());
    require(result.back() > 0);
  }
  d.let("extra", extra);
  return result;
}

Shape convolution(Draft& d, const Value& x) {
  const Image image(d, x);
  const bool transposed = d.mentions("transposed") ? d.let_flag("transposed") : d.mentions("extra");
  const int64_t in = image.channels();
  const int64_t groups = d.plain(0.55) ? 1 : d.chance(0.5) ? in : d.divisor(in);
  const int64_t out = groups * (groups == 1 ? d.size(1, 16) : d.pick({1, 1, 2, 3}));
  const Window window = draw_window(d, image.sizes, false);
  d.let("extra", Shape(window.size(), 0));
  const Shape sizes =
      transposed ? transposed_sizes(d, window, image.sizes) : places(window, image.sizes);
  const Shape result = image.with(out, sizes);
  const Shape kernel = each(window, &Slide::kernel);
  const Shape weight =
      joined(transposed ? Shape{in, out / groups} : Shape{out, in / groups}, kernel);
  d.afford_work(joined(transposed ? x.shape : result, part(weight, 1)));
  d.offer({"weight", x.dtype, weight, Role::weight});
  d.offer({"bias", x.dtype, {out}, Role::weight});
  d.offer({"grad", x.dtype, result});
  d.let("groups", groups);
  d.let("inputs", in);
  d.let("outputs", out);
  return result;
}

/// Pads the last `count` axes. Only a constant may crop, or be wider than its axis.
Shape let_pads(Draft& d, const Value& x, size_t count, bool constant) {
  const bool even = d.chance(0.5);
  const bool crops = constant && !even && d.chance(0.3);
  const int64_t usual = d.pick({1, 1, 2, 3});
  Shape pads;
  Shape result = x.shape;
  for (size_t axis = x.rank(); axis-- > x.rank() - count;) {
    const int64_t size = x.shape[axis];
    const int64_t most =
        constant || d.entry().named("eplication") ? 3 : std::min<int64_t>(size - 1, 3);
    for (int side = 0; side < 2; ++side) {
      pads.push_back(even ? std::min(usual, most) : d.between(crops && size > 2 ? -1 : 0, most));
      result[axis] += pads.back();
    }
  }
  d.let("pads", pads);
  return result;
}

Shape pad_image(Draft& d, const Value& x) {
  const bool constant = d.entry().named("Constant") || d.entry().named("Zero");
  return let_pads(d, x, Image(d, x).sizes.size(), constant);
}

Shape pad_any(Draft& d, const Value& x) {
  const size_t count = x.rank() > 2 && d.chance(0.7) ? x.rank() - 2 : 1 + d.position(x.rank());
  require(!d.wants(Aim::many_rows) || count < x.rank());
  return let_pads(d, x, count, true);
}

/// One of `sizes` and `scales` is None, unless the call has no `scales`.
Shape resize(Draft& d, const Value& x) {
  const Image image(d, x);
  const bool scaled = d.mentions("scales") && d.chance(0.5);
  const bool even = d.chance(0.6);
  double scale = 0;
  Args scales;
  Shape sizes;
  for (const int64_t size : image.sizes) {
    if (scales.empty() || !even)
      scale = d.pick({2.0, 2.0, 0.5, 0.5, 1.5, 0.75, 3.0, 1.0, 1.7, 0.4});
    scales.emplace_back(scale);
    sizes.push_back(static_cast<int64_t>(static_cast<double>(size) * scale));
    if (!scaled && !even) sizes.back() = d.between(1, 2 * size + 1);
    require(sizes.back() > 0);
  }
  d.let("sizes", scaled ? Arg(None{}) : int_list(sizes));
  d.let("scales", scaled ? Arg(scales) : Arg(None{}));
  return joined(image.front, sizes);
}

Shape sample(Draft& d, const Value& x) {
  const Image image(d, x);
  const auto axes = static_cast<int64_t>(image.sizes.size());
  Shape sizes;
  for (int64_t axis = 0; axis < axes; ++axis) sizes.push_back(d.size(1, 6));
  const Shape grid = joined(joined({x.shape[0]}, sizes), {axes});
  d.offer({"grid", x.dtype, grid, Role::helper, Domain::any, Uniform{-1.25, 1.25}});
  d.offer({"theta", x.dtype, {x.shape[0], axes, axes + 1}});
  return joined(image.front, sizes);
}

Shape unfold(Draft& d, const Value& x) {
  const Shape sizes = part(x.shape, x.rank() - 2);
  const Window window = draw_window(d, sizes, false);
  return joined(
      part(x.shape, 0, x.rank() - 3),
      {x.shape[x.rank() - 3] * numel(each(window, &Slide::kernel)), numel(places(window, sizes))});
}

/// `x` is [batch, channels x kernel, places], so both come from factoring its sizes.
Shape fold(Draft& d, const Value& x) {
  const int64_t rows = x.shape[x.rank() - 2];
  const int64_t area = d.chance(0.4) ? rows : d.divisor(rows);
  const bool line = d.chance(0.25);
  const int64_t height = line ? 1 : d.divisor(area);
  const int64_t down = line ? 1 : d.divisor(x.shape.back());
  const Window window = {draw_slide(d, height, false), draw_slide(d, area / height, false)};
  const Shape sizes = {window[0].covers(down), window[1].covers(x.shape.back() / down)};
  require(sizes[0] > 0 && sizes[1] > 0);
  let_window(d, window);
  d.let("sizes", sizes);
  return joined(joined(part(x.shape, 0, x.rank() - 2), {rows / area}), sizes);
}

Shape shuffle(Draft& d, const Value& x) {
  const size_t rank = x.rank();
  const int64_t factor = d.chance(0.02) ? 1 : d.pick({2, 2, 3, 4});
  d.let("factor", factor);
  if (d.entry().named("hannel")) {
    require(x.shape[1] % factor == 0);
  } else if (d.entry().named("nshuffle")) {
    require(x.shape[rank - 1] % factor == 0 && x.shape[rank - 2] % factor == 0);
  } else {
    require(x.shape[rank - 3] % (factor * factor) == 0);
  }
  return x.shape;
}

constexpr Dtypes kBytes = only(Dtype::uint8);

constexpr Row kPools[] = {
    {"max_pool1d", "x kernel stride padding dilation ceil"},
    {"max_pool2d max_pool3d", "x kernel stride padding dilation ceil", kNumbers},
    {"max_pool1d_with_indices max_pool2d_with_indices max_pool3d_with_indices",
     "x kernel stride padding dilation ceil", kNumbers, kSeveral},
    {"avg_pool1d", "x kernel stride padding ceil true|false", kFloats | kLong},
    {"avg_pool2d", "x kernel stride padding ceil true|false none|none|1|2|5", kFloats | kLong},
    {"avg_pool3d", "x kernel stride padding ceil true|false none|none|1|2|5", kFull | kLong},
    {"avg_pool2d_backward", "grad x kernel stride padding ceil true|false none|none|2"},
    {"max_pool2d_with_indices_backward",
     "pooled: max_pool2d_with_indices x kernel stride padding dilation ceil;"
     "grad x kernel stride padding dilation ceil pooled.1"},
    {"max_unpool2d", "pooled: max_pool2d_with_indices x kernel stride; pooled.0 pooled.1 sizes"},
    {"nn.MaxPool1d nn.MaxPool2d nn.MaxPool3d", "kernel stride padding dilation flag ceil / x"},
    {"nn.AvgPool1d", "kernel stride padding ceil true|false / x"},
    {"nn.AvgPool2d nn.AvgPool3d", "kernel stride padding ceil true|false none|none|3 / x", kFull},
    {"nn.LPPool2d", "2|1|3 kernel stride ceil / x", kFloats, 0, {}, Domain::positive},
};
constexpr Row kAdaptive[] = {
    {"adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d _adaptive_avg_pool2d "
     "_adaptive_avg_pool3d",
     "x sizes"},
    {"adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d", "x sizes", kFloats, kSeveral},
    {"_adaptive_avg_pool2d_backward", "grad x"},
    {"nn.AdaptiveAvgPool1d nn.AdaptiveAvgPool2d nn.AdaptiveAvgPool3d", "sizes / x"},
    {"nn.AdaptiveMaxPool1d nn.AdaptiveMaxPool2d nn.AdaptiveMaxPool3d", "sizes flag / x"},
};
constexpr Row kConvolutions[] = {
    {"convolution", "x weight bias|none stride padding dilation transposed extra groups", kFloats,
     kRows},
    {"conv1d conv2d conv3d", "x weight bias|none stride padding dilation groups", kFloats,
     kUnbatched | kRows},
    {"conv1d.padding conv2d.padding conv3d.padding",
     "x weight bias|none [1] 'same|'valid dilation groups", kFloats, kUnbatched | kRows},
    {"conv_transpose1d conv_transpose2d.input conv_transpose3d.input",
     "x weight bias|none stride padding extra groups dilation", kFloats, kUnbatched | kRows},
    {"convolution_backward",
     "grad x weight [outputs] stride padding dilation transposed extra groups [true,true,true]",
     kFull},
    {"nn.Conv1d nn.Conv2d nn.Conv3d",
     "inputs outputs kernel stride padding dilation groups true|false "
     "_|_|'reflect|'replicate|'circular / x",
     kSingle, kUnbatched | kRows},
    {"nn.ConvTranspose1d nn.ConvTranspose2d nn.ConvTranspose3d",
     "inputs outputs kernel stride padding extra groups true|false dilation / x", kSingle,
     kUnbatched},
};
constexpr Row kImagePads[] = {
    {"reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d replication_pad2d "
     "replication_pad3d",
     "x pads", kArithmetic, kUnbatched},
    {"pad", "x pads 'constant|'reflect|'replicate|'circular", kArithmetic},
    {"nn.ReflectionPad1d nn.ReflectionPad2d nn.ReflectionPad3d nn.ReplicationPad1d "
     "nn.ReplicationPad2d nn.ReplicationPad3d nn.CircularPad1d nn.CircularPad2d nn.ZeroPad2d",
     "pads / x", kNumbers, kUnbatched},
    {"nn.ConstantPad1d nn.ConstantPad2d nn.ConstantPad3d", "pads scalar / x", kNumbers, kUnbatched},
};
constexpr Row kPads[] = {{"constant_pad_nd", "x pads 0|0|fill", kAll}};
constexpr Row kResizes[] = {
    {"upsample_nearest1d.vec upsample_nearest2d.vec upsample_nearest3d.vec "
     "_upsample_nearest_exact1d.vec _upsample_nearest_exact2d.vec _upsample_nearest_exact3d.vec",
     "x sizes scales", kFloats | kBytes},
    {"upsample_linear1d.vec upsample_bilinear2d.vec upsample_trilinear3d.vec "
     "upsample_bicubic2d.vec",
     "x sizes flag scales"},
    {"_upsample_bilinear2d_aa.vec _upsample_bicubic2d_aa.vec", "x sizes flag scales", kFull},
    {"upsample_nearest2d", "x sizes", kFloats | kBytes},
    {"upsample_bilinear2d", "x sizes flag"},
    {"nn.Upsample", "sizes scales 'nearest|'nearest-exact|'area / x"},
    {"nn.UpsamplingNearest2d nn.UpsamplingBilinear2d", "sizes scales / x"},
};
constexpr Row kSamplers[] = {
    {"grid_sampler_2d", "x grid 0|1|2 0|1|2 flag", kFloats, kRows},
    {"grid_sampler_3d", "x grid 0|1 0|1|2 flag", kFloats, kRows},
    {"grid_sampler", "x grid 0|1 0|1|2 flag", kFloats, 0, {4, 5}},
    {"affine_grid_generator", "theta shape flag", kFull, kFactory | kNoEmpty, {4, 5}},
};
constexpr Row kUnfolds[] = {
    {"im2col", "x kernel dilation padding stride", kInexact},
    {"nn.Unfold", "kernel dilation padding stride / x"},
};
constexpr Row kFolds[] = {
    {"col2im", "x sizes kernel dilation padding stride", kInexact},
    {"nn.Fold", "sizes kernel dilation padding stride / x"},
};
constexpr Row kShuffles[] = {
    {"pixel_shuffle pixel_unshuffle channel_shuffle", "x factor", kAll},
    {"nn.PixelShuffle nn.PixelUnshuffle nn.ChannelShuffle", "factor / x"},
};

constexpr Traits kImages = kSpatial | kEmptyBatch;

constexpr Family kSpatialFamilies[] = {
    {"pool", pool, kPools, kImages | kUnbatched | kRows},
    {"pool", adaptive, kAdaptive, kImages | kUnbatched | kRows | kSized},
    {"convolution", convolution, kConvolutions, kImages | kSized},
    {"pad", pad_image, kImagePads, kImages | kRows},
    {"pad", pad_any, kPads, kRows, {1, 6}},
    {"resize", resize, kResizes, kImages | kRows},
    {"resize", sample, kSamplers, kImages | kSized},
    {"fold", unfold, kUnfolds, kEmptyBatch | kUnbatched | kRows, {3, 4}},
    {"fold", fold, kFolds, kEmptyBatch | kUnbatched | kRows | kAnySplit, {2, 3}},
    {"shuffle", shuffle, kShuffles, kNoSingle | kEmptyBatch | kRows, {3, 6}},
};

}  // namespace

std::span<const Family> spatial_families() { return kSpatialFamilies; }

}  // namespace opcliff::catalog
