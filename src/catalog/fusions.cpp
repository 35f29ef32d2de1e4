// The patterns in the optimisers' own tables, each as the optimiser looks for it. A hunt then
// makes near misses of them: see hunt/mutation.h.
#include "catalog/draft.h"

namespace opcliff::catalog {
namespace {

/// For patterns that work along the last axis.
Shape along_rows(Draft& d, const Value& x) {
  const int64_t width = x.shape.back();
  require(width >= 2 || !(d.mentions("half") || d.mentions("halves")));
  d.let("width", Shape{width});
  d.let("half", width / 2);
  d.let("halves", Shape{width / 2, width - width / 2});
  d.let("once", Shape(x.rank(), 1));
  d.offer({"y", x.dtype, x.shape});
  d.offer({"gain", x.dtype, {width}, Role::weight});
  d.offer({"shift", x.dtype, {width}, Role::weight});
  return x.shape;
}

/// `x` is the queries: [batch, heads, length, depth], or with its middle axes exchanged.
Shape attending(Draft& d, const Value& x) {
  const int64_t length = x.shape[d.mentions("queries") ? 1 : 2];
  d.afford_work({numel(x.shape), length});
  d.afford({numel(x.shape) / x.shape.back(), length});
  d.offer({"key", x.dtype, x.shape});
  d.offer({"value", x.dtype, x.shape});
  d.offer({"bias", x.dtype, {d.pick<int64_t>({1, x.shape[0]}), 1, length, length}});
  d.offer({"mask", Dtype::boolean, {length, length}, Role::helper});
  return x.shape;
}

Shape multiplying(Draft& d, const Value& x) {
  const int64_t inner = x.shape[1];
  const int64_t width = d.size(2, 24);
  d.afford({inner, width});
  d.offer({"y", x.dtype, x.shape});
  d.offer({"weight", x.dtype, {inner, width}, Role::weight});
  d.offer({"weight", x.dtype, {inner, width}, Role::weight}, "second");
  d.offer({"weight", x.dtype, {width, inner}, Role::weight}, "rows");
  d.offer({"bias", x.dtype, {width}, Role::weight});
  return {x.shape[0], width};
}

constexpr Row kAlongRows[] = {
    {"chain:fused_layer_norm",
     "centre: mean.dim x [-1] true; centred: sub.Tensor x centre;"
     "squares: pow.Tensor_Scalar centred 2; spread: mean.dim squares [-1] true;"
     "safe: add.Tensor spread 0.00001; root: sqrt safe; unit: div.Tensor centred root;"
     "scaled: mul.Tensor unit gain; out: add.Tensor scaled shift"},
    {"chain:fused_rms_norm",
     "squares: pow.Tensor_Scalar x 2; power: mean.dim squares [-1] true;"
     "safe: add.Tensor power 0.00001; root: sqrt safe; unit: div.Tensor x root;"
     "out: mul.Tensor unit gain"},
    {"chain:fused_rms_norm_by_reciprocal",
     "squares: pow.Tensor_Scalar x 2; power: mean.dim squares [-1] true;"
     "safe: add.Tensor power 0.00001; scale: rsqrt safe; unit: mul.Tensor x scale;"
     "out: mul.Tensor unit gain"},
    {"chain:fused_skip_norm",
     "biased: add.Tensor x shift; total: add.Tensor biased y; out: layer_norm total width gain "
     "shift"},
    {"chain:fused_tanh_gelu",
     "cube: pow.Tensor_Scalar x 3; small: mul.Tensor cube 0.044715; inner: add.Tensor x small;"
     "scaled: mul.Tensor inner 0.7978845608028654; curve: tanh scaled; gate: add.Tensor curve 1;"
     "halved: mul.Tensor x 0.5; out: mul.Tensor halved gate"},
    {"chain:fused_bias_activation", "biased: add.Tensor x shift; out: gelu|silu|relu biased"},
    {"chain:fused_gate", "gate: sigmoid x; swish: mul.Tensor x gate; out: mul.Tensor swish y"},
    {"chain:fused_scaled_softmax",
     "scaled: div.Tensor|mul.Tensor x 8|0.125; biased: add.Tensor scaled y|shift;"
     "out: softmax.int biased -1"},
    {"chain:fused_reciprocal",
     "size: abs y; safe: add.Tensor size 0.5; inverse: reciprocal safe; out: mul.Tensor inverse x"},
    {"chain:fused_clip", "floored: clamp_min x -0.5|1; out: clamp_max floored 0.5|-1"},
    {"chain:fused_extremes", "floored: maximum x shift; out: minimum floored gain", kNumbers},
    {"chain:fused_rotation",
     "front: slice.Tensor x -1 0 half; back: slice.Tensor x -1 half; negated: neg back;"
     "turned: cat [negated,front] -1; across: mul.Tensor turned shift; along: mul.Tensor x gain;"
     "out: add.Tensor along across"},
    {"chain:fused_split_cat",
     "parts: split_with_sizes x halves -1; out: cat [parts.0,parts.1]|[parts.1,parts.0] -1", kReal},
    {"chain:fused_cat_slice",
     "both: cat [x,y] -1; front: slice.Tensor both -1 0 half; out: cat [both,front] -1", kReal},
};

// Steps that change nothing, which an optimiser takes out.
constexpr Row kRemoved[] = {
    {"chain:removed_factor", "out: mul.Tensor|div.Tensor|pow.Tensor_Scalar x 1|1.0", kNumbers},
    {"chain:removed_term", "out: add.Tensor|sub.Tensor x 0|0.0", kNumbers},
    {"chain:removed_tensor_factor", "ones: ones_like x; out: mul.Tensor|div.Tensor x ones",
     kNumbers},
    {"chain:removed_tensor_term", "zeros: zeros_like x; out: add.Tensor|sub.Tensor x zeros",
     kNumbers},
    {"chain:removed_repeat", "same: repeat x once; out: constant_pad_nd same [0,0]", kReal},
    {"chain:removed_scatter", "only: cat [y]; out: slice_scatter x only -1", kReal},
    {"chain:removed_transposes",
     "there: transpose.int x 0 -1; held: clone there; out: transpose.int held 0 -1", kReal},
};

constexpr Row kFusedAttention[] = {
    {"chain:fused_attention",
     "keys: transpose.int key -2 -1; scores: matmul x keys;"
     "scaled: div.Tensor|mul.Tensor scores 2.0|0.25; weights: softmax.int scaled -1;"
     "out: matmul weights value"},
    {"chain:fused_attention_with_bias",
     "keys: transpose.int key -2 -1; scores: matmul x keys; scaled: div.Tensor scores 2.0;"
     "biased: add.Tensor scaled bias; weights: softmax.int biased -1; out: matmul weights value"},
    {"chain:fused_attention_with_mask",
     "keys: transpose.int key -2 -1; scores: matmul x keys; scaled: div.Tensor scores 2.0;"
     "masked: masked_fill.Scalar scaled mask -10000.0; weights: softmax.int masked -1;"
     "out: matmul weights value"},
    {"chain:fused_attention_by_heads",
     "queries: permute x [0,2,1,3]; heads: permute key [0,2,1,3]; values: permute value [0,2,1,3];"
     "keys: transpose.int heads -2 -1; scores: matmul queries keys; scaled: div.Tensor scores 2.0;"
     "weights: softmax.int scaled -1; out: matmul weights values"},
};

constexpr Row kFusedProducts[] = {
    {"chain:fused_two_products",
     "left: mm x weight; right: mm y second; out: add.Tensor left right"},
    {"chain:fused_scaled_product",
     "scaled: mul.Tensor|div.Tensor x 0.5; product: mm scaled weight;"
     "out: mul.Tensor|div.Tensor product 3.0"},
    {"chain:fused_linear",
     "columns: transpose.int rows 0 1; product: mm x columns; biased: add.Tensor product bias;"
     "out: relu|tanh|sigmoid|gelu biased"},
};

constexpr Family kFusionFamilies[] = {
    {"fused_rows", along_rows, kAlongRows, kNoEmpty, kSome},
    {"removed", along_rows, kRemoved, kNoEmpty, kSome},
    {"fused_attention", attending, kFusedAttention, kNoEmpty | kSmall, {4, 4}},
    {"fused_product", multiplying, kFusedProducts, kNoEmpty | kSmall, {2, 2}},
};

}  // namespace

std::span<const Family> fusion_families() { return kFusionFamilies; }

}  // namespace opcliff::catalog
