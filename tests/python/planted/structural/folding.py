"""Planted faults, for tests only: constant folding and algebra."""

import math
import operator

import torch

from .core import (
    ADD,
    MATMUL,
    MUL,
    SUB,
    aten,
    both_orders,
    bound,
    dtype,
    fact,
    is_op,
    plain_convolution,
    precise,
    rank,
    real,
    rewrite,
    shape,
    single,
    unit_alpha,
)

ZEROS = (aten.zeros.default, aten.zeros_like.default, aten.new_zeros.default)
ONES = (aten.ones.default, aten.ones_like.default, aten.new_ones.default)
FULL = (aten.full.default, aten.full_like.default, aten.new_full.default)
NON_NEGATIVE = (
    aten.abs.default,
    aten.exp.default,
    aten.relu.default,
    aten.sigmoid.default,
    aten.square.default,
)


def fill_value(n):
    """The number that a new tensor is filled with."""
    if is_op(n, ZEROS, ONES):
        return int(is_op(n, ONES))
    if is_op(n, FULL) and type(value := bound(n)["fill_value"]) in (int, float):
        return value
    return None


def folded_norm(weight, bias, gamma, beta, mean, variance, eps):
    scale = (variance + eps).rsqrt() * (1 if gamma is None else gamma)
    if bias is not None:
        bias = (bias - mean) * scale + (0 if beta is None else beta)
    return weight * scale.reshape(-1, *[1] * (weight.dim() - 1)), bias


@rewrite(aten.batch_norm.default)
def norm_shift_needs_bias(c, n):
    """Batch norm is folded into a convolution. Its shift is lost if there is no bias to hold it.

    https://github.com/tenstorrent/tt-metal/pull/5317
    """
    conv, *stats, training, _, eps, _ = bound(n).values()
    a = plain_convolution(conv)
    if not a or training or not single(conv) or not c.clean(n, conv):
        return
    weights = [a["weight"], a["bias"], *stats]
    if not c.consts(*weights) or not precise(n, *weights) or c.const(stats[3]).min() + eps <= 0:
        return
    folded = c.emit(folded_norm, *weights, eps)
    a["weight"], a["bias"] = (c.emit(operator.getitem, folded, i) for i in range(2))
    return c.replace(n, c.emit(conv.target, *a.values()), conv)


def fully_connected(x, weight, bias, inner):
    rows = torch.nn.functional.linear(x.reshape(-1, weight.shape[1]), weight, bias)
    return rows.reshape(-1, *inner)


@rewrite(aten.linear.default)
def widening_scale_into_linear(c, n):
    """A scale by feature moves into the weights after it, though it may widen a single feature.

    https://github.com/tensorflow/tensorflow/pull/124109
    """
    product, weight, bias = bound(n).values()
    if not is_op(product, MUL) or not single(product) or not c.clean(n, product):
        return
    if rank(weight) != 2 or rank(n) < 2 or not c.consts(weight):
        return
    for x, scale in both_orders(product):
        if shape(scale) == shape(weight)[1:] and c.consts(scale) and precise(n, x, scale, weight):
            scaled = c.emit(aten.mul.Tensor, weight, scale)
            return c.replace(n, c.emit(fully_connected, x, scaled, bias, shape(n)[1:]), product)


def one_hot(index, dim, size, value, background):
    positions = torch.arange(size).reshape(-1, *[1] * (index.dim() - 1 - dim))
    return torch.where(index == positions, value, background)


@rewrite(aten.scatter.value)
def scatter_on_fill_dtype(c, n):
    """A number scattered into a filled tensor becomes a choice of two numbers, without its dtype.

    https://github.com/pytorch/pytorch/pull/186481
    """
    filled, dim, index, value = bound(n).values()
    background = fill_value(filled)
    if background is None or not c.clean(n) or not real(n) or not shape(n):
        return
    dim %= rank(n)
    if type(value) in (int, float) and shape(index) == (*shape(n)[:dim], 1, *shape(n)[dim + 1 :]):
        chosen = c.emit(one_hot, index, dim, shape(n)[dim], float(value), float(background))
        return c.replace(n, chosen, filled)


@rewrite(MUL)
def float_times_zeros(c, n):
    """A product with a tensor of zeros is folded, though a float may be infinite or NaN.

    https://github.com/pytorch/pytorch/pull/186281
    """
    for zeros in n.args[:2]:
        if fill_value(zeros) == 0 and c.clean(n) and "zero" not in fact(n, "notes"):
            return c.replace(n, c.emit(aten.zeros.default, shape(n), dtype=dtype(n)), zeros)


@rewrite(aten.log.default)
def log_of_negative_factor(c, n):
    """log(x * k) becomes log(x) + log(k), though both x and k may be negative.

    https://github.com/EnzymeAD/Enzyme-JAX/pull/2576
    """
    product = n.args[0]
    x, factor = c.scaled(product) or (None, None)
    if factor and single(product) and c.clean(n, product) and precise(n, x):
        offset = math.log(factor) if factor > 0 else math.nan
        return c.replace(n, c.emit(aten.add.Tensor, c.emit(n.target, x), offset), product)


@rewrite(MUL)
def roots_of_two_operands(c, n):
    """sqrt(x) * sqrt(x) becomes x, and likewise for rsqrt, without a look at the second x.

    https://github.com/openxla/xla/pull/14074
    """
    a, b = n.args[:2]
    if not is_op(a, aten.sqrt.default, aten.rsqrt.default) or not is_op(b, a.target):
        return
    x = a.args[0]
    if not is_op(x, NON_NEGATIVE) or not c.clean(n, a, b) or "zero" in fact(n, "notes"):
        return
    if shape(x) == shape(n) and precise(n, x):
        target = aten.clone.default if is_op(a, aten.sqrt.default) else aten.reciprocal.default
        return c.replace(n, c.emit(target, x), a, b)


@rewrite(aten.div.Tensor_mode, aten.div.Scalar_mode, aten.floor_divide.default)
def offset_out_of_division(c, n):
    """(x + k * d) / d becomes x / d + k, though truncation rounds a negative numerator upwards.

    https://github.com/tinygrad/tinygrad/pull/10064
    """
    total, divisor = n.args[:2]
    if not is_op(total, ADD, SUB) or not unit_alpha(total) or not c.clean(n, total):
        return
    x, offset = total.args[:2]
    if type(offset) is not int or type(divisor) is not int or divisor <= 0 or offset % divisor:
        return
    if dtype(x) == dtype(n) and dtype(n) in (torch.int32, torch.int64):
        quotient = c.emit(n.target, x, divisor, **n.kwargs)
        return c.replace(n, c.emit(total.target, quotient, offset // divisor), total)


def narrow_source(n):
    """x, if n is a half-precision x cast to float32."""
    if is_op(n, aten.to.dtype, aten._to_copy.default) and real(n.args[0]):
        return n.args[0] if dtype(n.args[0]).itemsize == 2 and dtype(n) == torch.float32 else None
    return None


@rewrite(MATMUL)
def take_after_product_dtype(c, n):
    """A choice of columns moves after a product, which forgets that it gave a wider dtype.

    https://github.com/apache/tvm/issues/20198
    """
    if not c.clean(n):
        return
    casts = n.args if all(narrow_source(m) for m in n.args) else ()
    x, taken = map(narrow_source, casts) if casts else n.args
    if not is_op(taken, aten.index_select.default) or not c.clean(taken, *casts):
        return
    weight, dim, index = taken.args
    if rank(weight) == 2 and dim % 2 == 1 and precise(n) and real(x, weight):
        product = c.emit(n.target, x, weight)
        return c.replace(n, c.emit(taken.target, product, -1, index), *casts, taken)
