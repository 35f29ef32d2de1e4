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

/// Every layer keeps the width of `x`, so one set of weights fits on either side of it.
Shape through_layers(Draft& d, const Value& x) {
  const int64_t width = x.shape.back();
  d.afford_work({numel(x.shape), width});
  for (const char* word : {"weight", "second"})
    d.offer({"weight", x.dtype, {width, width}, Role::weight}, word);
  for (const char* word : {"bias", "second_bias"})
    d.offer({"bias", x.dtype, {width}, Role::weight}, word);
  d.offer({"centre", x.dtype, {width}, Role::weight});
  d.offer({"spread", x.dtype, {width}, Role::weight, Domain::positive});
  d.offer({"twin", x.dtype, x.shape});
  d.let("rows", Shape{-1, width});
  return along_rows(d, x);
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
    {"chain:fused_attention_with_scaled_queries",
     "scaled: mul.Tensor|div.Tensor x 0.5; keys: transpose.int key -2 -1;"
     "scores: matmul scaled keys; weights: softmax.int scores -1; out: matmul weights value"},
    {"chain:fused_attention_with_choice",
     "keys: transpose.int key -2 -1; scores: matmul x keys; scaled: mul.Tensor scores 0.5;"
     "masked: where.ScalarOther mask scaled -10000.0; weights: softmax.int masked -1;"
     "kept: dropout weights 0.1 false; out: matmul kept value"},
    {"chain:fused_attention_causal",
     "keys: transpose.int key -2 -1; scores: matmul x keys; scaled: div.Tensor scores 2.0;"
     "ones: ones_like mask; later: triu ones 1; masked: masked_fill.Scalar scaled later -10000.0;"
     "weights: softmax.int masked -1; out: matmul weights value"},
    {"chain:fused_attention_after_factor",
     "scaled: mul.Tensor x 0.5; out: scaled_dot_product_attention scaled key value scale=_|1.0"},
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
    {"chain:fused_product_and_bias", "product: mm|matmul x weight; out: add.Tensor product bias"},
    {"chain:fused_addmm_and_more",
     "product: addmm bias x weight beta=_|0.5 alpha=_|2.0;"
     "out: mul.Tensor|add.Tensor product 3.0|bias"},
    {"chain:fused_turned_product", "product: mm|matmul x weight; out: t product"},
    {"chain:fused_product_of_turned",
     "left: transpose.int weight 0 1; right: transpose.int x 0 1; out: mm|matmul left right"},
    {"chain:fused_spelled_product",
     "wide: unsqueeze x -1; terms: mul.Tensor wide weight; out: sum.dim_IntList terms [1]"},
};

constexpr Row kFusedLayers[] = {
    {"chain:fused_layer_and_term",
     "made: linear x weight none|bias; out: add.Tensor|sub.Tensor made shift|twin|2.0"},
    {"chain:fused_layer_and_residual", "made: linear x weight bias|none; out: add.Tensor made x"},
    {"chain:fused_layer_and_factor",
     "made: linear x weight bias|none; out: mul.Tensor made gain|2.0"},
    {"chain:fused_layer_and_activation",
     "made: linear x weight bias|none; out: relu|leaky_relu|gelu|elu|silu made"},
    {"chain:fused_layer_after_factor",
     "moved: mul.Tensor|add.Tensor x gain|2.0; out: linear moved weight bias|none"},
    {"chain:fused_layer_and_batch_norm",
     "flat: reshape x rows; made: linear flat weight bias|none;"
     "out: batch_norm made gain shift centre spread false 0.1 0.00001|0.1 false"},
    {"chain:fused_layer_after_norm",
     "normed: layer_norm x width gain|none shift|none; out: linear normed weight bias|none"},
    {"chain:fused_layer_twice",
     "made: linear x weight bias|none; out: linear made second second_bias|none"},
    {"chain:fused_layer_beside_layer",
     "left: linear x weight bias|none; right: linear x second second_bias|none;"
     "out: add.Tensor|mul.Tensor left right"},
    {"chain:fused_layer_joined_with_layer",
     "left: linear x weight bias|none; right: linear x second second_bias|none;"
     "out: cat [left,right] -1"},
    {"chain:fused_layer_and_cut",
     "made: linear x weight bias|none; out: slice.Tensor made -1 half"},
    {"chain:fused_layer_regrouped",
     "flat: reshape x rows; made: mm flat weight; whole: reshape made shape;"
     "out: add.Tensor whole bias"},
    {"chain:fused_layer_with_turned_weight",
     "turned: transpose.int weight 0 1; made: matmul x turned; out: add.Tensor made bias"},
    {"chain:fused_layer_with_scaled_weight",
     "scaled: mul.Tensor weight gain|0.5; out: linear x scaled bias|none"},
    {"chain:fused_products_in_a_row", "made: matmul x weight; out: matmul made second"},
    {"chain:fused_products_of_one_weight",
     "left: matmul x weight; right: matmul twin weight; out: add.Tensor|sub.Tensor left right"},
    {"chain:fused_norm_and_affine",
     "normed: layer_norm x width none|bias none|second_bias; scaled: mul.Tensor normed gain;"
     "out: add.Tensor scaled shift"},
    {"chain:fused_norm_after_number",
     "moved: add.Tensor|mul.Tensor x 2.0|-2.0|twin; out: layer_norm|rms_norm moved width gain"},
};

constexpr Family kFusionFamilies[] = {
    {"fused_rows", along_rows, kAlongRows, kPattern | kNoEmpty, kSome},
    {"removed", along_rows, kRemoved, kPattern | kNoEmpty, kSome},
    {"fused_attention", attending, kFusedAttention, kPattern | kNoEmpty | kSmall, {4, 4}},
    {"fused_product", multiplying, kFusedProducts, kPattern | kNoEmpty | kSmall, {2, 2}},
    {"fused_layer", through_layers, kFusedLayers, kPattern | kNoEmpty | kSmall, {2, 4}},
};

}  // namespace

std::span<const Family> fusion_families() { return kFusionFamilies; }

}  // namespace opcliff::catalog
