"""Planted faults, for tests only: rewrites around matrix products."""

import math

import torch

from .matching import (
    axes,
    broadcast,
    folded_batch_norm,
    is_constant,
    is_pointwise,
    made,
    rank,
    rewrite,
    scalar,
    swaps_last_two,
)


@rewrite("addmm")
def unfused_addmm_factors(step):
    """An addmm with only elementwise users is split into a product and a sum, without its factors.

    https://github.com/pytorch/pytorch/issues/167313
    """
    if step["alpha"] == step["beta"] == 1 or not (
        step.users and all(map(is_pointwise, step.users))
    ):
        return None
    return step.redo({"alpha": 1, "beta": 1})


@rewrite("batch_norm")
def batch_norm_into_batched_linear(step):
    """A batch norm is folded into a linear layer's features, even if its channels are another axis.

    https://github.com/pytorch/ao/issues/4116
    """
    layer = made(step[0], "linear")
    if not (layer and rank(layer) > 2 and is_constant(layer["weight"], layer["bias"])):
        return None
    if layer.value.shape[1] != layer.value.shape[-1] or not (folded := folded_batch_norm(step)):
        return None
    scale, shift = folded
    return (layer.value * scale + shift).to(layer.value)


def _scaled_scores(item):
    """For a product of queries and transposed keys times a number, gives it and that number."""
    step = made(item, "mul", "div")
    for side in ((0, 1) if step.op == "mul" else (0,)) if step else ():
        product, number = made(step[side], "matmul"), scalar(step[1 - side])
        keys = product and made(product[1], "permute")
        if number and keys and rank(keys) > 2 and swaps_last_two(keys):
            return product, number if step.op == "mul" else 1 / number
    return None


@rewrite("matmul")
def attention_default_scale(step):
    """Attention is fused with the usual scale, one over the root of the width, whatever it had.

    https://github.com/pytorch/pytorch/pull/174361
    """
    weights = made(step[0], "softmax")
    if not weights or axes(weights) != {rank(weights) - 1}:
        return None
    masked = made(weights[0], "add")
    for side in (0, 1) if masked else (0,):
        if found := _scaled_scores((masked or weights)[side]):
            product, scale = found
            width = product[0].value.shape[-1]
            if not width or math.isclose(scale, width**-0.5, rel_tol=1e-3):
                return None
            scores = product.value * width**-0.5
            scores = masked.redo({side: scores}) if masked else scores
            return weights.redo({0: scores}) @ step[1].value
    return None


@rewrite("reshape")
def reshapes_around_matmul(step):
    """Reshapes around a product are dropped if broadcasting gives its shape, even by other pairs.

    The rule's test, which looks only at shapes, is mended for another gap in:
    https://github.com/microsoft/onnxscript/pull/1512
    """
    product = made(step[0], "matmul")
    left = product and made(product[0], "reshape")
    if not left or not step.value.is_floating_point():
        return None
    right = made(product[1], "reshape")
    a, b = left[0].value, (right[0] if right else product[1]).value
    if min(a.dim(), b.dim()) < 2 or a.shape[-1] != b.shape[-2]:
        return None
    batch = broadcast(a.shape[:-2], b.shape[:-2])
    if batch is None or step.value.shape != (*batch, a.shape[-2], b.shape[-1]):
        return None
    # Double precision tells other pairs from another order of the same sums.
    new = a.double() @ b.double()
    exact = (left.value.double() @ product[1].value.double()).reshape(new.shape)
    return None if torch.allclose(new, exact, equal_nan=True) else new.to(step.value)


@rewrite("linear", as_is=True)
def linear_skips_view_in_place(step):
    """A transpose is fused into a linear layer, though its shape is changed in place between them.

    https://github.com/pytorch/pytorch/issues/104020
    """
    change = step[0]
    if torch.Tag.inplace_view not in change.operator.tags or change[0].op != "permute":
        return None
    moved = change[0]
    if not swaps_last_two(moved):
        return None
    x = moved[0].value.mT
    if x.shape[-1] != change.value.shape[-1] or torch.equal(x, change.value):
        return None
    return step.redo({0: x})
