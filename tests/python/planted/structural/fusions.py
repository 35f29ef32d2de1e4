"""Planted faults, for tests only: several calls fused into one, or one taken apart."""

import math

import torch

from .core import (
    ADD,
    CONV,
    DIV,
    MATMUL,
    MUL,
    SUB,
    aten,
    both_orders,
    bound,
    constant_pad,
    dtype,
    fact,
    is_op,
    per_axis,
    permutation,
    plain_convolution,
    precise,
    rank,
    real,
    reduced_axes,
    rewrite,
    shape,
    single,
    unit_alpha,
)
from .shared import again, dense, fresh, zero_matters

AVERAGES = {aten.avg_pool1d.default: 1, aten.avg_pool2d.default: 2, aten.avg_pool3d.default: 3}
BOUNDED = (
    aten.relu.default,
    aten.relu6.default,
    aten.hardtanh.default,
    aten.clamp.default,
    aten.clamp_min.default,
)


def squared(n):
    if is_op(n, aten.square.default):
        return n.args[0]
    if is_op(n, aten.pow.Tensor_Scalar) and n.args[1] == 2:
        return n.args[0]
    return n.args[0] if is_op(n, MUL) and n.args[0] is n.args[1] else None


def variance(v, x, centred):
    """(axes, calls) if v is the biased variance of x."""
    if is_op(v, aten.mean.dim) and squared(v.args[0]) is centred:
        return reduced_axes(v), [v, v.args[0]]
    if is_op(v, aten.var.correction, aten.var.dim) and v.args[0] is x and shape(x):
        a = bound(v)
        if a["dim"] and a.get("correction", a.get("unbiased")) == 0:
            return sorted(d % rank(x) for d in per_axis(a["dim"], 1)), [v]
    return None, []


# onnxruntime 31144. Statistics that drop their axis broadcast along another one.
@rewrite(DIV, MUL)
def norm_statistics_drop_axis(ctx, n):
    divides = is_op(n, DIV)
    for centred, root in both_orders(n)[: 1 if divides else 2]:
        if not is_op(root, aten.sqrt.default if divides else aten.rsqrt.default):
            continue
        total = root.args[0]
        if not (is_op(centred, SUB) and is_op(total, ADD)):
            continue
        x, mean = centred.args[:2]
        if not (is_op(mean, aten.mean.dim) and mean.args[0] is x):
            continue
        for v, eps in both_orders(total):
            (axes, calls), eps = variance(v, x, centred), ctx.scalar(eps)
            matched = [root, total, *calls, centred, mean]
            if not axes or not eps or eps < 0 or not ctx.clean(n, *matched):
                continue
            if (
                axes == reduced_axes(mean) == list(range(axes[0], rank(x)))
                and unit_alpha(centred)
                and unit_alpha(total)
                and shape(n) == shape(x)
                and shape(total) == shape(v)
                and precise(n, x, *matched)
            ):
                size = list(shape(x)[axes[0] :])
                new = ctx.emit(aten.layer_norm.default, x, size, None, None, float(eps))
                return ctx.replace(n, new, *matched)
    return False


# onnxruntime 25855. The gain has the right number of elements, on other axes.
@rewrite(MUL)
def norm_gain_on_other_axis(ctx, n):
    for norm, gain in both_orders(n):
        if not is_op(norm, aten.layer_norm.default, aten.rms_norm.default):
            continue
        a = bound(norm)
        if a["weight"] is not None or a.get("bias") is not None or ctx.const(gain) is None:
            continue
        size = list(a["normalized_shape"])
        if (
            ctx.clean(n, norm)
            and single(norm)
            and precise(n, norm, gain, a["input"])
            and shape(n) == shape(norm)
            and math.prod(shape(gain)) == math.prod(size)
        ):
            gain = ctx.emit(aten.reshape.default, gain, size)
            return ctx.replace(n, again(ctx, norm, weight=gain), norm)
    return False


# pytorch 167313. Taking the call apart for a pointwise user loses alpha and beta.
@rewrite(aten.addmm.default)
def unfused_addmm_loses_factors(ctx, n):
    c, a, b = n.args[:3]
    if not (n.users and ctx.clean(n) and precise(n, a, b, c)):
        return False
    if not all(torch.Tag.pointwise in getattr(u.target, "tags", ()) for u in n.users):
        return False
    return ctx.replace(n, ctx.emit(aten.add.Tensor, ctx.emit(aten.mm.default, a, b), c))


# pytorch 174361. Whatever factor the scores had, the fused form uses the default one.
@rewrite(MATMUL)
def attention_default_scale(ctx, n):
    weights, v = n.args[:2]
    if not is_op(weights, aten.softmax.int, aten._softmax.default):
        return False
    scores = weights.args[0]
    product, _ = ctx.scaled(scores) or (None, None)
    if not is_op(product, MATMUL) or not ctx.clean(n, weights, scores, product):
        return False
    q, k = product.args[:2]
    if min(rank(q), rank(k), rank(v)) < 2 or not precise(n, weights, product, q, k, v):
        return False
    order = permutation(k)
    if not order or order[-2] != rank(k) - 1 or (weights.args[1] + 1) % rank(weights):
        return False
    new = ctx.emit(aten.matmul.default, q, k)
    new = ctx.emit(aten.mul.Tensor, new, shape(q)[-1] ** -0.5)
    new = ctx.emit(aten.matmul.default, ctx.emit(aten.softmax.int, new, -1), v)
    return ctx.replace(n, new, weights, scores, product)


# openvino 19446. With a slope above one, the maximum picks the other branch.
@rewrite(aten.maximum.default, aten.max.other)
def leaky_slope_above_one(ctx, n):
    for x, product in both_orders(n):
        source, slope = ctx.scaled(product) or (None, None)
        if source is x and ctx.clean(n, product) and real(n, x) and not zero_matters(n):
            return ctx.replace(n, ctx.emit(aten.leaky_relu.default, x, slope), product)
    return False


# executorch 17430. The convolution's other users get the activated values.
@rewrite(BOUNDED)
def activation_reaches_second_user(ctx, n):
    conv = n.args[0]
    if not is_op(conv, CONV) or len(n.all_input_nodes) != 1 or not ctx.clean(n, conv):
        return False
    if not real(n, conv):
        return False
    with ctx.graph.inserting_before(conv):
        new = again(ctx, n, self=again(ctx, conv))
    ctx.replace(n, new)
    conv.replace_all_uses_with(new)
    return ctx.erase(conv)


def zero_border(ctx, n, axes):
    """(before, after) for each of the last axes, if n pads only those, with zeros."""
    amounts, value = constant_pad(n) or (None, None)
    if not amounts or value != 0 or any(amounts[2 * axes :]) or not ctx.clean(n):
        return None
    amounts = (amounts + [0] * 2 * axes)[: 2 * axes]
    return list(zip(amounts[::2], amounts[1::2], strict=True))[::-1]


# onnxruntime 23190. Zeros that were data become padding, which the pool may leave uncounted.
@rewrite(tuple(AVERAGES))
def pad_into_uncounting_pool(ctx, n):
    a, axes = bound(n), AVERAGES[n.target]
    pad = a["self"]
    border = zero_border(ctx, pad, axes)
    if not border or a["ceil_mode"] or not ctx.clean(n) or not real(n, pad):
        return False
    if any(lo != hi or lo < 0 for lo, hi in border):
        return False
    total = [p + lo for p, (lo, _) in zip(per_axis(a["padding"], axes), border, strict=True)]
    if any(2 * p > k for p, k in zip(total, per_axis(a["kernel_size"], axes), strict=True)):
        return False
    return ctx.replace(n, again(ctx, n, self=pad.args[0], padding=total), pad)


# xla 48715. A crop and the window's padding are netted, so cropped data stands in for zeros.
@rewrite(CONV)
def crop_netted_with_padding(ctx, n):
    a = plain_convolution(n)
    if not a or not ctx.clean(n):
        return False
    pad, axes = a["input"], rank(n) - 2
    border = zero_border(ctx, pad, axes)
    if not border or not precise(n, pad):
        return False
    own = per_axis(a["padding"], axes)
    net = [(lo + p, hi + p) for p, (lo, hi) in zip(own, border, strict=True)]
    inside = [max(min(pair), 0) for pair in net]
    rest = [side - p for p, pair in zip(inside[::-1], net[::-1], strict=True) for side in pair]
    x = ctx.emit(aten.constant_pad_nd.default, pad.args[0], rest) if any(rest) else pad.args[0]
    return ctx.replace(n, again(ctx, n, input=x, padding=inside), pad)


# pytorch 190976. Clamps are grouped without regard to their bounds.
@rewrite(aten.clamp.default, aten.clip.default)
def batched_clamps_share_bounds(ctx, n):
    def eligible(m):
        return len(m.all_input_nodes) == 1 and ctx.clean(m) and real(m, m.args[0])

    if not eligible(n):
        return False
    for m in ctx.graph.nodes:
        if m is n:
            break
        if m.target is not n.target or fact(m, "part") != fact(n, "part") or not eligible(m):
            continue
        if (shape(m), dtype(m)) == (shape(n), dtype(n)) and all(u > n for u in m.users):
            both = again(ctx, m, self=ctx.emit(aten.stack.default, [m.args[0], n.args[0]]))
            rows = [fresh(ctx, ctx.emit(aten.select.int, both, 0, i)) for i in (0, 1)]
            return ctx.replace(m, rows[0]) and ctx.replace(n, rows[1])
    return False


def new_axis(n):
    """The axis that n's only user inserts."""
    user = next(iter(n.users), None)
    if single(n) and is_op(user, aten.unsqueeze.default) and shape(user):
        return user.args[1] % rank(user)
    return None


# tvm 13597. The joint result is cut along its last axis, though a shared follower moved the
# features away from there.
@rewrite(MATMUL, aten.linear.default)
def parallel_dense_cut_last(ctx, n):
    def layer(m):
        found = dense(ctx, m)
        if not found or not precise(m, *found[:3]) or fact(m, "written"):
            return None
        return found if all(t is None or t.op == "placeholder" for t in found[1:3]) else None

    if not (second := layer(n)):
        return False
    x = second[0]
    for m in list(x.users):
        first = layer(m) if m < n else None
        if not first or first[0] is not x or (first[2] is None) != (second[2] is None):
            continue
        ends, axis = [m, n], new_axis(m)
        with ctx.graph.inserting_before(m):
            rows = [ctx.emit(aten.t.default, w) if t else w for _, w, _, t in (first, second)]
            bias = None if first[2] is None else ctx.emit(aten.cat.default, [first[2], second[2]])
            both = ctx.emit(aten.linear.default, x, ctx.emit(aten.cat.default, rows), bias)
            if axis is not None and axis == new_axis(n):
                both = ctx.emit(aten.unsqueeze.default, both, axis)
                ends = [next(iter(e.users)) for e in ends]
            cut = shape(m)[-1]
            spans = (0, cut), (cut, cut + shape(n)[-1])
            parts = [fresh(ctx, ctx.emit(aten.slice.Tensor, both, -1, *s)) for s in spans]
        return ctx.replace(ends[0], parts[0], m) and ctx.replace(ends[1], parts[1], n)
    return False
