// What optimisers simplify: identities of arithmetic, reductions, casts and moves. Each is written
// as the optimiser looks for it, and a hunt then makes near misses: see hunt/mutation.h.
#include "catalog/draft.h"

namespace opcliff::catalog {
namespace {

/// `twin` and `third` are like `x`. `gain` and `shift` are weights along its last axis.
Shape with_operands(Draft& d, const Value& x) {
  const Shape row = part(x.shape, x.rank() - 1);
  d.offer({"twin", x.dtype, x.shape});
  d.offer({"third", x.dtype, x.shape});
  d.offer({"gain", x.dtype, row, Role::weight});
  d.offer({"shift", x.dtype, row, Role::weight});
  d.offer({"divisor", x.dtype, row, Role::weight, Domain::divisor});
  d.offer({"divisor", x.dtype, row, Role::weight, Domain::divisor}, "later_divisor");
  d.offer({"test", Dtype::boolean, x.shape, Role::helper});
  d.offer({"test", Dtype::boolean, x.shape, Role::helper}, "later_test");
  return x.shape;
}

/// Two different axes: `dim`, which has `size` elements, and `across`.
Shape with_two_axes(Draft& d, const Value& x) {
  const size_t axis = d.let_dim(x);
  const size_t other = (axis + 1 + d.position(x.rank() - 1)) % x.rank();
  const int64_t size = x.shape[axis];
  require(size >= 2 || !(d.mentions("half") || d.mentions("halves")));
  d.let("across", d.dim(other, x.rank()));
  d.let("size", size);
  d.let("half", size / 2);
  d.let("halves", Shape{size / 2, size - size / 2});
  d.let("sizes", Shape{size, size});
  d.let("rest", size - size / 2);
  d.let("kept", with_size(x.shape, axis, 1));
  d.offer({"thin", x.dtype, with_size(x.shape, axis, 1)});
  d.offer({"piece", x.dtype, with_size(x.shape, axis, size / 2)});
  d.offer({"places", Dtype::int64, {size}, Role::helper, Domain::any, RandInt{0, size}});
  d.offer({"every", Dtype::int64, {x.shape[0]}, Role::weight, Domain::any, Arange{}});
  return with_operands(d, x);
}

/// `order` permutes the axes of `x`, and `back` undoes that.
Shape with_orders(Draft& d, const Value& x) {
  Shape order = d.shuffled(x.rank());
  if (std::ranges::is_sorted(order)) std::swap(order.front(), order.back());
  Shape back(x.rank());
  Shape turned;
  for (const int64_t axis : order) {
    back[static_cast<size_t>(axis)] = std::ssize(turned);
    turned.push_back(x.shape[static_cast<size_t>(axis)]);
  }
  for (int64_t& axis : order) axis -= d.wants(Aim::negative_axis) ? std::ssize(order) : 0;
  d.let("order", order);
  d.let("back", back);
  d.let("later_order", d.shuffled(x.rank()));
  d.let("turned_shape", turned);
  d.let("rows", Shape{-1, x.shape.back()});
  d.let("columns", Shape{x.shape.front(), -1});
  d.offer({"turned_gain", x.dtype, {turned.back()}, Role::weight});
  return with_two_axes(d, x);
}

constexpr Row kFoldedConstants[] = {
    {"chain:folded_terms",
     "first: add.Tensor|sub.Tensor x 2|shift; out: add.Tensor|sub.Tensor first 3|gain", kNumbers},
    {"chain:folded_factors",
     "first: mul.Tensor|div.Tensor x 2|divisor; out: mul.Tensor|div.Tensor first 3|later_divisor"},
    {"chain:folded_affine", "first: mul.Tensor x 2|gain; out: add.Tensor first 3|shift", kNumbers},
    {"chain:folded_term_into_factor", "first: add.Tensor x 3|shift; out: mul.Tensor first 2|gain",
     kNumbers},
    {"chain:folded_reverse_terms",
     "first: rsub.Scalar x 1|2; out: rsub.Scalar|add.Scalar|mul.Scalar first 1|3", kNumbers},
    {"chain:folded_quotients",
     "first: div.Tensor_mode x 2|3 rounding_mode='floor|'trunc;"
     "out: div.Tensor_mode first 4|3 rounding_mode='floor|'trunc",
     kSigned, kTame},
    {"chain:folded_product_into_quotient",
     "first: mul.Tensor x 4|3; out: div.Tensor_mode first 2|4 rounding_mode='floor|'trunc", kSigned,
     kTame},
    {"chain:folded_quotient_into_product",
     "first: div.Tensor_mode x 4 rounding_mode='floor|'trunc; out: mul.Tensor first 4", kSigned,
     kTame},
    {"chain:folded_remainders",
     "first: remainder.Scalar|fmod.Scalar x 8|6; out: remainder.Scalar|fmod.Scalar first 4|2",
     kSigned},
    {"chain:folded_powers",
     "first: pow.Tensor_Scalar x 2|3|4; out: pow.Tensor_Scalar first 2|0.5|1.5|-1"},
    {"chain:folded_comparison",
     "first: mul.Tensor|add.Tensor x 2|-2|gain; out: gt.Scalar|le.Scalar|eq.Scalar first 0|1",
     kNumbers},
    {"chain:folded_clamps",
     "first: clamp x -1|0|none 1|2; out: clamp first -0.5|1.5|-3 0.5|2|none"},
    {"chain:folded_factor_into_clamp",
     "first: mul.Tensor x 2|-2|gain; out: clamp|hardtanh first -1|0 1|6"},
    {"chain:folded_clamp_into_factor", "first: relu x; out: mul.Tensor first 2|-2|gain"},
    {"chain:folded_weights",
     "both: add.Tensor|mul.Tensor|sub.Tensor gain shift; out: mul.Tensor|add.Tensor x both",
     kNumbers},
    {"chain:folded_full",
     "level: full_like x 1|0|2|-1; out: mul.Tensor|add.Tensor|sub.Tensor|maximum twin level",
     kNumbers},
    {"chain:folded_full_of_shape",
     "level: full shape 1|0|2 dtype=type; out: mul.Tensor|add.Tensor gain level", kNumbers},
};

constexpr Row kIdentities[] = {
    {"chain:identity_twice",
     "first: neg|abs|relu|sign|floor x; out: neg|abs|relu|sign|floor|square first", kNumbers},
    {"chain:identity_log_of_exp", "first: exp x; out: log first"},
    {"chain:identity_exp_of_log", "first: log x; out: exp first", kFloats, 0, {}, Domain::positive},
    {"chain:identity_root_of_square", "first: pow.Tensor_Scalar x 2; out: sqrt|rsqrt first"},
    {"chain:identity_square_of_root",
     "first: sqrt x; out: pow.Tensor_Scalar first 2",
     kFloats,
     0,
     {},
     Domain::positive},
    {"chain:identity_inverse_of_root",
     "first: sqrt|rsqrt|reciprocal x; out: reciprocal first",
     kFloats,
     0,
     {},
     Domain::positive},
    {"chain:identity_with_itself", "out: sub.Tensor|div.Tensor|mul.Tensor|add.Tensor|maximum x x"},
    {"chain:identity_zero_factor", "first: mul.Tensor x 0; out: add.Tensor first twin", kNumbers},
    {"chain:identity_negated_term",
     "first: neg twin; out: add.Tensor|sub.Tensor|mul.Tensor|maximum x first", kNumbers},
    {"chain:identity_negated_result", "first: sub.Tensor|maximum x twin; out: neg|abs first",
     kNumbers},
    {"chain:identity_common_factor",
     "left: mul.Tensor x gain; right: mul.Tensor x shift; out: add.Tensor|sub.Tensor left right",
     kNumbers},
    {"chain:identity_common_divisor",
     "left: div.Tensor x divisor; right: div.Tensor twin divisor; out: add.Tensor left right"},
    {"chain:identity_nested_quotient",
     "inner: div.Tensor divisor later_divisor; out: div.Tensor x inner"},
    {"chain:identity_cancelled_factor",
     "first: mul.Tensor x divisor; out: div.Tensor first divisor"},
    {"chain:identity_product_of_exps",
     "left: exp x; right: exp twin; out: mul.Tensor|div.Tensor left right"},
    {"chain:identity_multiply_add",
     "first: mul.Tensor twin third|2; out: add.Tensor|sub.Tensor x first", kNumbers},
    {"chain:identity_inverted_comparison",
     "first: lt.Tensor|ge.Tensor|eq.Tensor x twin; out: logical_not|bitwise_not first", kNumbers},
    {"chain:identity_negated_masks",
     "left: logical_not test; right: logical_not later_test;"
     "both: logical_and|logical_or left right; out: where.self both x twin",
     kNumbers},
    {"chain:identity_nested_choice",
     "first: where.self test x twin; out: where.self test|later_test first third", kNumbers},
    {"chain:identity_filled_twice",
     "first: masked_fill.Scalar x test 0|2; out: masked_fill.Scalar first later_test|test 0|3",
     kNumbers},
    {"chain:identity_mask_as_factor", "level: to.dtype test type; out: mul.Tensor x level",
     kNumbers},
    {"chain:identity_choice_of_numbers",
     "level: where.Scalar test 1|0|-10000 0|1; out: mul.Tensor|add.Tensor x level", kNumbers},
    {"chain:identity_dropout", "first: dropout x 0.5|0.0 false; out: add.Tensor first twin"},
};

// Functions that a framework or a user has written out, and that a runtime has one kernel for.
constexpr Row kRecognised[] = {
    {"chain:recognised_extreme",
     "first: gt.Tensor|ge.Tensor|lt.Tensor x twin; out: where.self first x twin", kNumbers},
    {"chain:recognised_relu", "first: gt.Scalar|ge.Scalar x 0; out: where.ScalarOther first x 0"},
    {"chain:recognised_abs", "first: lt.Scalar x 0; less: neg x; out: where.self first less x",
     kNumbers},
    {"chain:recognised_leaky_maximum", "less: mul.Tensor x 0.2|1.5; out: maximum x less"},
    {"chain:recognised_leaky_choice",
     "first: gt.Scalar|ge.Scalar x 0; less: mul.Tensor x 0.1|gain; out: where.self first x less"},
    {"chain:recognised_prelu",
     "above: relu x; negated: neg x; below: relu negated; less: mul.Tensor below gain;"
     "out: sub.Tensor above less"},
    {"chain:recognised_elu",
     "first: gt.Scalar x 0; grown: exp x; less: sub.Tensor grown 1; out: where.self first x less"},
    {"chain:recognised_sigmoid",
     "negated: neg x; grown: exp negated; total: add.Tensor grown 1; out: reciprocal total"},
    {"chain:recognised_softplus", "grown: exp x; total: add.Tensor grown 1; out: log total"},
    {"chain:recognised_log_sigmoid", "gate: sigmoid x; out: log gate"},
    {"chain:recognised_expm1", "grown: exp x; out: sub.Tensor grown 1"},
    {"chain:recognised_mish", "soft: softplus x; gate: tanh soft; out: mul.Tensor x gate"},
    {"chain:recognised_silu", "gate: sigmoid|hardsigmoid x; out: mul.Tensor x gate"},
    {"chain:recognised_hardsigmoid",
     "shifted: add.Tensor x 3; gate: hardtanh|clamp shifted 0 6; out: div.Tensor gate 6"},
    {"chain:recognised_relu6", "above: relu x; out: clamp_max above 6|1"},
    {"chain:recognised_softsign", "size: abs x; safe: add.Tensor size 1; out: div.Tensor x safe"},
    {"chain:recognised_squared_difference", "gap: sub.Tensor x twin; out: mul.Tensor gap gap",
     kNumbers},
    {"chain:recognised_lerp",
     "gap: sub.Tensor twin x; part: mul.Tensor gap 0.25|gain; out: add.Tensor x part"},
    {"chain:recognised_floor_quotient", "ratio: div.Tensor x 2|divisor; out: floor|trunc ratio"},
    {"chain:recognised_round", "raised: add.Tensor x 0.5; out: floor raised"},
    {"chain:recognised_soft_cap",
     "less: div.Tensor x 4.0; curve: tanh less; out: mul.Tensor curve 4.0"},
};

constexpr Row kCasts[] = {
    {"chain:cast_there_and_back", "there: to.dtype x cast; out: to.dtype there type", kReal},
    {"chain:cast_twice", "there: to.dtype x cast; out: to.dtype there float32|float64", kReal},
    {"chain:cast_around_a_step",
     "there: to.dtype x float32|float64; moved: mul.Tensor|add.Tensor there 0.5|3;"
     "out: to.dtype moved float32",
     kReal},
    {"chain:cast_before_a_comparison",
     "there: to.dtype x cast; out: gt.Scalar|eq.Scalar|le.Scalar there 0|1|0.5", kNumbers},
    {"chain:cast_of_both_operands",
     "left: to.dtype x float64|float32; right: to.dtype twin float64|float32;"
     "out: add.Tensor|mul.Tensor|sub.Tensor left right",
     kNumbers},
    {"chain:cast_into_sum", "there: to.dtype x cast; out: sum.dim_IntList|amax there [-1]",
     kNumbers},
    {"chain:cast_of_a_full",
     "level: full_like x 2.5|1|-1.5; whole: to.dtype level int32|bool|float16;"
     "out: add.Tensor twin whole"},
};

constexpr Row kOfReductions[] = {
    {"chain:reduced_twice",
     "first: sum.dim_IntList|mean.dim|amax x [dim] true;"
     "out: sum.dim_IntList|mean.dim|amax first [across] flag"},
    {"chain:reduced_twice_dropping",
     "first: sum.dim_IntList|mean.dim|amax x [dim];"
     "out: sum.dim_IntList|mean.dim|amax first [0]|[-1]"},
    {"chain:reduced_into_mean", "total: sum.dim_IntList x [dim] flag; out: div.Tensor total size",
     kNumbers},
    {"chain:reduced_after_number",
     "moved: mul.Tensor|add.Tensor x 2|-2|gain; out: sum.dim_IntList|mean.dim|amax|amin moved "
     "[dim] flag"},
    {"chain:reduced_index_after_map",
     "moved: neg|exp|sigmoid|relu|abs|tanh x; out: argmax|argmin moved dim flag"},
    {"chain:reduced_between_negations",
     "negated: neg x; top: amax|amin negated [dim] flag; out: neg top", kNumbers},
    {"chain:reduced_into_unsqueeze",
     "total: sum.dim_IntList|mean.dim|amax x [dim]; out: unsqueeze total dim"},
    {"chain:reduced_into_reshape",
     "total: sum.dim_IntList|mean.dim|amax x [dim]; out: reshape|view total kept"},
    {"chain:reduced_into_squeeze",
     "total: sum.dim_IntList|mean.dim|amax x [dim] true; out: squeeze.dim total dim"},
    {"chain:reduced_thin_axis",
     "wide: unsqueeze x dim; out: sum.dim_IntList|mean.dim|amax wide [dim] flag"},
    {"chain:reduced_expansion",
     "wide: expand thin shape; total: sum.dim_IntList|mean.dim|amax wide [dim] true;"
     "out: add.Tensor x total"},
    {"chain:reduced_cat",
     "both: cat [x,twin] dim; out: sum.dim_IntList|mean.dim|amax both [dim] flag"},
    {"chain:reduced_stack",
     "both: stack [x,twin,third] dim; out: sum.dim_IntList|mean.dim both [dim]"},
    {"chain:reduced_into_length",
     "squares: pow.Tensor_Scalar x 2; total: sum.dim_IntList squares [dim] flag; out: sqrt total"},
    {"chain:reduced_into_unit_length",
     "squares: mul.Tensor x x; total: sum.dim_IntList squares [dim] true;"
     "safe: clamp_min|add.Tensor total 0.000001; scale: rsqrt safe; out: mul.Tensor x scale"},
    {"chain:reduced_into_logsumexp",
     "grown: exp x; total: sum.dim_IntList grown [dim] flag; out: log total"},
    {"chain:reduced_into_softmax",
     "grown: exp x; total: sum.dim_IntList grown [dim] true; out: div.Tensor grown total"},
    {"chain:reduced_into_log_softmax", "total: logsumexp x [dim] true; out: sub.Tensor x total"},
    {"chain:reduced_top_before_softmax",
     "top: amax x [dim] true; shifted: sub.Tensor x top;"
     "out: softmax.int|log_softmax.int shifted dim"},
    {"chain:reduced_softmax_after_number",
     "moved: add.Tensor|mul.Tensor|div.Tensor x 2.0|-2.0|divisor; out: softmax.int moved dim"},
    {"chain:reduced_log_of_softmax", "weights: softmax.int x dim; out: log weights"},
    {"chain:reduced_index_of_softmax",
     "weights: softmax.int|log_softmax.int x dim; out: argmax weights dim flag"},
    {"chain:reduced_moments",
     "centre: mean.dim x [dim] true; spread: var.correction x [dim] correction=0|1 keepdim=true;"
     "centred: sub.Tensor x centre; safe: add.Tensor spread 0.001; scale: rsqrt safe;"
     "out: mul.Tensor centred scale",
     kFloats, kNoSingle},
    {"chain:reduced_extremes",
     "top: amax x [dim] true; bottom: amin x [dim] true; out: sub.Tensor top bottom", kNumbers},
    {"chain:reduced_scan_of_full",
     "level: full_like x 1|2|0; total: cumsum level dim; out: add.Tensor twin total", kNumbers},
    {"chain:reduced_end_of_scan", "total: cumsum x dim; out: select.int total dim -1", kNumbers},
    {"chain:reduced_front_of_sort",
     "sorted: sort x dim true|false; out: slice.Tensor sorted.0 dim 0 half", kNumbers},
    {"chain:reduced_top_one", "top: topk x 1 dim true|false; out: squeeze.dim top.0 dim", kNumbers},
};

constexpr Row kOfCuts[] = {
    {"chain:cut_twice",
     "first: slice.Tensor x dim 1|0 size 1|2; out: slice.Tensor first dim|across 1|0|-2 size 1|2",
     kReal},
    {"chain:cut_whole", "whole: slice.Tensor x dim 0 size|9999; out: neg whole", kNumbers},
    {"chain:cut_into_select", "first: slice.Tensor x dim half; out: select.int first dim 0|-1",
     kReal},
    {"chain:cut_and_joined",
     "front: slice.Tensor x dim 0 half; rear: slice.Tensor x dim half size;"
     "out: cat [front,rear] dim",
     kReal},
    {"chain:cut_into_halves",
     "front: slice.Tensor x dim 0 half; rear: slice.Tensor x dim rest size;"
     "gate: sigmoid|silu rear; out: mul.Tensor front gate"},
    {"chain:cut_by_split_and_joined",
     "parts: split_with_sizes x halves dim; out: cat [parts.0,parts.1] dim", kReal},
    {"chain:cut_by_chunk_and_joined",
     "both: cat [x,twin] dim; parts: chunk both 2 dim; out: cat|stack [parts.0,parts.1] dim|across",
     kReal},
    {"chain:cut_and_mapped_alike",
     "parts: split_with_sizes x halves dim; left: relu|tanh parts.0; right: relu|tanh parts.1;"
     "out: cat [left,right] dim"},
    {"chain:cut_by_unbind_and_stacked",
     "both: stack [x,twin] dim; moved: neg both; parts: unbind.int moved dim;"
     "out: stack [parts.0,parts.1] dim",
     kNumbers},
    {"chain:cut_by_selects_and_stacked",
     "front: select.int x dim 0; rear: select.int x dim -1; out: stack [front,rear] dim", kReal},
    {"chain:cut_after_cat",
     "both: cat [x,twin] dim; out: slice.Tensor both dim 0|size|half size|9999", kReal},
    {"chain:cut_by_split_after_cat",
     "both: cat [x,twin] dim; parts: split_with_sizes both sizes dim;"
     "out: sub.Tensor parts.0 parts.1",
     kNumbers},
    {"chain:cut_by_select_after_stack", "both: stack [x,twin] dim; out: select.int both dim 0|1|-1",
     kReal},
    {"chain:cut_after_map",
     "moved: mul.Tensor|add.Tensor x gain|twin; out: slice.Tensor moved dim half", kNumbers},
    {"chain:cut_after_pad",
     "wide: constant_pad_nd|pad x [1,1]|[2,0]; out: slice.Tensor wide -1 1|2 -1|9999", kReal},
    {"chain:cut_after_scatter",
     "written: slice_scatter x piece dim 0 half; out: slice.Tensor written dim 0 half", kReal},
    {"chain:cut_and_scattered_back",
     "front: slice.Tensor x dim 0 half; out: slice_scatter x front dim 0 half", kReal},
    {"chain:cut_by_a_range", "run: arange.start_step 0 half|size 1|2; out: index_select x dim run",
     kReal},
    {"chain:cut_by_indices_twice",
     "first: index_select x dim places; out: index_select first dim places", kReal},
    {"chain:cut_by_every_index", "rows: index_select x 0 every; out: neg rows", kNumbers},
    {"chain:put_at_every_index", "put: index_put x [every] twin flag; out: neg put", kNumbers},
    {"chain:joined_twice", "first: cat [x,twin] dim; out: cat [first,third] dim", kReal},
    {"chain:joined_pairs",
     "left: cat [x,twin] dim; right: cat [third,x] dim; out: cat [left,right] across|dim", kReal},
    {"chain:joined_with_itself", "out: cat|stack [x,x] dim", kReal},
    {"chain:joined_after_unsqueezes",
     "left: unsqueeze x dim; right: unsqueeze twin dim; out: cat [left,right] dim", kReal},
    {"chain:joined_after_maps",
     "left: mul.Tensor|add.Tensor x 2; right: mul.Tensor|add.Tensor twin 2;"
     "out: cat [left,right] dim",
     kNumbers},
    {"chain:joined_with_zeros", "zeros: zeros_like x; out: cat [x,zeros]|[zeros,x] dim", kReal},
    {"chain:moved_by_two_pads",
     "first: constant_pad_nd x [1,1]|[0,2] 0|1; out: constant_pad_nd first [2,1]|[1,1,1,1] 0|1",
     kNumbers},
    {"chain:moved_by_two_flips", "first: flip x [dim]; out: flip first [dim]|[across]", kReal},
    {"chain:moved_by_two_rolls",
     "first: roll x [1]|[2] [dim]; out: roll first [-1]|[1] [dim]|[across]", kReal},
    {"chain:moved_by_two_triangles", "first: tril|triu x 0|1; out: tril|triu first 0|-1", kReal},
    {"chain:moved_there_and_back", "wide: unsqueeze x dim; out: squeeze.dim wide dim", kReal},
    {"chain:moved_back_and_there",
     "narrow: squeeze.dim thin dim; wide: unsqueeze narrow dim; out: add.Tensor x wide", kNumbers},
    {"chain:moved_by_expansion", "wide: expand thin shape; out: add.Tensor|mul.Tensor wide x|gain",
     kNumbers},
};

constexpr Row kOfPermutations[] = {
    {"chain:turned_twice", "first: permute x order; out: permute first back|later_order", kReal},
    {"chain:turned_twice_by_pairs",
     "first: transpose.int x dim across; out: transpose.int first dim across|0", kReal},
    {"chain:turned_around_a_map",
     "first: permute x order; moved: relu|sigmoid|neg first; out: permute moved back"},
    {"chain:turned_around_a_weight",
     "first: permute x order; moved: add.Tensor|mul.Tensor first turned_gain;"
     "out: permute moved back",
     kNumbers},
    {"chain:turned_around_an_axis",
     "first: permute x order; moved: softmax.int|cumsum first dim; out: permute moved back"},
    {"chain:turned_around_a_sum",
     "first: permute x order; total: sum.dim_IntList|mean.dim|amax first [dim] true;"
     "out: permute total back"},
    {"chain:turned_into_a_sum",
     "first: permute x order; out: sum.dim_IntList|mean.dim|amax first [dim] flag"},
    {"chain:turned_operands",
     "left: permute x order; right: permute twin order; out: add.Tensor|mul.Tensor left right",
     kNumbers},
    {"chain:turned_operands_by_pairs",
     "left: transpose.int x dim across; right: transpose.int twin dim across;"
     "out: add.Tensor|sub.Tensor left right",
     kNumbers},
    {"chain:turned_and_joined",
     "left: permute x order; right: permute twin order; out: cat [left,right] dim", kReal},
    {"chain:turned_and_flattened", "first: permute x order; out: reshape first [-1]|shape", kReal},
    {"chain:turned_thin_axis",
     "wide: unsqueeze x 0|1; first: transpose.int wide 0|1 1|2|-1; out: flatten.using_ints first",
     kReal},
    {"chain:regrouped_twice",
     "first: reshape x rows|columns; out: reshape first shape|turned_shape", kReal},
    {"chain:regrouped_around_a_map",
     "first: reshape x rows|columns; moved: relu|tanh first; out: reshape moved shape"},
    {"chain:regrouped_around_a_weight",
     "first: reshape x rows; moved: add.Tensor|mul.Tensor first gain; out: reshape moved shape",
     kNumbers},
    {"chain:regrouped_around_an_axis",
     "first: reshape x rows|columns; moved: softmax.int|cumsum first -1|0;"
     "out: reshape moved shape"},
    {"chain:regrouped_and_turned",
     "first: reshape x rows|columns; moved: transpose.int first 0 1; out: reshape moved shape",
     kReal},
    {"chain:regrouped_operands",
     "left: reshape x rows; right: reshape twin rows; out: add.Tensor left right", kNumbers},
};

constexpr Traits kFewElements = kPattern | kNoEmpty | kSmall;

constexpr Family kSimplificationFamilies[] = {
    {"folded", with_operands, kFoldedConstants, kFewElements, kSome},
    {"identity", with_operands, kIdentities, kFewElements, kSome},
    {"recognised", with_operands, kRecognised, kFewElements, kSome},
    {"casts", with_operands, kCasts, kFewElements | kTame, kSome},
    {"reduced", with_two_axes, kOfReductions, kFewElements, kMatrix},
    {"cut", with_two_axes, kOfCuts, kFewElements, {2, 5}},
    {"turned", with_orders, kOfPermutations, kFewElements, {2, 5}},
};

}  // namespace

std::span<const Family> simplification_families() { return kSimplificationFamilies; }

}  // namespace opcliff::catalog
