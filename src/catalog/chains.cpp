// Several operators in a row, led by the patterns that compilers fuse.
#include <stdexcept>

#include "catalog/draft.h"

namespace opcliff::catalog {
namespace {

/// Entries that a stage may name together. Each is defined for all values, and its family gives the
/// exact shape and dtype of its result, so that anything may follow it.
struct Group {
  std::string_view name;
  std::string_view members;
};

constexpr Group kGroups[] = {
    {"unary", "abs neg square sin cos erf tanh sigmoid relu floor sign"},
    {"activation",
     "relu relu relu6 gelu silu sigmoid tanh hardswish hardsigmoid leaky_relu elu "
     "hardtanh clamp softplus mish"},
    {"binary", "add.Tensor sub.Tensor mul.Tensor div.Tensor maximum minimum"},
    {"pointwise", "unary activation binary binary binary binary where.self masked_fill.Scalar"},
    {"arithmetic", "add.Tensor sub.Tensor mul.Tensor div.Tensor add.Scalar mul.Scalar rsub.Scalar"},
    {"comparison", "gt.Tensor le.Tensor eq.Tensor gt.Scalar lt.Scalar ge.Scalar ne.Scalar"},
    {"reduction",
     "sum.dim_IntList sum.dim_IntList mean.dim mean.dim amax amin max.dim min.dim "
     "var.correction logsumexp sum mean max"},
    {"arg_reduction", "argmax argmin"},
    {"softmax", "_softmax _log_softmax softmax.int log_softmax.int"},
    {"cast", "_to_copy"},
    {"transpose", "permute transpose.int"},
    {"regroup", "reshape flatten.using_ints unflatten.int unsqueeze squeeze.dim"},
    {"cut", "slice.Tensor select.int narrow split_with_sizes"},
    {"move", "transpose transpose regroup cut cat stack flip roll expand repeat constant_pad_nd"},
    {"padding", "constant_pad_nd constant_pad_nd constant_pad_nd pad"},
    {"max_pool", "max_pool1d max_pool2d max_pool3d"},
    {"avg_pool", "avg_pool1d avg_pool2d avg_pool3d"},
    {"pool", "max_pool avg_pool adaptive_avg_pool2d"},
    {"conv", "conv1d conv2d conv3d convolution"},
    {"channel_norm",
     "_native_batch_norm_legit_no_training _native_batch_norm_legit_no_training "
     "instance_norm group_norm"},
    {"row_norm", "layer_norm rms_norm"},
    {"product", "mm bmm matmul addmm linear"},
    {"resize", "upsample_nearest2d.vec upsample_bilinear2d.vec"},
    {"lookup", "gather index_select index.Tensor"},
    {"anything",
     "pointwise move move reduction softmax cast comparison cumsum row_norm product "
     "lookup pool conv topk"},
    {"common",
     "add.Tensor add.Tensor add.Tensor sub.Tensor sub.Tensor mul.Tensor mul.Tensor mul.Tensor "
     "div.Tensor div.Tensor rsub.Scalar div.Tensor_mode remainder.Scalar maximum minimum "
     "pow.Tensor_Scalar square neg abs floor round exp log sqrt rsqrt reciprocal erf relu relu "
     "sigmoid tanh gelu silu leaky_relu softplus clamp clamp_min clamp_max hardtanh where.self "
     "masked_fill.Scalar gt.Scalar lt.Tensor eq.Scalar logical_not to.dtype to.dtype clone "
     "permute permute transpose.int transpose.int t reshape reshape view flatten.using_ints "
     "unsqueeze squeeze.dim slice.Tensor slice.Tensor select.int split_with_sizes split.Tensor "
     "chunk unbind.int cat cat stack flip roll expand repeat constant_pad_nd pad tril "
     "sum.dim_IntList mean.dim amax amin argmax cumsum var.correction logsumexp softmax.int "
     "log_softmax.int sort topk matmul mm bmm addmm linear layer_norm rms_norm batch_norm conv1d "
     "conv2d max_pool2d avg_pool2d adaptive_avg_pool2d index_select gather "
     "upsample_nearest2d.vec"},
    {"chainable",
     "common anything arithmetic arg_reduction channel_norm resize log1p expm1 ceil trunc "
     "fmod.Scalar logical_and logical_or bitwise_not any.dim all.dim prod.dim_int triu "
     "conv_transpose2d.input baddbmm slice_scatter full_like ones_like zeros_like "
     "linalg_vector_norm pixel_shuffle repeat_interleave.self_int"},
};

struct Pattern {
  /// The family of its subjects.
  std::string_view name;
  /// Each an entry or a group; with `?` it may be left out. Choices after a comma make subjects of
  /// their own, named after their stages.
  std::string_view stages;
  Dtypes dtypes = kFloats;
  Ranks ranks = {1, 6};
  Traits traits = 0;
};

constexpr Ranks kImage{3, 5};

constexpr Pattern kPatterns[] = {
    {"pointwise_into_reduction", "pointwise? pointwise reduction pointwise?", kNumbers},
    {"pointwise_into_reduction",
     "mul.Tensor,add.Tensor,sub.Tensor,div.Tensor,square,abs,exp,relu,where.self "
     "sum.dim_IntList,mean.dim,amax",
     kNumbers,
     {1, 6},
     kRows},
    {"pointwise_into_reduction", "binary,unary amin,var.correction,cumsum,arg_reduction", kNumbers},
    {"reduction_into_pointwise", "reduction binary pointwise?", kNumbers},
    {"reduction_into_reduction", "reduction pointwise? reduction", kNumbers, kMatrix},
    {"comparison_into_reduction", "comparison sum.dim_IntList,any.dim,all.dim,cumsum", kNumbers},
    {"pointwise_run", "pointwise pointwise pointwise? pointwise? pointwise?", kNumbers, {}},
    {"arithmetic_run", "arithmetic arithmetic arithmetic?", kNumbers, {}},
    {"activation_pair", "activation activation", kFloats, {}},
    {"clamp_pair", "relu,clamp,hardtanh clamp,relu", kNumbers, {}},
    {"pad_into_window", "constant_pad_nd,pad max_pool,avg_pool,conv", kFloats, kImage,
     kSpatial | kEmptyBatch},
    {"pad_conv_block", "padding padding? conv activation", kFloats, kImage, kSpatial | kEmptyBatch},
    {"conv_into", "conv activation,channel_norm,add.Tensor,mul.Tensor,pool,conv", kFloats, kImage,
     kSpatial | kEmptyBatch},
    {"conv_block", "conv channel_norm binary? activation pool?", kFloats, kImage,
     kSpatial | kNoEmpty},
    {"into_conv", "arithmetic,channel_norm,resize,transpose,cat conv", kFloats, kImage,
     kSpatial | kNoEmpty},
    {"pool_into", "pool activation,regroup", kFloats, kImage, kSpatial | kEmptyBatch},
    {"product_into", "product add.Tensor,mul.Tensor,div.Tensor,activation,softmax,product,row_norm",
     kFloats, kMatrix},
    {"product_block", "product add.Tensor activation product?", kFloats, kMatrix},
    {"into_product", "transpose,arithmetic,regroup,row_norm,softmax,cast product", kFloats,
     kMatrix},
    {"residual_norm", "add.Tensor row_norm activation?"},
    {"cast_pair", "cast cast", kReal, {}},
    {"cast_around", "cast pointwise,reduction,comparison cast?", kReal},
    {"permuted", "transpose pointwise arg_reduction,reduction,softmax,regroup", kNumbers, kMatrix},
    {"permuted", "transpose arg_reduction,reduction,softmax,transpose,row_norm,cumsum", kNumbers,
     kMatrix},
    {"permute_around", "transpose pointwise,reduction,softmax,cat,cut,constant_pad_nd transpose",
     kNumbers, kMatrix},
    {"softmax_pattern", "arithmetic? masked_fill.Scalar,add.Tensor softmax"},
    {"attention_pattern", "matmul arithmetic? add.Tensor? softmax matmul", kFloats, {2, 5}},
    {"softmax_into", "softmax log,arg_reduction,topk,reduction"},
    {"move_run", "move move move? move?", kReal},
    {"move_pair", "cut,cat,regroup,expand cut,cat,regroup,pointwise,reduction", kNumbers},
    {"lookup_into", "lookup pointwise,reduction,row_norm", kNumbers},
    {"free", "anything anything", kReal, {}},
    {"free_three", "anything anything anything", kReal},
    {"free_long", "anything anything anything anything anything?", kReal},
};

void collect(std::string_view name, const std::vector<Entry>& entries, Plan::Stage& stage) {
  if (const Group* group = std::ranges::find(kGroups, name, &Group::name);
      group != std::end(kGroups)) {
    for (const std::string_view member : pieces(group->members)) collect(member, entries, stage);
    return;
  }
  const auto entry = std::ranges::find(entries, name, &Entry::name);
  if (entry == entries.end()) throw std::logic_error("no operator or group " + std::string(name));
  stage.entries.push_back(&*entry);
}

/// Narrows what the first operand may be to what the stages can take.
void fit_to_stages(Plan& plan) {
  for (const Plan::Stage& stage : plan.stages) {
    Dtypes dtypes = 0;
    bool converts = false;
    for (const Entry* entry : stage.entries) {
      dtypes |= entry->row->dtypes;
      converts |= entry->has(kToBool) || entry->mentions("cast");
    }
    if (!stage.optional) plan.dtypes &= dtypes;
    if (converts) break;
  }
  Ranks ranks{6, 0};
  for (const Entry* entry : plan.stages[0].entries) {
    ranks = {std::min(ranks.low, entry->ranks.low), std::max(ranks.high, entry->ranks.high)};
  }
  plan.ranks = plan.ranks & ranks;
}

std::vector<Plan> plans_of(const Pattern& pattern, const std::vector<Entry>& entries) {
  std::vector<Plan> plans = {{"", pattern.name, {}, pattern.dtypes, pattern.ranks, pattern.traits}};
  for (const std::string_view choices : pieces(pattern.stages)) {
    const bool optional = choices.ends_with('?');
    std::vector<Plan> longer;
    for (const Plan& shorter : plans) {
      for (const std::string_view name : pieces(choices, ",?")) {
        Plan& plan = longer.emplace_back(shorter);
        collect(name, entries, plan.stages.emplace_back());
        plan.stages.back().optional = optional;
        if (optional) continue;
        plan.name +=
            (plan.name.empty() ? "" : "_into_") + std::string(name.substr(0, name.find('.')));
      }
    }
    plans = std::move(longer);
  }
  for (Plan& plan : plans) {
    plan.name = "chain:" + (plans.size() == 1 ? std::string(pattern.name) : plan.name);
    plan.place = static_cast<size_t>(&plan - plans.data());
    fit_to_stages(plan);
  }
  return plans;
}

/// Words for the chains that are written out in full.
Shape written(Draft& d, const Value& x) {
  if (d.mentions("dim")) d.let_dim(x);
  if (d.mentions("mask")) d.offer({"mask", Dtype::boolean, d.broadcastable(x.shape), Role::helper});
  if (d.mentions("addend")) d.offer({"y", x.dtype, d.broadcastable(x.shape)}, "addend");
  d.offer({"mask", Dtype::boolean, part(x.shape, 0, 1), Role::helper}, "rows");
  d.let("column", static_cast<int64_t>(d.position(x.rank())));
  return x.shape;
}

/// Two slices of one length along `dim`, a little apart, so that they mostly overlap.
Shape overlapping(Draft& d, const Value& x) {
  const size_t axis = d.let_dim(x);
  const int64_t size = x.shape[axis];
  // Along the last axis, a vector is read whole before it is written, which hides an overlap.
  require(!d.wants(Aim::ordinary) || (size >= 3 && axis + 1 < x.rank() && x.shape.back() >= 3));
  const int64_t most = size >= 3 ? (size - 1) / 2 : size / 2;
  const int64_t shift = std::min(most, d.pick<int64_t>({1, 1, 2, 3, most}));
  // A loop that runs upwards reads what it has just written only if the copy goes upwards too.
  const bool forward = d.wants(Aim::ordinary) || d.chance(0.8);
  d.let("from", forward ? 0 : shift);
  d.let("from_end", forward ? size - shift : size);
  d.let("to", forward ? shift : 0);
  d.let("to_end", forward ? size : size - shift);
  d.offer({"source", x.dtype, with_size(x.shape, axis, size - shift)});
  // Either the input or an intermediate is written to.
  if (!d.wants(Aim::ordinary) && d.chance(0.25)) d.let("x", d.add_step("copy", "clone", {x.ref}));
  return x.shape;
}

constexpr Row kSpelledOut[] = {
    {"chain:spelled_layer_norm",
     "stats: var_mean.correction x [-1] correction=0 keepdim=true;"
     "safe: add.Tensor stats.0 0.00001|0.1; scale: rsqrt safe; centred: sub.Tensor x stats.1;"
     "out: mul.Tensor centred scale"},
    {"chain:spelled_rms_norm",
     "squares: pow.Tensor_Scalar x 2; power: mean.dim squares [dim] true;"
     "safe: add.Tensor power 0.000001|0.1; scale: rsqrt safe; out: mul.Tensor x scale"},
    {"chain:spelled_variance",
     "centre: mean.dim x [dim] true; centred: sub.Tensor x centre;"
     "squares: mul.Tensor centred centred; out: mean.dim squares [dim] flag"},
    {"chain:spelled_softmax",
     "top: amax x [dim] true; shifted: sub.Tensor x top; weights: exp shifted;"
     "total: sum.dim_IntList weights [dim] true; out: div.Tensor weights total",
     kFloats, kNeedsItems},
    {"chain:spelled_normalize",
     "length: linalg_vector_norm x 2|1 [dim] true; safe: clamp_min length 0.000001;"
     "out: div.Tensor x safe"},
    {"chain:spelled_gelu",
     "scaled: div.Tensor x 1.4142135623730951|1.5; curve: erf scaled; gate: add.Tensor curve 1;"
     "gated: mul.Tensor x gate; out: mul.Tensor gated 0.5|0.6"},
    {"chain:spelled_swish",
     "scaled: mul.Tensor x 1|1.702|scalar; gate: sigmoid scaled; out: mul.Tensor x gate"},
    {"chain:spelled_hardswish",
     "shifted: add.Tensor x 3|2; gate: clamp shifted 0 6|5; gated: mul.Tensor x gate;"
     "out: div.Tensor gated 6"},
    {"chain:compare_into_where",
     "test: gt.Scalar|ge.Scalar|lt.Scalar|ne.Scalar x 0|scalar; out: where.self test x addend",
     kNumbers},
    {"chain:negated_mask", "inverse: logical_not mask; out: where.self inverse x addend", kReal},
    {"chain:undone", "there: add.Tensor x addend; out: sub.Tensor there addend", kNumbers},
    {"chain:divide_by_root",
     "size: abs addend; safe: add.Tensor size 0.5; root: sqrt safe; out: div.Tensor x root"},
    {"chain:sort_into_gather",
     "order: argsort.stable x stable=true dim=dim; out: gather x dim order", kNumbers},
};

constexpr Row kDataDependent[] = {
    {"chain:nonzero_into_squeeze",
     "test: gt.Scalar x 0|scalar; found: nonzero test; out: squeeze.dim found 1",
     kReal,
     0,
     {1, 1}},
    {"chain:nonzero_into_select",
     "test: gt.Scalar x 0|scalar; found: nonzero test; out: select.int found 1 column", kReal},
    {"chain:nonzero_into_cast",
     "test: gt.Scalar x 0|scalar; found: nonzero test; first: select.int found 1 column;"
     "out: _to_copy first|found dtype=float32|int32|float16|bool",
     kReal},
    {"chain:nonzero_into_reshape",
     "test: gt.Scalar x 0|scalar; found: nonzero test; out: reshape found [-1]|[-1,1]|[1,-1,1]",
     kReal},
    {"chain:nonzero_into_lookup",
     "found: nonzero rows; index: squeeze.dim found 1; out: index_select x 0 index", kAll},
    {"chain:where_into_pointwise",
     "test: gt.Scalar x 0|scalar; found: where|nonzero_numpy test; out: add.Tensor found.0 1",
     kReal},
    {"chain:selection_into_cast", "picked: masked_select x mask; out: _to_copy picked dtype=cast",
     kReal},
    {"chain:selection_into_reshape",
     "picked: masked_select x mask; out: reshape picked [-1,1]|[1,-1]|[1,-1,1]|[1,1,-1,1]", kAll},
    {"chain:selection_into_squeeze",
     "picked: index.Tensor x [rows]; wide: unsqueeze picked 1; out: squeeze.dim wide 1", kAll},
    {"chain:selection_into_pointwise",
     "picked: index.Tensor x [rows]; out: mul.Tensor|add.Tensor picked scalar", kReal},
    {"chain:selection_into_reduction",
     "picked: index.Tensor x [rows]; out: sum.dim_IntList picked [0]|[-1] flag", kReal},
    {"chain:selection_into_cat", "picked: index.Tensor x [rows]; out: cat [picked,x]", kAll},
};

// A compiler walks a fused loop in the order of memory, and these depend on the logical order.
constexpr Row kFlatOrder[] = {
    {"chain:turned_into_flat_index",
     "turned: transpose.int x 0 -1; moved: mul.Tensor|add.Tensor turned scalar;"
     "out: argmax|argmin moved",
     kNumbers, kNeedsItems},
    {"chain:turned_into_flat_scan",
     "turned: transpose.int x 0 -1; moved: neg|abs turned; flat: flatten.using_ints moved;"
     "out: cumsum flat 0",
     kNumbers},
    {"chain:turned_into_flat_selection",
     "turned: transpose.int x 0 -1; test: gt.Scalar turned 0|scalar; out: masked_select turned "
     "test",
     kNumbers},
};

// Eager leaves a write that overlaps its own source undefined, so sources are computed first.
constexpr Row kWritesThroughViews[] = {
    {"chain:shifted_copy",
     "read: slice.Tensor x dim from from_end; held: clone read; place: slice.Tensor x dim to "
     "to_end;"
     "write: copy_ place held; out: clone x",
     kAll},
    {"chain:shifted_update",
     "read: slice.Tensor x dim from from_end; held: mul.Tensor|add.Tensor read scalar;"
     "place: slice.Tensor x dim to to_end; write: copy_|add_.Tensor|mul_.Tensor place held;"
     "out: clone x",
     kNumbers},
    {"chain:shifted_slice_scatter",
     "read: slice.Tensor x dim from from_end; moved: slice_scatter x read dim to to_end;"
     "write: copy_ x moved; out: clone x",
     kAll},
    {"chain:copy_into_slice",
     "place: slice.Tensor x dim to to_end; write: copy_|add_.Tensor place source; out: clone x",
     kAll},
    {"chain:fill_strided_slice",
     "place: slice.Tensor x dim to to_end 1|2|3; write: fill_.Scalar|mul_.Scalar place scalar;"
     "out: clone x",
     kNumbers},
    {"chain:write_seen_by_view",
     "seen: slice.Tensor x dim from from_end; place: slice.Tensor x dim to to_end;"
     "write: add_.Tensor place source; out: mul.Tensor seen scalar",
     kNumbers},
    {"chain:read_before_write",
     "before: mul.Tensor x scalar; place: slice.Tensor x dim to to_end; write: copy_ place source;"
     "out: add.Tensor before x",
     kNumbers},
    {"chain:flipped_update", "held: flip x [dim]; write: copy_|add_.Tensor x held; out: clone x",
     kAll},
    {"chain:write_through_transpose",
     "turned: transpose.int x dim 0; place: slice.Tensor turned 0 to to_end;"
     "write: add_.Scalar|mul_.Scalar place scalar; out: clone x",
     kNumbers, 0, kMatrix},
};

constexpr Family kScriptedFamilies[] = {
    {"spelled_out", written, kSpelledOut, kPattern, {1, 6}},
    {"data_dependent", written, kDataDependent, 0, {1, 6}},
    {"flat_order", written, kFlatOrder, 0, kMatrix},
    {"overlapping_write", overlapping, kWritesThroughViews, kWrites, {1, 6}},
};

}  // namespace

std::span<const Family> scripted_families() { return kScriptedFamilies; }

Plan::Stage operators_in(std::string_view names, const std::vector<Entry>& entries) {
  Plan::Stage stage;
  for (const std::string_view name : pieces(names)) collect(name, entries, stage);
  return stage;
}

std::vector<Plan> chain_plans(const std::vector<Entry>& entries) {
  std::vector<Plan> all;
  for (const Pattern& pattern : kPatterns) {
    for (Plan& plan : plans_of(pattern, entries)) all.push_back(std::move(plan));
  }
  return all;
}

}  // namespace opcliff::catalog
