"""Planted faults, for tests only: fusions."""

import math
import operator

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
    val,
)

SOFTMAX = (aten.softmax.int, aten._softmax.default)
ROUNDED_DIV = (aten.div.Tensor_mode, aten.div.Scalar_mode, aten.floor_divide.default)


def producer(n):
    return n.args[0] if is_op(n, operator.getitem) else n


@rewrite(MUL)
def silu_of_other_piece(c, n):
    """x * sigmoid(x) becomes silu if both come from one call, though that may have many results.

    https://github.com/tensorflow/tensorflow/pull/61334
    """
    for x, gate in both_orders(n):
        if not is_op(gate, aten.sigmoid.default) or not single(gate) or not c.clean(n, gate):
            continue
        y = gate.args[0]
        if producer(x) is producer(y) and shape(x) == shape(y) and precise(n, x, y):
            return c.replace(n, c.emit(aten.silu.default, y), gate)


def kept_maximum(n):
    """(x, axes) if n is the maximum of x, with its axes kept."""
    if is_op(n, aten.amax.default) and bound(n)["keepdim"]:
        return n.args[0], reduced_axes(n)
    if is_op(n, operator.getitem) and n.args[1] == 0 and is_op(n.args[0], aten.max.dim):
        a = bound(n.args[0])
        if a["keepdim"] and shape(a["self"]):
            return a["self"], [a["dim"] % rank(a["self"])]
    return None


@rewrite(DIV)
def softmax_always_last(c, n):
    """A spelt-out softmax along any axis becomes a kernel that works along the last.

    https://github.com/openxla/xla/pull/12537
    """
    exp, total = n.args[:2]
    if not is_op(exp, aten.exp.default) or not is_op(total, aten.sum.dim_IntList):
        return
    shifted, axes = exp.args[0], reduced_axes(total)
    if total.args[0] is not exp or not bound(total)["keepdim"] or not axes or len(axes) != 1:
        return
    if not is_op(shifted, SUB) or not unit_alpha(shifted) or not c.clean(n, total, exp, shifted):
        return
    x, top = shifted.args[:2]
    if kept_maximum(top) == (x, axes) and precise(n, x):
        return c.replace(n, c.emit(aten.softmax.int, x, -1), total, exp, shifted, top)


def attention(query, key, value, scale):
    return (query @ key.mT * scale).softmax(-1) @ value


@rewrite(MATMUL)
def attention_key_permute(c, n):
    """Attention is fused as if whatever permutation the key has swapped its last two axes.

    https://github.com/pytorch/pytorch/pull/195383
    """
    weights, value = n.args
    if not is_op(weights, SOFTMAX) or not single(weights) or not c.clean(n, weights):
        return
    scaled = weights.args[0]
    scores, scale = c.scaled(scaled) or (scaled, 1)
    if not is_op(scores, MATMUL) or rank(weights) < 3:
        return
    query, turned = scores.args
    if weights.args[1] % rank(weights) != rank(weights) - 1 or not permutation(turned):
        return
    if c.clean(scaled, scores, turned) and precise(n, query, turned, value):
        fused = c.emit(attention, query, turned.args[0], value, scale)
        return c.replace(n, fused, weights, scaled, scores, turned)


@rewrite(aten.scaled_dot_product_attention.default)
def attention_loses_mask(c, n):
    """Attention takes in what is done to its query, and is rebuilt without its optional mask.

    https://github.com/microsoft/onnxruntime/issues/29524
    """
    a = bound(n)
    query, factor = c.scaled(a["query"]) or (None, 0)
    if factor <= 0 or a["dropout_p"] or not c.clean(n, a["query"]) or not precise(n, query):
        return
    scale = 1 / math.sqrt(shape(query)[-1]) if a["scale"] is None else a["scale"]
    options = {"is_causal": a["is_causal"], "scale": scale * factor, "enable_gqa": a["enable_gqa"]}
    return c.replace(n, c.emit(n.target, query, a["key"], a["value"], **options), a["query"])


@rewrite(ADD, aten.addmm.default)
def gemm_identity_permute(c, n):
    """A permutation of a matrix becomes a product's transpose flag, even if it is the identity.

    https://github.com/microsoft/onnxruntime/issues/32228
    """
    if is_op(n, aten.addmm.default):
        forms = [(None, *n.args, n.kwargs)]
    else:
        forms = [
            (product, bias, *product.args, {})
            for product, bias in both_orders(n)
            if is_op(product, MATMUL) and single(product) and unit_alpha(n) and c.clean(product)
        ]
    for product, bias, a, b, options in forms:
        turned = [m for m in (a, b) if permutation(m)]
        if not turned or not c.clean(n, *turned) or not precise(n, bias, a, b):
            continue
        if rank(a) == rank(b) == 2 and shape(n) == (shape(a)[0], shape(b)[1]):
            factors = [c.emit(aten.t.default, m.args[0]) if m in turned else m for m in (a, b)]
            fused = c.emit(aten.addmm.default, bias, *factors, **options)
            return c.replace(n, fused, product, *turned)


@rewrite(MATMUL)
def integer_scale_after_product(c, n):
    """A factor or divisor of an operand moves to the product, though integer division rounds.

    https://github.com/microsoft/onnxruntime/pull/5230
    """
    for i, scaled in enumerate(n.args):
        if not is_op(scaled, MUL, DIV, ROUNDED_DIV) or not single(scaled) or not c.clean(n, scaled):
            continue
        x, number = scaled.args[:2]
        if type(number) not in (int, float) or n.args[0] is n.args[1] or val(x) is None:
            continue
        floating = c.scaled(scaled) and precise(n, x)
        if floating or (dtype(x) == dtype(n) and dtype(n) in (torch.int32, torch.int64)):
            product = c.emit(n.target, *n.args[:i], x, *n.args[i + 1 :])
            return c.replace(n, c.emit(scaled.target, product, number, **scaled.kwargs), scaled)


@rewrite(aten.add.Tensor, aten.sub.Tensor)
def batched_sub_alpha(c, n):
    """Two like additions or subtractions become one of stacks. Only an addition keeps its alpha.

    https://github.com/pytorch/pytorch/pull/195463
    """

    def fits(m):
        return c.clean(m) and real(n, *m.args) and all(shape(x) == shape(n) for x in m.args)

    if len(n.args) != 2 or not fits(n):
        return
    for twin in c.graph.find_nodes(op="call_function", target=n.target):
        if fact(twin, "part") != fact(n, "part") or not twin < n or twin.kwargs != n.kwargs:
            continue
        if len(twin.args) != 2 or not fits(twin) or not all(n < u for u in twin.users):
            continue
        pairs = zip(twin.args, n.args, strict=True)
        stacks = [c.emit(aten.stack.default, list(pair)) for pair in pairs]
        batch = c.emit(n.target, *stacks, **(n.kwargs if is_op(n, ADD) else {}))
        first, second = (c.emit(aten.select_copy.int, batch, 0, i) for i in range(2))
        return c.replace(twin, first) and c.replace(n, second)


@rewrite(CONV)
def pad_mode_into_conv(c, n):
    """An even pad becomes a convolution's padding with zeros, whatever its mode.

    https://github.com/tenstorrent/tt-tvm/pull/53
    """
    a = plain_convolution(n)
    if not a or not is_op(pad := a["input"], aten.pad.default, aten.constant_pad_nd.default):
        return
    p, spatial = bound(pad), rank(n) - 2
    amounts = list(p["pad"])
    if not c.clean(n, pad) or p["value"] or len(amounts) > 2 * spatial:
        return
    if amounts[::2] != amounts[1::2] or min(amounts, default=0) < 0:
        return
    extra = [0] * (spatial - len(amounts) // 2) + amounts[::2][::-1]
    padding = [x + y for x, y in zip(per_axis(a["padding"], spatial), extra, strict=True)]
    a.update(input=p["self"], padding=padding)
    return c.replace(n, c.emit(n.target, *a.values()), pad)


def scale_channels(x, scale, shift):
    scale, shift = (t.reshape(-1, 1, 1)[: x.shape[1]] for t in (scale, shift))
    return x * scale + shift


@rewrite(ADD)
def affine_broadcasts_input(c, n):
    """A scale and shift by channel become a batch norm, though they may widen a single channel.

    https://github.com/apple/coremltools/issues/2020
    """
    for product, shift in both_orders(n):
        if not is_op(product, MUL) or not unit_alpha(n) or not c.clean(n, product) or rank(n) != 4:
            continue
        by_channel = ((shape(n)[1], 1, 1), (1, shape(n)[1], 1, 1))
        for x, scale in both_orders(product):
            if shape(scale) not in by_channel or shape(shift) not in by_channel:
                continue
            if c.consts(scale, shift) and real(n, x, scale, shift) and rank(x) == 4:
                return c.replace(n, c.emit(scale_channels, x, scale, shift), product)
