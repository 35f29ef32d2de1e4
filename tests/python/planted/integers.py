"""Test backends only: quantised programs as integer kernels run them, and with planted faults.

The right one rounds unlike eager PyTorch, as real kernels do: it holds a bias in integers, works in
float64 between quantisations, and rounds a half away from zero.
"""

from typing import Literal

import torch
from float64 import _in_float64
from plant import op_name, with_hook

WEIGHTED = ("linear", "conv1d", "conv2d", "conv3d")


def _scale_of(node, module):
    """Of the operator that dequantises into `node`, if that is known beforehand."""
    if not op_name(node).startswith("dequantize_per"):
        return None
    scale = node.args[1]
    if isinstance(scale, float):
        return torch.tensor(scale, dtype=torch.float64)
    return module.get_buffer(scale.target).double() if scale.op == "get_attr" else None


def _with_integer_bias(node, args):
    if op_name(node) not in WEIGHTED or len(args) < 3 or args[2] is None:
        return args
    scales = [_scale_of(each, node.graph.owning_module) for each in node.args[:2]]
    if None in scales:
        return args
    step = scales[0] * scales[1]
    return (*args[:2], ((args[2] / step).round() * step).to(args[2].dtype), *args[3:])


def _quantise(args, fault):
    value, scale, zero, least, most, dtype = args
    exact = value.double() / scale
    steps = (exact.floor() if fault == "truncates" else (exact + exact.sign() / 2).trunc()) + zero
    if fault == "wraps":
        return steps.long().to(dtype)
    return steps.clamp(least, most - 31 if fault == "saturates_early" else most).to(dtype)


def compile(
    program,
    *,
    fault: Literal[
        "none",
        "zero_point",
        "input_zero_point",
        "first_scale",
        "one_scale",
        "wraps",
        "saturates_early",
        "truncates",
    ] = "none",
):
    names = [(node.name, op_name(node)) for node in program.graph.nodes]
    values = [name for name, op in names if op == "dequantize_per_tensor"]
    weights = [name for name, op in names if op == "dequantize_per_channel"]

    def hook(node, args, kwargs, run):
        if op_name(node) == "quantize_per_tensor":
            return _quantise(args, fault)
        if "quantize" not in op_name(node):
            return _in_float64(node.target, _with_integer_bias(node, args), kwargs)
        args = list(args)
        if [node.name] == {"zero_point": values[-1:], "input_zero_point": values[:1]}.get(fault):
            args[2] += 1
        if fault == "first_scale" and node.name == weights[-1]:
            args[1] = args[1][:1].expand_as(args[1])
        if fault == "one_scale" and node.name == weights[-1]:
            args[1] = torch.cat([args[1][:-1], args[1][-1:] * 1.125])
        return node.target(*args, **kwargs)

    return with_hook(program, hook)


def plant(adapter):
    """Leaves an adapter its quantiser, and runs what that gives as the right backend does."""
    from opcliff.backends.base import Adapter, Loaded
    from opcliff.backends.common.arrays import flatten

    adapter.export, adapter.warm_up = Adapter.export, Adapter.warm_up
    adapter.convert = lambda self, program, inputs: compile(program)
    adapter.load = lambda self, run: Loaded(lambda inputs: flatten(run(*inputs)))
