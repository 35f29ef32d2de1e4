"""Planted faults, for tests only: identities that hold less often than a rewrite assumes."""

import torch
from torch.nn import functional

from .matching import bare, made, orders, rank, rewrite, scalar


@rewrite("cast")
def cast_through_integer(step):
    """The first of two casts on the way to bool is dropped, even one that truncates fractions.

    https://github.com/microsoft/onnxruntime/issues/11994
    """
    middle = made(step[0], "cast")
    if not middle or step.value.dtype != torch.bool or not middle[0].value.is_floating_point():
        return None
    truncates = not (middle.value.is_floating_point() or middle.value.is_complex())
    return middle[0].value.bool() if truncates else None


@rewrite("argmax", "argmin")
def arg_of_flat_function(step):
    """A monotonic function is dropped under argmax or argmin, even one whose flat parts make ties.

    https://github.com/tensorflow/tensorflow/issues/116436
    """
    function = made(step[0], "relu", "relu6", "floor", "ceil", "round", "sign")
    return step.redo({0: function[0].value}) if function else None


@rewrite("maximum")
def steep_leaky_relu(step):
    """The maximum of x and a multiple of x becomes a leaky ReLU, also for a factor above 1.

    https://github.com/openvinotoolkit/openvino/pull/19446
    """
    for x, scaled in orders(step):
        for same, factor in orders(made(scaled, "mul")):
            if bare(same) is bare(x) and (scalar(factor) or 0) > 1:
                return functional.leaky_relu(x.value, scalar(factor))
    return None


@rewrite("index_put", "index_put_", as_is=True)
def accumulating_full_update(step):
    """An update at constant indices that cover every row becomes its values, even if it adds them.

    https://github.com/microsoft/onnxscript/pull/3049
    """
    if not step["accumulate"] or len(step["indices"]) != 1:
        return None
    (index,), values = step["indices"], step["values"].value
    if not (index and index.constant and rank(index) == 1 and values.shape == step.value.shape):
        return None
    is_mask = index.value.dtype in (torch.bool, torch.uint8)
    if is_mask or index.value.tolist() != list(range(len(values))):
        return None
    return step.value.copy_(values)


@rewrite("cumsum", as_is=True)
def cumsum_of_full_dtype(step):
    """The running sum of a filled tensor becomes a range, whose dtype ignores the one asked for.

    https://github.com/pytorch/pytorch/pull/189551
    """
    full = made(step[0], "full", shared=True)
    if not (full and rank(full) and step["dtype"]):
        return None
    new = full.value.cumsum(step["dim"])
    return new if new.dtype != step.value.dtype else None
