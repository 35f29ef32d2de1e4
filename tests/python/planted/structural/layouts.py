"""Planted faults, for tests only: rewrites that lose track of axes or of the order of elements."""

from itertools import zip_longest

import torch
from torch.nn import functional

from .matching import (
    broadcast,
    constant_pad,
    is_constant,
    joined_axis,
    listed_axes,
    made,
    permutation,
    rank,
    rewrite,
    swaps_last_two,
)
from .steps import value


def _removes_its_axes(squeeze):
    if squeeze["dim"] in (None, []):
        return False
    return rank(squeeze[0]) - rank(squeeze) == len(listed_axes(squeeze))


@rewrite("squeeze", as_is=True)
def squeezes_from_the_end(step):
    """Two squeezes merge by shifting the second's axes past the first's, as if none were negative.

    https://github.com/onnx/optimizer/issues/35
    """
    first = made(step[0], "squeeze")
    if not (first and _removes_its_axes(first) and _removes_its_axes(step)):
        return None
    later = listed_axes(step)
    for removed in sorted(listed_axes(first)):
        later = [axis + (removed <= axis) for axis in later]
    merged = {axis % rank(first[0]) for axis in listed_axes(first) + later}
    new = first[0].value.squeeze(tuple(merged))
    return new if new.shape != step.value.shape else None


@rewrite("cat")
def nested_cat_appended(step):
    """The parts of an inner join are appended to the outer one's, wherever the inner one stood.

    https://github.com/onnx/onnx/issues/2436
    """
    axis = joined_axis(step)
    for place, part in enumerate(step[0][:-1] if axis is not None else ()):
        if joined_axis(made(part, "cat")) == axis:
            return torch.cat(value([*step[0][:place], *step[0][place + 1 :], part]), axis)
    return None


@rewrite("permute")
def permutations_composed_backwards(step):
    """Two permutations become one, composed in an order that is right only if they commute.

    https://github.com/onnx/onnx/issues/2446
    """
    first = made(step[0], "permute")
    if not first:
        return None
    inner, outer = permutation(first), permutation(step)
    merged = [outer[axis] for axis in inner]
    return first[0].value.permute(merged) if merged != [inner[axis] for axis in outer] else None


@rewrite("permute")
def power_between_permutations(step):
    """Permutations cancel across a power as across a unary step, even if its exponent has axes.

    https://github.com/apple/coremltools/pull/2784
    """
    power = made(step[0], "pow")
    first = power and made(power[0], "permute")
    if not (first and rank(power[1]) and is_constant(power[1]) and rank(first) == rank(step)):
        return None
    inner, x, exponent = permutation(first), first[0].value, power[1].value
    if [inner[axis] for axis in permutation(step)] != list(range(rank(step))):
        return None
    if broadcast(x.shape, exponent.shape) != x.shape or power.value.shape != first.value.shape:
        return None
    if torch.equal(exponent.expand(x.shape).permute(inner), exponent.expand(first.value.shape)):
        return None
    return power.redo({0: x})


@rewrite("permute")
def transpose_ignores_reshape(step):
    """A reshape is fused into a transpose, which swaps the last two axes of the tensor as stored.

    https://github.com/Xilinx/finn/pull/1649
    """
    reshape = made(step[0], "reshape")
    if not (reshape and rank(reshape[0]) > 1 and swaps_last_two(step)):
        return None
    stored = reshape[0].value
    if stored.shape[-2:] == reshape.value.shape[-2:]:
        return None
    return stored.mT.reshape(step.value.shape)


@rewrite("pad")
def crop_and_pad_merged(step):
    """Two pads with one value add their widths, so a pad gives back what a negative one cut off.

    https://github.com/NVIDIA/Fuser/pull/2490
    """
    first = constant_pad(step, shared=True) and constant_pad(step[0])
    if not first or (first["value"] or 0) != (step["value"] or 0):
        return None
    sides = list(zip_longest(first["pad"], step["pad"], fillvalue=0))
    if min(step["pad"], default=0) < 0 or not any(crop < 0 < width for crop, width in sides):
        return None
    return functional.pad(first[0].value, [sum(side) for side in sides], value=step["value"])
