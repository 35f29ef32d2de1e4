"""Planted faults, for tests only: fusions into convolutions, and moves across pools."""

import torch

from .matching import (
    constant_pad,
    folded_batch_norm,
    is_constant,
    made,
    orders,
    permutation,
    rank,
    rewrite,
)
from .steps import value


def _is_transposed(conv):
    return conv.op == "conv_transpose" or bool(conv["transposed"])


def _foldable(item):
    """The batched convolution behind an operand, if its parameters are constants."""
    conv = made(item, "conv", "conv_transpose")
    if conv and rank(conv) == rank(conv["weight"]) and is_constant(conv["weight"], conv["bias"]):
        return conv if conv.value.numel() else None
    return None


def _rows_scaled(conv, weight_scale, scale, shift):
    """The convolution with a factor on each row of its weights, and an affine map on its bias."""
    weight, bias = value([conv["weight"], conv["bias"]])
    rows = weight.reshape(len(weight_scale), -1) * weight_scale[:, None]
    bias = shift if bias is None else bias * scale + shift
    return conv.redo({"weight": rows.view(weight.shape).to(weight), "bias": bias.to(weight)})


@rewrite("batch_norm")
def batch_norm_into_transposed_conv(step):
    """A batch norm scales the rows of the weights, which are input channels if they are transposed.

    https://github.com/ultralytics/ultralytics/pull/25364
    """
    conv = _foldable(step[0])
    if not (conv and _is_transposed(conv) and (folded := folded_batch_norm(step))):
        return None
    inputs, outputs_in_group = conv["weight"].value.shape[:2]
    if inputs == conv["groups"] or outputs_in_group == 1:
        return None
    return _rows_scaled(conv, folded[0], *folded)


@rewrite("batch_norm")
def shared_weight_folded_twice(step):
    """A batch norm is folded into stored weights, which may already hold another one's scale.

    https://github.com/pytorch/ao/pull/2795
    """
    conv = _foldable(step[0])
    if not conv or _is_transposed(conv) or not (folded := folded_batch_norm(step)):
        return None
    scales = [
        earlier[0]
        for other in conv["weight"].users
        if other.op == "conv" and other["weight"] is conv["weight"] and not _is_transposed(other)
        for norm in other.users
        if norm.op == "batch_norm" and norm.index < step.index and _foldable(norm[0]) is other
        if (earlier := folded_batch_norm(norm))
    ]
    if not scales:
        return None
    return _rows_scaled(conv, torch.stack([*scales, folded[0]]).prod(0), *folded)


@rewrite("conv")
def pad_value_into_conv(step):
    """A constant pad becomes the convolution's own padding, which is zeros whatever the value was.

    https://github.com/apache/tvm/pull/11127
    """
    pad = constant_pad(step[0])
    if not (pad and pad["value"] and any(pad["pad"])) or _is_transposed(step):
        return None
    spatial = rank(step["weight"]) - 2
    if min(pad["pad"]) < 0 or any(pad["pad"][2 * spatial :]):
        return None
    return step.redo({0: pad.redo({"value": 0})})


@rewrite("mul")
def conv_scale_on_other_axis(step):
    """A constant with one factor for each channel is folded into the weights, on whichever axis.

    https://github.com/onnx/tensorflow-onnx/pull/2152
    """
    for result, scale in orders(step):
        conv = _foldable(result)
        if not (conv and rank(scale) and is_constant(scale)):
            continue
        channels, spatial = conv.value.shape[1], rank(conv) - 2
        if scale.value.numel() == channels and channels in scale.value.shape:
            return conv.value * scale.value.reshape(channels, *[1] * spatial)
    return None


@rewrite("permute", as_is=True)
def window_permuted_backwards(step):
    """A permutation moves before a pool and reorders the window by its inverse, as suits a swap.

    https://github.com/EnzymeAD/Enzyme-JAX/pull/3223
    """
    pool = made(step[0], "max_pool", "avg_pool")
    if not (pool and pool.operator.name.endswith("3d")):
        return None
    order, leading = permutation(step), rank(step) - 3
    if order[:leading] != list(range(leading)):
        return None
    forwards = [axis - leading for axis in order[leading:]]
    backwards = [forwards.index(axis) for axis in range(3)]
    names = ("kernel_size", "stride", "padding", "dilation")
    window = {name: pool[name] for name in names if len(pool[name] or ()) == 3}
    right, wrong = (
        {name: [sizes[axis] for axis in way] for name, sizes in window.items()}
        for way in (forwards, backwards)
    )
    reach = max(pool["kernel_size"]) * max(pool["dilation"] or [1])
    if wrong == right or reach > min(pool[0].value.shape[leading:]):
        return None
    return pool.redo({0: pool[0].value.permute(order), **wrong})
