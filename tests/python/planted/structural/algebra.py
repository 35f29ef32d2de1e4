"""Planted faults, for tests only: identities that hold less often than a rewrite assumes."""

import torch

from .matching import (
    axes,
    broadcast,
    is_constant,
    is_pointwise,
    joined_axis,
    made,
    orders,
    rank,
    rewrite,
    scalar,
)
from .steps import Step


@rewrite("amax", "amin", "max", "min", as_is=True)
def extreme_of_long_parts(step):
    """The extreme of two joined tensors is taken elementwise, even if they are longer than 1.

    https://github.com/openvinotoolkit/openvino/pull/33792
    """
    cat = made(step[0], "cat")
    if not (cat and len(cat[0]) == 2 and isinstance(step.value, torch.Tensor)):
        return None
    axis, (a, b) = joined_axis(cat), (part.value for part in cat[0])
    if axes(step) != {axis} or cat.value.shape[axis] <= 2 or not (a.numel() and b.numel()):
        return None
    if broadcast(a.shape, b.shape) is None:
        return None
    return torch.maximum(a, b) if step.op in ("amax", "max") else torch.minimum(a, b)


@rewrite("mul")
def integer_division_regrouped(step):
    """(x / a) * b becomes (x * b) / a, also where the division drops a remainder.

    https://github.com/EnzymeAD/Enzyme-JAX/pull/2560
    """
    if step.value.is_floating_point() or step.value.is_complex():
        return None
    for side in (0, 1):
        quotient = made(step[side], "div_rounded", "floor_divide")
        if not (quotient and rank(quotient[0]) and scalar(quotient[1]) and scalar(step[1 - side])):
            continue
        if quotient[0].value.dtype == step.value.dtype:
            return quotient.redo({0: step.redo({side: quotient[0].value})})
    return None


def _gate_input(item):
    """The x of sigmoid(x) or of tanh(softplus(x))."""
    if outer := made(item, "tanh"):
        inner = made(outer[0], "softplus")
        return inner and inner[0]
    gate = made(item, "sigmoid")
    return gate and gate[0]


@rewrite("mul")
def swish_of_sibling(step):
    """A gated product is fused as swish or mish if one step made both inputs, even as two results.

    https://github.com/tensorflow/tensorflow/pull/61334
    """
    for side in (0, 1):
        x = made(step[side], "getitem", shared=True)
        gated = made(_gate_input(step[1 - side]), "getitem", shared=True)
        if x and gated and x[0] is gated[0] and x[1] != gated[1]:
            return step.redo({side: gated.value}) if x.value.shape == gated.value.shape else None
    return None


def _is_weight(item):
    return isinstance(item, Step) and item.op == "placeholder" and item.constant


def _connected_weights(step):
    """The weights of the model that the step is in, in order. A graph may hold several models."""
    found, pending = {step}, [step]
    while pending:
        last = pending.pop()
        fresh = {other for other in (*last.operands, *last.users) if other.op != "output"} - found
        found |= fresh
        pending += fresh
    return sorted(filter(_is_weight, found), key=lambda weight: weight.index)


@rewrite(as_is=True)
def equal_weights_of_two_dtypes(step):
    """Weights with equal values are merged into the first of them, whatever their dtypes.

    https://github.com/pytorch/executorch/pull/11781
    """
    own = {name: item for name, item in step.given.items() if _is_weight(item)}
    if not (own and is_pointwise(step)) or step.private_write:
        return None
    weights, changes = _connected_weights(step), {}
    for name, weight in own.items():
        for twin in weights[: weights.index(weight)]:
            if twin.value.shape == weight.value.shape and (twin.value == weight.value).all():
                changes[name] = twin.value
                break
    if all(new.dtype == own[name].value.dtype for name, new in changes.items()):
        return None
    new = step.redo(changes)
    return new if new.dtype != step.value.dtype else None


def _is_per_channel(item, channels):
    shapes = ((channels, 1, 1), (1, channels, 1, 1))
    return rank(item) and is_constant(item) and item.value.shape in shapes


@rewrite("add", as_is=True)
def affine_that_adds_channels(step):
    """A scale and a shift for each channel become a batch norm, which cannot broadcast its input.

    https://github.com/apple/coremltools/issues/2020
    """
    if rank(step) != 4 or (channels := step.value.shape[1]) < 2:
        return None
    for scaled, shift in orders(step):
        for x, scale in orders(made(scaled, "mul")):
            if (
                rank(x) == 4
                and x.value.shape[1] == 1
                and _is_per_channel(scale, channels)
                and _is_per_channel(shift, channels)
            ):
                return step.value[:, :1].clone()
    return None
