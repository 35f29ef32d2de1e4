"""Planted faults, for tests only: constants folded into their neighbours, and algebra."""

import torch

from .core import (
    ADD,
    CONV,
    MATMUL,
    MUL,
    SUB,
    aten,
    both_orders,
    bound,
    dtype,
    is_op,
    permutation,
    plain_convolution,
    precise,
    rank,
    real,
    rewrite,
    shape,
    single,
    unit_alpha,
)
from .shared import again, dense, fresh, zero_matters

TRANSPOSED = (
    aten.conv_transpose1d.default,
    aten.conv_transpose2d.input,
    aten.conv_transpose3d.input,
)
FILLS = (
    aten.full.default,
    aten.ones.default,
    aten.full_like.default,
    aten.ones_like.default,
    aten.new_full.default,
    aten.new_ones.default,
)
CASTS = (aten.to.dtype, aten.to.dtype_layout, aten.to.device, aten._to_copy.default)
STATISTICS = ("weight", "bias", "running_mean", "running_var")


def frozen_norm(ctx, n):
    """The input of a batch norm in evaluation mode whose operands are all constant."""
    a = bound(n)
    x, operands = a["input"], [a[k] for k in STATISTICS]
    if a["training"] or None in operands[2:] or not ctx.clean(n) or not ctx.consts(*operands):
        return None
    if not precise(n, x, *operands) or zero_matters(n):
        return None
    return x if bool((ctx.const(a["running_var"]) + a["eps"] > 1e-12).all()) else None


def affine(ctx, n, bias):
    """The norm's factor for each channel, and what it makes of a bias that precedes it."""
    a = bound(n)
    scale = ctx.emit(aten.rsqrt.default, ctx.emit(aten.add.Tensor, a["running_var"], a["eps"]))
    if a["weight"] is not None:
        scale = ctx.emit(aten.mul.Tensor, scale, a["weight"])
    shift = ctx.emit(aten.neg.default, a["running_mean"])
    if bias is not None:
        shift = ctx.emit(aten.add.Tensor, shift, bias)
    shift = ctx.emit(aten.mul.Tensor, shift, scale)
    return scale, shift if a["bias"] is None else ctx.emit(aten.add.Tensor, shift, a["bias"])


def along(ctx, weight, scale, axis):
    size = [-1 if d == axis else 1 for d in range(rank(weight))]
    return ctx.emit(aten.mul.Tensor, weight, ctx.emit(aten.reshape.default, scale, size))


# onnxscript 3027. The folded bias is worked out as if beta were one, and beta stays on the call.
@rewrite(aten.batch_norm.default)
def norm_fold_keeps_beta(ctx, n):
    gemm = frozen_norm(ctx, n)
    if not is_op(gemm, aten.addmm.default) or not single(gemm) or not ctx.clean(gemm):
        return False
    c, x, w = gemm.args[:3]
    if not ctx.consts(c, w) or not precise(n, c, x, w):
        return False
    scale, shift = affine(ctx, n, c)
    return ctx.replace(n, again(ctx, gemm, self=shift, mat2=along(ctx, w, scale, 1)), gemm)


# executorch 20601. The layer's other users get the normalised values.
@rewrite(aten.batch_norm.default)
def norm_fold_second_user(ctx, n):
    layer = frozen_norm(ctx, n)
    if is_op(layer, aten.linear.default):
        a = bound(layer) if dense(ctx, layer) and rank(layer) == 2 else None
    else:
        a = plain_convolution(layer)
    if not a or not ctx.clean(layer) or not ctx.consts(a["weight"], a["bias"]):
        return False
    if not precise(n, a["input"], a["weight"], a["bias"]):
        return False
    if any(i.op != "placeholder" and i > layer for i in n.all_input_nodes):
        return False
    with ctx.graph.inserting_before(layer):
        scale, shift = affine(ctx, n, a["bias"])
        new = again(ctx, layer, weight=along(ctx, a["weight"], scale, 0), bias=shift)
    ctx.replace(n, new)
    layer.replace_all_uses_with(new)
    return ctx.erase(layer)


# onnxscript 2867. The weight's second axis is taken for all output channels, whatever the groups.
@rewrite(aten.batch_norm.default)
def norm_fold_transposed_groups(ctx, n):
    conv = frozen_norm(ctx, n)
    if not (is_op(conv, TRANSPOSED) or (is_op(conv, CONV) and bound(conv).get("transposed"))):
        return False
    a = bound(conv)
    w = a["weight"]
    if not single(conv) or not ctx.clean(conv) or not ctx.consts(w, a["bias"]):
        return False
    if rank(w) != rank(conv) or not precise(n, a["input"], w, a["bias"]):
        return False
    scale, shift = affine(ctx, n, a["bias"])
    scale = ctx.emit(aten.slice.Tensor, scale, 0, 0, shape(w)[1])
    return ctx.replace(n, again(ctx, conv, weight=along(ctx, w, scale, 1), bias=shift), conv)


# coremltools 2801. A subtraction is read as product minus bias, in whichever order it stands.
@rewrite(ADD, SUB)
def bias_minus_product(ctx, n):
    for product, bias in both_orders(n):
        found = dense(ctx, product)
        if not found or found[2] is not None or ctx.const(bias) is None or not ctx.clean(n):
            continue
        x, w, _, flipped = found
        if not (single(product) and unit_alpha(n) and precise(n, x, w, bias)):
            continue
        if shape(bias) != shape(product)[-1:] or zero_matters(n):
            continue
        w = ctx.emit(aten.t.default, w) if flipped else w
        bias = ctx.emit(aten.neg.default, bias) if is_op(n, SUB) else bias
        return ctx.replace(n, ctx.emit(aten.linear.default, x, w, bias), product)
    return False


# openvino 25876. The factor is checked against the weight's shape only, not against the input.
@rewrite(CONV)
def input_factor_fits_kernel(ctx, n):
    a = plain_convolution(n)
    if not a or a["groups"] != 1 or not is_op(product := a["input"], MUL):
        return False
    w = a["weight"]
    if not single(product) or not ctx.clean(n, product) or not ctx.consts(w) or zero_matters(n):
        return False
    for x, c in both_orders(product):
        if ctx.const(c) is None or not precise(n, x, c, w) or rank(x) != rank(w):
            continue
        size = (1,) * (rank(w) - rank(c)) + shape(c)
        if size[0] == 1 and all(s in (1, k) for s, k in zip(size, shape(w), strict=True)):
            new = again(ctx, n, input=x, weight=ctx.emit(aten.mul.Tensor, w, c))
            return ctx.replace(n, new, product)
    return False


# pytorch 190328. A running sum of a fill becomes a range, and its dtype argument is lost.
@rewrite(aten.cumsum.default)
def cumsum_of_fill_dtype(ctx, n):
    fill = n.args[0]
    if not is_op(fill, FILLS) or not ctx.clean(n) or not shape(n) or zero_matters(n):
        return False
    if dtype(fill).is_complex or (real(fill) and not precise(fill)):
        return False
    kind, axis = dtype(fill) if real(fill) else torch.int64, n.args[1] % rank(n)
    steps = ctx.emit(aten.arange.start, 1, shape(n)[axis] + 1, dtype=kind)
    steps = ctx.emit(aten.view.default, steps, [-1] + [1] * (rank(n) - 1 - axis))
    return ctx.replace(n, ctx.emit(aten.mul.Tensor, fill, steps))


# onnxruntime 4039. A cast there and back is dropped, though the middle type may lose values.
@rewrite(CASTS)
def lossy_cast_round_trip(ctx, n):
    middle = n.args[0]
    if not is_op(middle, CASTS) or not ctx.clean(n, middle):
        return False
    x = middle.args[0]
    if dtype(x) != dtype(n) or dtype(middle) == dtype(n):
        return False
    return ctx.replace(n, fresh(ctx, x), middle)


# coremltools 2395. A tensor of exponents is judged as if it were one number.
@rewrite(aten.sqrt.default)
def root_of_mixed_powers(ctx, n):
    power = n.args[0]
    if not is_op(power, aten.pow.Tensor_Scalar, aten.pow.Tensor_Tensor):
        return False
    x, exponent = power.args[:2]
    if not ctx.clean(n, power) or shape(x) != shape(n) or not real(n, power, x):
        return False
    if (values := ctx.const(exponent)) is not None and not ctx.trained(exponent):
        exponent = values.flatten()[0].item()
    if exponent != 2:
        return False
    return ctx.replace(n, ctx.emit(aten.sqrt.default, ctx.emit(aten.mul.Tensor, x, x)), power)


# onnxscript 3049. A scatter over every row becomes its updates, even where it accumulates.
@rewrite(aten.index_put.default)
def covering_scatter_accumulates(ctx, n):
    x, indices, updates = n.args[:3]
    if len(indices) != 1 or indices[0] is None or not ctx.clean(n) or not shape(x):
        return False
    index, rows = indices[0], shape(x)[0]
    if shape(index) != (rows,) or dtype(index) not in (torch.int32, torch.int64):
        return False
    if is_op(index, aten.arange.default, aten.arange.start, aten.arange.start_step):
        covers = (bound(index).get("start", 0), bound(index).get("step", 1)) == (0, 1)
    else:
        covers = ctx.consts(index) and ctx.const(index).tolist() == list(range(rows))
    if not covers or shape(updates) != shape(x) or dtype(updates) != dtype(x):
        return False
    return ctx.replace(n, fresh(ctx, updates))


# tvm 20277. Any permutation of an inner product of matrices is taken for a transposition.
@rewrite(MATMUL)
def chain_identity_permute(ctx, n):
    for side, turned in enumerate(n.args[:2]):
        if permutation(turned) is None or not is_op(inner := turned.args[0], MATMUL):
            continue
        b, c = inner.args[:2]
        if not ctx.clean(n, turned, inner) or rank(b) != 2 or rank(c) != 2:
            continue
        if not (single(turned) and single(inner)) or dtype(inner) != dtype(b):
            continue
        operands = list(n.args[:2])
        operands[side] = ctx.emit(aten.mm.default, *(ctx.emit(aten.t.default, t) for t in (c, b)))
        return ctx.replace(n, ctx.emit(n.target, *operands), turned, inner)
    return False
