"""Planted faults, for tests only: fusions into convolutions and pools."""

import math

import torch
from torch.nn import functional

from .matching import folded_batch_norm, is_constant, made, orders, rank, rewrite
from .steps import value

_CONVOLUTIONS = ("conv", "conv_transpose")
_ACTIVATIONS = ("relu", "relu6", "hardtanh")


def _zero_pad(item, spatial):
    """A step that pads with zeros, on the last `spatial` axes only."""
    pad = made(item, "pad")
    if not pad or pad["mode"] not in (None, "constant") or pad["value"]:
        return None
    return pad if any(pad["pad"]) and not any(pad["pad"][2 * spatial :]) else None


def _pad_before_pool(step):
    spatial = int(step.operator.name.partition("pool")[2][0])
    pad = _zero_pad(step[0], spatial)
    return pad if pad and min(pad["pad"]) >= 0 and pad.value.is_floating_point() else None


@rewrite("div", "mul")
def constant_over_conv(step):
    """A division by a constant is folded into the weights, also where the constant is on top.

    https://github.com/apple/coremltools/pull/2776
    """
    forms = [(step[0], step[1])]
    if step.op == "mul":
        inverses = [(top, made(other, "reciprocal")) for top, other in orders(step)]
        forms = [(top, inverse[0]) for top, inverse in inverses if inverse]
    for top, bottom in forms:
        conv = made(bottom, *_CONVOLUTIONS)
        if not conv or not is_constant(top, conv["weight"], conv["bias"]):
            continue
        shape = list(top.value.shape) if rank(top) else []
        channel = 1 - rank(conv["weight"])
        if math.prod(shape) == 1 or (len(shape) >= -channel and shape[channel] == math.prod(shape)):
            return conv.value / value(top)
    return None


@rewrite("conv")
def conv_activation_second_user(step):
    """An activation is fused into its convolution, whose other users then see it too.

    https://github.com/pytorch/executorch/pull/17430
    """
    for user in step.users if len(step.users) > 1 else ():
        if user.op in _ACTIVATIONS:
            return user.redo({0: step.value})
    return None


@rewrite("batch_norm")
def batch_norm_past_activation(step):
    """A batch norm is folded into a convolution that already has an activation fused after it.

    https://github.com/pytorch/glow/pull/5898
    """
    activation = made(step[0], *_ACTIVATIONS)
    conv = activation and made(activation[0], "conv")
    if conv and is_constant(conv["weight"], conv["bias"]) and folded_batch_norm(step):
        return activation.redo({0: step.redo({0: conv.value})})
    return None


@rewrite("max_pool")
def zero_pad_into_max_pool(step):
    """Padding with zeros becomes the pool's own padding, which never wins a maximum.

    https://github.com/onnx/optimizer/pull/318
    """
    pad = _pad_before_pool(step)
    return step.redo({0: pad.redo({"value": -math.inf})}) if pad else None


@rewrite("avg_pool")
def pad_into_avg_pool(step):
    """Padding with zeros becomes the pool's own padding, even if the pool does not count that.

    https://github.com/microsoft/onnxruntime/pull/23190
    """
    pad = _pad_before_pool(step)
    if not pad or step["count_include_pad"] or step["divisor_override"]:
        return None
    return step.value / step.redo({0: pad.redo({0: torch.ones_like(pad[0].value)})})


@rewrite("conv")
def crop_into_conv(step):
    """A negative pad is added to the convolution's padding, so cropped elements replace zeros.

    https://github.com/openxla/xla/issues/48715
    """
    spatial = rank(step["weight"]) - 2
    pad, own = _zero_pad(step[0], spatial), step["padding"]
    if not pad or step["transposed"] or isinstance(own, str):
        return None
    own = list(own) * spatial if len(own) == 1 else own
    # A pad lists both sides of each axis, from the last axis backwards.
    outer = [amount for amount in reversed(own) for _ in range(2)]
    inner = (pad["pad"] + [0] * len(outer))[: len(outer)]
    sides = list(zip(inner, outer, strict=True))
    if not any(crop < 0 < amount for crop, amount in sides):
        return None
    padded = functional.pad(pad[0].value, [crop + amount for crop, amount in sides])
    return step.redo({0: padded, "padding": [0] * spatial})
