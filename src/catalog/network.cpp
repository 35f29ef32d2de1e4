// The rest of what networks are made of: products, attention, norms and losses.
#include "catalog/draft.h"

namespace opcliff::catalog {
namespace {

Shape front_of(const Value& x) { return part(x.shape, 0, x.rank() - 1); }

/// Offers what is added to a product, and checks what the product costs.
Shape finish_product(Draft& d, const Value& x, Shape result) {
  d.afford_work(joined(result, {x.shape.back()}));
  if (d.mentions("addend")) d.offer({"addend", x.dtype, d.broadcastable(result)});
  return result;
}

/// `x` [..., m, k] times `right` [..., k, n].
Shape matrix_product(Draft& d, const Value& x) {
  const int64_t columns = d.size(1, 20);
  Shape batch = x.rank() > 2 ? part(x.shape, 0, x.rank() - 2) : Shape();
  if (d.entry().name == "matmul") batch = d.chance(0.3) ? Shape() : d.broadcastable(batch);
  const Role role = batch.empty() && d.chance(0.5) ? Role::weight : Role::data;
  d.offer({"y", x.dtype, joined(batch, {x.shape.back(), columns}), role}, "right");
  Shape result = joined(front_of(x), {columns});
  if (!d.entry().named("addbmm") || d.entry().named("baddbmm")) return finish_product(d, x, result);
  d.afford_work(joined(x.shape, {columns}));
  return finish_product(d, x, part(result, 1));
}

Shape vector_product(Draft& d, const Value& x) {
  d.offer({"y", x.dtype, {x.shape.back()}}, "right");
  return finish_product(d, x, front_of(x));
}

Shape outer_product(Draft& d, const Value& x) {
  const Shape result = joined(x.shape, {d.size(1, 12)});
  d.offer({"y", x.dtype, {result.back()}}, "right");
  if (d.mentions("addend")) d.offer({"addend", x.dtype, d.broadcastable(result)});
  return result;
}

Shape cross_product(Draft& d, const Value& x) {
  const auto axis = static_cast<size_t>(std::ranges::find(x.shape, 3) - x.shape.begin());
  require(axis < x.rank());
  d.let("dim", d.dim(axis, x.rank()));
  d.offer({"y", x.dtype, x.shape}, "right");
  return x.shape;
}

/// With `right`, a bilinear form.
Shape linear(Draft& d, const Value& x) {
  const int64_t outputs = d.size(1, 20);
  Shape weight = {outputs, x.shape.back()};
  if (d.mentions("right")) {
    weight.push_back(d.size(1, 5));
    d.offer({"y", x.dtype, joined(front_of(x), {weight.back()})}, "right");
    d.let("seconds", weight.back());
  }
  d.afford_work(joined(front_of(x), weight));
  d.offer({"weight", x.dtype, weight, Role::weight});
  d.offer({"bias", x.dtype, {outputs}, Role::weight});
  d.let("inputs", x.shape.back());
  d.let("outputs", outputs);
  return joined(front_of(x), {outputs});
}

Shape distances(Draft& d, const Value& x) {
  const size_t rows = x.rank() - 2;
  const int64_t others = d.mentions("right") ? d.size(1, 12) : x.shape[rows];
  d.afford_work(joined(x.shape, {others}));
  d.offer({"y", x.dtype, with_size(x.shape, rows, others)}, "right");
  return joined(front_of(x), {others});
}

/// `x` is the query. A call may have a mask or be causal, but not both.
Shape attention(Draft& d, const Value& x) {
  const size_t rows = x.rank() - 2;
  const int64_t keys = d.chance(0.4) ? x.shape[rows] : d.size(1, 12);
  const bool grouped = x.rank() > 3 && d.mentions("grouped") && d.chance(0.25);
  Shape key = with_size(x.shape, rows, keys);
  if (grouped) key[rows - 1] = d.divisor(key[rows - 1]);
  const int64_t width = d.chance(0.75) ? x.shape.back() : d.between(1, 8);
  const Shape scores = joined(front_of(x), {keys});
  d.afford(scores);
  d.afford_work(joined(scores, {x.shape.back()}));
  d.offer({"key", x.dtype, key});
  d.offer({"value", x.dtype, with_size(key, rows + 1, width)});
  const bool masked = d.chance(0.4);
  if (masked) {
    const Shape shape =
        d.chance(0.5) ? part(scores, rows) : with_size(scores, 0, d.pick<int64_t>({1, scores[0]}));
    d.offer({"mask", d.pick({Dtype::boolean, x.dtype}), shape, Role::helper}, "bias");
  } else {
    d.let("bias", None{});
  }
  d.let("causal", !masked && d.chance(0.5));
  d.let("grouped", grouped);
  return joined(front_of(x), {width});
}

/// `x` is [batch, steps, features]. Exporters unroll the steps, so they are few.
Shape sequence(Draft& d, const Value& x) {
  const int64_t features = x.shape.back();
  require(features <= 300 &&
          (x.rank() < 2 || x.shape[x.rank() - 2] <= 40 || d.entry().named("Cell")));
  d.let("inputs", features);
  d.let("hidden", d.between(2, 12));
  d.let("heads", d.divisor(features));
  d.offer(
      {"key", x.dtype, x.rank() < 2 ? x.shape : with_size(x.shape, x.rank() - 2, d.between(1, 8))});
  return x.shape;
}

Shape trailing_norm(Draft& d, const Value& x) {
  const size_t count = d.wants(Aim::many_rows) || d.chance(0.7) ? 1 : 1 + d.position(x.rank());
  const Shape sizes = part(x.shape, x.rank() - count);
  d.let("sizes", sizes);
  d.offer({"weight", x.dtype, sizes, Role::weight});
  d.offer({"bias", x.dtype, sizes, Role::weight});
  d.offer({"grad", x.dtype, x.shape});
  return x.shape;
}

/// `mean` and `variance` are running statistics, which `training` writes to.
Shape channel_norm(Draft& d, const Value& x) {
  const size_t axis =
      d.entry().has(kUnbatched) && std::ssize(x.shape) == d.entry().ranks.low ? 0 : 1;
  const int64_t channels = x.shape[axis];
  const int64_t area = numel(part(x.shape, axis + 1));
  const bool training = d.let_flag("training");
  // Optimisers fold a norm only in inference.
  require(!training || d.echoes() == nullptr || d.chance(0.15));
  if (d.entry().has(kNeedsItems) || training) require(area * (training ? x.shape[0] : 1) > 1);
  const Role statistic = training ? Role::state : Role::weight;
  d.offer({"weight", x.dtype, {channels}, Role::weight});
  d.offer({"bias", x.dtype, {channels}, Role::weight});
  d.offer({"mean", x.dtype, {channels}, statistic});
  d.offer({"variance", x.dtype, {channels}, statistic, Domain::positive});
  d.offer({"grad", x.dtype, x.shape});
  const int64_t groups = d.divisor(channels);
  if (d.mentions("groups")) require(channels / groups * area > 1);
  d.let("groups", groups);
  d.let("batch", x.shape[0]);
  d.let("channels", channels);
  d.let("area", area);
  return x.shape;
}

/// Each slice along `axis` is scaled by its own norm.
Shape scaled_norm(Draft& d, const Value& x) {
  const size_t axis = d.wants(Aim::many_rows) || d.plain(0.5) ? 0 : d.position(x.rank());
  d.let("axis", static_cast<int64_t>(axis));
  d.offer({"gain", x.dtype, with_size(Shape(x.rank(), 1), axis, x.shape[axis]), Role::helper});
  return x.shape;
}

Shape pair_loss(Draft& d, const Value& x) {
  d.offer({"target", x.dtype, x.shape, Role::data, d.entry().row->second});
  d.offer({"y", x.dtype, x.shape}, "right");
  d.offer({"weight", x.dtype, x.shape, Role::weight, Domain::positive});
  return x.shape;
}

/// `x` is [batch, classes, ...], or [classes].
Shape class_loss(Draft& d, const Value& x) {
  const size_t axis = x.rank() == 1 ? 0 : 1;
  const int64_t classes = x.shape[axis];
  const Shape shape = joined(part(x.shape, 0, axis), part(x.shape, axis + 1));
  d.offer({"target", Dtype::int64, shape, Role::helper, Domain::any, RandInt{0, classes}});
  d.offer({"weight", x.dtype, {classes}, Role::weight, Domain::positive});
  return shape;
}

constexpr Row kMatrixProducts[] = {
    {"mm", "x right", kArithmetic, 0, {2, 2}},
    {"bmm", "x right", kArithmetic, 0, {3, 3}},
    {"matmul", "x right", kArithmetic},
    {"addmm", "addend x right beta=_|scalar alpha=_|scalar", kArithmetic, 0, {2, 2}},
    {"baddbmm", "addend x right beta=_|scalar alpha=_|scalar", kArithmetic, 0, {3, 3}},
    {"addbmm", "addend x right beta=_|scalar alpha=_|scalar", kArithmetic, kSmall, {3, 3}},
    {"einsum",
     "'bij,bjk->bik|'bij,bjk->kib|'bij,bjk->bk|'bij,bjk->ik [x,right]",
     kArithmetic,
     0,
     {3, 3}},
    {"tensordot", "x right [1] [0]", kArithmetic, 0, {2, 2}},
};
constexpr Row kVectorProducts[] = {
    {"dot vdot", "x right", kArithmetic, kRows, {1, 1}},
    {"mv", "x right", kArithmetic, kRows, {2, 2}},
    {"inner", "x right", kArithmetic, kRows},
    {"addmv", "addend x right beta=_|scalar alpha=_|scalar", kArithmetic, kRows, {2, 2}},
};
constexpr Row kOuterProducts[] = {
    {"outer", "x right", kAll, 0, {1, 1}},
    {"kron", "x right", kArithmetic, kContiguous, {1, 4}},
    {"addr", "addend x right beta=_|scalar alpha=_|scalar", kArithmetic, 0, {1, 1}},
};
constexpr Row kCrossProducts[] = {{"linalg_cross", "x right dim=dim", kArithmetic}};
constexpr Row kLinear[] = {
    {"linear", "x weight bias|none", kInexact, kRows | kEmptyOperand},
    {"bilinear", "x right weight bias|none", kFloats, kEmptyBatch | kUnbatched | kRows},
    {"nn.Linear", "inputs outputs true|false / x", kSingle, kRows | kEmptyOperand},
    {"nn.Bilinear", "inputs seconds outputs true|false / x right", kSingle,
     kEmptyBatch | kUnbatched},
};
constexpr Row kDistances[] = {
    {"cdist _cdist_forward", "x right 2.0|1.0|3.0|0.5|0.0|inf none|1|2", kFull,
     kSized | kEmptyOperand | kRows},
    {"pdist", "x 2.0|1.0|3.0|0.5|0.0|inf", kFull, kSmall, {2, 2}},
    {"_pdist_forward", "x 2.0|1.0|3.0|0.5|0.0|inf", kFull, kSmall | kContiguous | kNoEmpty, {2, 2}},
};
constexpr Row kAttention[] = {
    {"scaled_dot_product_attention",
     "x key value bias 0.0 causal scale=_|0.5|1.0 enable_gqa=grouped"},
};
constexpr Row kSequences[] = {
    {"nn.LSTM nn.GRU",
     "inputs hidden 1|2 bias=true|false batch_first=true bidirectional=flag / x",
     kSingle,
     0,
     {2, 3}},
    {"nn.RNN",
     "inputs hidden 1|2 'tanh|'relu batch_first=true bidirectional=flag / x",
     kSingle,
     0,
     {2, 3}},
    {"nn.LSTMCell nn.GRUCell nn.RNNCell", "inputs hidden true|false / x", kSingle, 0, {1, 2}},
    {"nn.MultiheadAttention",
     "inputs heads bias=true|false add_bias_kv=flag add_zero_attn=flag batch_first=true / "
     "x key key need_weights=flag",
     kSingle,
     0,
     {2, 3}},
    {"nn.TransformerEncoderLayer",
     "inputs heads hidden activation=_|'gelu batch_first=true norm_first=flag / x",
     kSingle,
     0,
     {2, 3}},
    {"nn.TransformerDecoderLayer",
     "inputs heads hidden activation=_|'gelu batch_first=true norm_first=flag / x key",
     kSingle,
     0,
     {2, 3}},
};
constexpr Row kTrailingNorms[] = {
    {"layer_norm", "x sizes weight|none bias|none _|0.001|0.1"},
    {"native_layer_norm", "x sizes weight|none bias|none 0.00001|0.001|0.1", kFloats, kSeveral},
    {"rms_norm", "x sizes weight|none 0.000001|0.001|0.1"},
    {"native_layer_norm_backward",
     "normed: native_layer_norm x sizes weight bias 0.00001;"
     "grad x sizes normed.1 normed.2 weight bias [true,true,true]",
     kFull, kNoEmpty},
    {"nn.LayerNorm", "sizes 0.00001|0.1 true|false true|false / x", kSingle},
    {"nn.RMSNorm", "sizes 0.000001|0.1 true|false / x", kSingle},
};
constexpr Row kChannelNorms[] = {
    {"batch_norm", "x weight|none bias|none mean variance training 0.1|0.5 0.00001|0.1 false",
     kFloats, kRows},
    {"native_batch_norm _native_batch_norm_legit",
     "x weight|none bias|none mean variance training 0.1|0.5 0.00001|0.1", kFloats,
     kSeveral | kNoEmpty},
    {"_native_batch_norm_legit.no_stats", "x weight|none bias|none true 0.1 0.00001|0.1", kFloats,
     kSeveral | kNoEmpty | kNeedsItems},
    {"_native_batch_norm_legit_no_training",
     "x weight|none bias|none mean variance 0.1 0.00001|0.1", kFloats, kSeveral | kNoEmpty | kRows},
    {"instance_norm",
     "x weight|none bias|none none none true 0.1 0.00001|0.1 false",
     kFloats,
     kNeedsItems | kRows,
     {3, 6}},
    {"group_norm", "x groups weight|none bias|none _|0.1", kFloats, kRows},
    {"native_group_norm", "x weight|none bias|none batch channels area groups 0.00001|0.1", kFloats,
     kSeveral | kContiguous | kRows},
    {"native_group_norm_backward",
     "normed: native_group_norm x weight bias batch channels area groups 0.00001;"
     "grad x normed.1 normed.2 weight batch channels area groups [true,true,true]",
     kFull, kContiguous | kNoEmpty},
    {"nn.BatchNorm1d", "channels 0.00001|0.1 affine=true|false / x", kSingle, kRows, {2, 3}},
    {"nn.BatchNorm2d nn.BatchNorm3d",
     "channels 0.00001|0.1 affine=true|false track_running_stats=true|false / x", kSingle,
     kSpatial | kNeedsItems},
    {"nn.InstanceNorm1d nn.InstanceNorm2d nn.InstanceNorm3d",
     "channels 0.00001|0.1 affine=flag track_running_stats=false|false|true / x", kSingle,
     kSpatial | kUnbatched | kNeedsItems | kNoEmpty | kRows},
    {"nn.GroupNorm", "groups channels 0.00001|0.1 true|false / x", kSingle, kRows},
    {"nn.LocalResponseNorm", "3|1|2|5 _|0.1 _|0.5 _|2.0 / x", kFull, kRows, {3, 6}},
};
constexpr Row kScaledNorms[] = {
    {"_weight_norm", "x gain axis", kFloats, kTame},
    {"renorm", "x 2|1|3 axis 1.0|8.0"},
};
constexpr Row kPairLosses[] = {
    {"mse_loss l1_loss soft_margin_loss", "x target reduction"},
    {"smooth_l1_loss", "x target reduction _|0.5|2.0|0.0"},
    {"huber_loss", "x target reduction _|0.5|2.0"},
    {"kl_div",
     "x target reduction log_target=flag",
     kFloats,
     0,
     {},
     Domain::any,
     Domain::probability},
    {"binary_cross_entropy",
     "x target none|weight reduction",
     kFloats,
     kTame,
     {},
     Domain::probability,
     Domain::probability},
    {"binary_cross_entropy_with_logits",
     "x target none|weight none|weight reduction",
     kFloats,
     0,
     {},
     Domain::any,
     Domain::probability},
    {"poisson_nll_loss",
     "x target true flag 0.00001 reduction",
     kFloats,
     0,
     {},
     Domain::any,
     Domain::positive},
    {"hinge_embedding_loss", "x target 1.0|0.5 reduction"},
    {"margin_ranking_loss", "x right target 0.0|0.5 reduction"},
    {"triplet_margin_loss",
     "x right target 1.0|0.2 2.0|1.0 0.000001 flag reduction",
     kFloats,
     0,
     {1, 6}},
    {"pairwise_distance", "x right 2.0|1.0|3.0 0.000001 flag", kFloats, kRows, {1, 6}},
    {"dist", "x right 2|1|3"},
    {"nn.MSELoss nn.L1Loss nn.SmoothL1Loss nn.HuberLoss", "reduction=_|'sum|'none / x target"},
    {"nn.BCEWithLogitsLoss",
     "reduction=_|'sum|'none / x target",
     kFloats,
     0,
     {},
     Domain::any,
     Domain::probability},
};
constexpr Row kClassLosses[] = {
    {"cross_entropy_loss", "x target none|weight reduction -100|0|1 0.0|0.1"},
    {"nll_loss_nd", "x target none|weight reduction -100|0|1"},
    {"nll_loss", "x target none|weight reduction -100|0|1", kFloats, 0, {1, 2}},
    {"multi_margin_loss", "x target 1|2 1.0|0.5 none|weight reduction", kFull, kNoEmpty, {1, 2}},
    {"nn.CrossEntropyLoss",
     "ignore_index=_|0 reduction=_|'sum|'none label_smoothing=_|0.1 / x target"},
    {"nn.NLLLoss", "ignore_index=_|0 reduction=_|'sum|'none / x target"},
};

constexpr Traits kFree = kSized | kEmptyOperand;

constexpr Family kNetworkFamilies[] = {
    {"product", matrix_product, kMatrixProducts, kFree | kRows, kSome},
    {"product", vector_product, kVectorProducts, 0, kSome},
    {"product", outer_product, kOuterProducts, kFree},
    {"product", cross_product, kCrossProducts, kSmall | kNoSingle, kSome},
    {"product", linear, kLinear, kSized, kSome},
    {"distance", distances, kDistances, 0, {2, 5}},
    {"attention", attention, kAttention, kEmptyBatch | kSized | kRows, {2, 5}},
    {"sequence", sequence, kSequences, kNoEmpty | kSmall},
    {"norm", trailing_norm, kTrailingNorms, kRows, kSome},
    {"norm", channel_norm, kChannelNorms, kEmptyBatch | kNoSingle, {2, 6}},
    {"norm", scaled_norm, kScaledNorms, kNoEmpty | kRows, {2, 4}},
    {"loss", pair_loss, kPairLosses, kRows},
    {"loss", class_loss, kClassLosses, kEmptyBatch | kUnbatched | kRows, {1, 5}},
};

}  // namespace

std::span<const Family> network_families() { return kNetworkFamilies; }

}  // namespace opcliff::catalog
