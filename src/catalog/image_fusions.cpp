// What optimisers fold into convolutions, pools and the norms of channels. A hunt makes near misses
// of these: see hunt/mutation.h.
#include "catalog/draft.h"

namespace opcliff::catalog {
namespace {

/// Every convolution keeps the number of channels, so one set of weights fits on either side of it.
void offer_convolution(Draft& d, const Value& x) {
  const int64_t channels = x.shape[1];
  const int64_t side = std::min(x.shape[2], x.shape[3]);
  const int64_t groups = d.plain(0.6) ? 1 : d.divisor(channels);
  const int64_t kernel = std::min(side, d.pick<int64_t>({1, 2, 3, 3}));
  const Shape weight = {channels, channels / groups, kernel, kernel};
  d.afford_work({numel(x.shape), channels, kernel, kernel});
  d.let("groups", groups);
  d.let("stride", Shape(2, d.plain(0.7) ? 1 : 2));
  d.let("padding", Shape(2, d.plain(0.5) ? 0 : kernel / 2));
  d.let("dilation", Shape(2, 2 * kernel > side || d.plain(0.8) ? 1 : 2));
  d.offer({"weight", x.dtype, weight, Role::weight});
  d.offer({"weight", x.dtype, weight, Role::weight}, "second");
  d.offer({"point", x.dtype, {channels, channels, 1, 1}, Role::weight});
  d.offer({"bias", x.dtype, {channels}, Role::weight});
  d.offer({"bias", x.dtype, {channels}, Role::weight}, "second_bias");
}

Shape on_an_image(Draft& d, const Value& x) {
  const int64_t channels = x.shape[1];
  const int64_t side = std::min(x.shape[2], x.shape[3]);
  require(side >= 2);
  offer_convolution(d, x);
  const int64_t window = std::min(side, d.between(2, 3));
  d.let("window", Shape(2, window));
  d.let("hop", Shape(2, d.plain(0.5) ? window : 1));
  d.let("plane", part(x.shape, 2));
  d.let("pads", d.plain(0.6) ? Shape(4, 1) : Shape{0, 1, 1, 0});
  const int64_t parts = d.divisor(channels);
  d.let("parts", parts);
  d.let("in_parts", Shape{x.shape[0], parts, -1});
  d.let("in_blocks", Shape{x.shape[0], parts, channels / parts, x.shape[2], x.shape[3]});
  const Shape by_channel = d.chance(0.5) ? Shape{channels, 1, 1} : Shape{1, channels, 1, 1};
  d.offer({"factor", x.dtype, by_channel, Role::weight});
  d.offer({"term", x.dtype, by_channel, Role::weight});
  for (const char* name : {"gain", "shift", "centre"})
    d.offer({name, x.dtype, {channels}, Role::weight});
  d.offer({"spread", x.dtype, {channels}, Role::weight, Domain::positive});
  d.offer({"twin", x.dtype, x.shape});
  return x.shape;
}

constexpr Row kAroundConvolutions[] = {
    {"chain:conv_and_norm",
     "made: conv2d x weight bias|none stride padding dilation groups;"
     "out: batch_norm made gain|none shift|none centre spread false 0.1 0.00001|0.1 false"},
    {"chain:conv_transposed_and_norm",
     "made: conv_transpose2d.input x weight bias|none stride [0,0] [0,0] groups;"
     "out: batch_norm made gain shift centre spread false 0.1 0.00001|0.1 false"},
    {"chain:conv_after_norm",
     "normed: batch_norm x gain shift centre spread false 0.1 0.00001 false;"
     "out: conv2d normed weight bias|none stride padding dilation groups"},
    {"chain:conv_and_factor",
     "made: conv2d x weight bias|none stride padding dilation groups;"
     "out: mul.Tensor made factor|2.0"},
    {"chain:conv_and_term",
     "made: conv2d x weight none|bias stride padding dilation groups;"
     "out: add.Tensor|sub.Tensor made term|2.0"},
    {"chain:conv_and_affine",
     "made: conv2d x weight bias|none stride padding dilation groups;"
     "scaled: mul.Tensor made factor; out: add.Tensor scaled term"},
    {"chain:conv_transposed_and_factor",
     "made: conv_transpose2d.input x weight bias|none stride [0,0] [0,0] groups;"
     "out: mul.Tensor|add.Tensor made factor"},
    {"chain:conv_after_factor",
     "moved: mul.Tensor|add.Tensor x factor|2.0;"
     "out: conv2d moved weight bias|none stride padding dilation groups"},
    {"chain:conv_and_clamp",
     "made: conv2d x weight bias|none stride padding dilation groups;"
     "out: hardtanh|clamp made 0|-1 6|1"},
    {"chain:conv_and_activation",
     "made: conv2d x point bias|none; out: relu|leaky_relu|gelu|elu|hardswish|silu made"},
    {"chain:conv_and_residual",
     "made: conv2d x point bias|none; total: add.Tensor made twin|x; out: relu total"},
    {"chain:conv_after_pad",
     "wide: pad x pads 'constant|'reflect|'replicate;"
     "out: conv2d wide weight bias|none stride padding dilation groups"},
    {"chain:conv_after_constant_pad",
     "wide: constant_pad_nd x pads 0|1;"
     "out: conv2d wide weight bias|none stride padding dilation groups"},
    {"chain:conv_twice",
     "made: conv2d x point second_bias|none;"
     "out: conv2d made weight bias|none stride padding dilation groups"},
    {"chain:conv_beside_conv",
     "left: conv2d x weight bias stride padding dilation groups;"
     "right: conv2d x second second_bias stride padding dilation groups;"
     "out: add.Tensor left right"},
    {"chain:conv_joined_with_conv",
     "left: conv2d x weight bias stride padding dilation groups;"
     "right: conv2d x second second_bias stride padding dilation groups; out: cat [left,right] 1"},
    {"chain:conv_and_cut",
     "made: conv2d x point bias|none; out: slice.Tensor made 1|2|3 0|1 9999 1|2"},
    {"chain:conv_and_mean",
     "made: conv2d x point bias|none stride; out: mean.dim|sum.dim_IntList made [2,3] flag"},
    {"chain:conv_and_pool",
     "made: conv2d x point bias|none; above: relu made; out: max_pool2d|avg_pool2d above window "
     "hop"},
    {"chain:conv_after_resize",
     "wide: upsample_nearest2d.vec x none [2.0,2.0]; out: conv2d wide point bias|none stride"},
    {"chain:conv_with_scaled_weight",
     "scaled: mul.Tensor weight 0.5|2; out: conv2d x scaled bias|none stride padding dilation "
     "groups"},
};

constexpr Row kAroundPools[] = {
    {"chain:pool_after_pad",
     "wide: pad x pads 'constant|'reflect; out: avg_pool2d|max_pool2d wide window hop"},
    {"chain:pool_after_constant_pad",
     "wide: constant_pad_nd x pads 0|1;"
     "out: avg_pool2d wide window hop [0,0]|[1,1] flag true|false"},
    {"chain:pool_after_map",
     "moved: relu|neg|sigmoid|abs x; out: max_pool2d|avg_pool2d moved window hop"},
    {"chain:pool_after_factor",
     "moved: mul.Tensor|add.Tensor x 2.0|-2.0|factor;"
     "out: max_pool2d|avg_pool2d moved window hop [0,0]|[1,1]"},
    {"chain:pool_and_factor",
     "pooled: avg_pool2d|max_pool2d x window hop; out: mul.Tensor pooled 4.0|factor"},
    {"chain:pool_of_the_plane", "out: avg_pool2d|max_pool2d x plane plane|hop [0,0]|[1,1]"},
    {"chain:pool_of_one", "out: avg_pool2d|max_pool2d x [1,1] [1,1]|[2,2]"},
    {"chain:pool_twice",
     "pooled: max_pool2d|avg_pool2d x window [1,1] [1,1];"
     "out: max_pool2d|avg_pool2d pooled window hop"},
    {"chain:pool_and_flatten",
     "pooled: adaptive_avg_pool2d x [1,1]|[2,2]|plane; out: flatten.using_ints pooled 1"},
    {"chain:pool_as_a_gate",
     "pooled: mean.dim x [2,3] true; gate: sigmoid pooled; out: mul.Tensor x gate"},
    {"chain:pool_after_resize",
     "wide: upsample_nearest2d.vec x none [2.0,2.0]|[3.0,3.0];"
     "out: avg_pool2d|max_pool2d wide [2,2]"},
    {"chain:resize_twice",
     "wide: upsample_nearest2d.vec x none [2.0,2.0]|[1.5,1.5];"
     "out: upsample_nearest2d.vec wide none [2.0,2.0]|[0.5,0.5]"},
    {"chain:resize_to_its_own_size",
     "same: upsample_bilinear2d.vec x plane flag none; out: add.Tensor same twin"},
};

constexpr Row kAroundChannelNorms[] = {
    {"chain:norm_and_factor",
     "normed: batch_norm x gain shift centre spread false 0.1 0.00001|0.1 false;"
     "out: mul.Tensor|add.Tensor normed factor|2.0"},
    {"chain:norm_after_factor",
     "moved: mul.Tensor|add.Tensor x factor|2.0;"
     "out: batch_norm moved gain shift centre spread false 0.1 0.00001|0.1 false"},
    {"chain:norm_as_affine", "scaled: mul.Tensor x factor; out: add.Tensor scaled term"},
    {"chain:norm_of_instances",
     "mid: mean.dim x [2,3] true; centred: sub.Tensor x mid; squares: mul.Tensor centred centred;"
     "power: mean.dim squares [2,3] true; safe: add.Tensor power 0.00001; scale: rsqrt safe;"
     "unit: mul.Tensor centred scale; scaled: mul.Tensor unit factor; out: add.Tensor scaled term"},
    {"chain:norm_of_groups",
     "grouped: reshape x in_parts; normed: instance_norm grouped none none none none true 0.1 "
     "0.00001 false; whole: reshape normed shape; scaled: mul.Tensor whole factor;"
     "out: add.Tensor scaled term"},
    {"chain:norm_and_gate",
     "normed: group_norm x parts gain|none shift|none; gate: sigmoid normed;"
     "out: mul.Tensor normed gate"},
    {"chain:channels_shuffled",
     "blocks: reshape x in_blocks; turned: permute blocks [0,2,1,3,4]; out: reshape turned shape",
     kReal},
    {"chain:channels_last_and_back",
     "last: permute x [0,2,3,1]; moved: add.Tensor|mul.Tensor last gain;"
     "out: permute moved [0,3,1,2]"},
};

constexpr Traits kOfAnImage = kPattern | kNoEmpty | kNoSingle | kSmall;

constexpr Family kImageFusionFamilies[] = {
    {"fused_conv", on_an_image, kAroundConvolutions, kOfAnImage, {4, 4}},
    {"fused_pool", on_an_image, kAroundPools, kOfAnImage, {4, 4}},
    {"fused_channels", on_an_image, kAroundChannelNorms, kOfAnImage, {4, 4}},
};

}  // namespace

std::span<const Family> image_fusion_families() { return kImageFusionFamilies; }

}  // namespace opcliff::catalog
