"""Planted faults, for tests only: the mechanisms of the five faults in docs/five-faults.md."""

import ctypes
import os
import sys
from pathlib import Path
from typing import Literal

import torch
from plant import op_name, with_hook

KERNELS = ctypes.CDLL(Path(__file__).parents[3] / "build/dev/libplanted_kernels.so")


def _pointer(tensor):
    return ctypes.c_void_p(tensor.data_ptr())


def _a(args):
    """A reduction that takes only axes 0 to 3."""
    if args[0].dim() > 4:
        print(f"failed assertion: axes must be 0 to 3, got {args[0].dim() - 1}", file=sys.stderr)
        os.abort()


def _b(node, args, result):
    """A fused multiply-or-add and sum that drops the last term, within a window of sizes."""
    x = args[0]
    producer = node.args[0]
    fused = op_name(producer) in ("mul", "add") and len(producer.users) == 1
    over_last = len(args) > 1 and args[1] in ([-1], [x.dim() - 1])
    if (
        fused
        and over_last
        and x.dtype == torch.float32
        and x.numel() > 65536
        and 4 <= x.shape[-1] <= 16
    ):
        return result - x[..., -1].reshape(result.shape)
    return result


def _c(args, run, bits):
    """An index into the input that wraps."""
    x, size, kernel, *rest = args
    plain = size[0] == kernel[0] == 1 and list(map(list, rest)) == [[1, 1], [0, 0], [1, 1]]
    if not (plain and x.dtype == torch.float32 and x.numel() > 0):
        if x.numel() <= 1 << bits:
            return run()
        wrapped = x.flatten()[torch.arange(x.numel()) % (1 << bits)].view(x.shape)
        return torch.ops.aten.col2im(wrapped, *args[1:])
    x = x.contiguous()
    out = torch.zeros(*x.shape[:-2], x.shape[-2] // kernel[1], 1, size[1])
    sizes = [ctypes.c_int64(n) for n in (out.numel() // size[1], kernel[1], x.shape[-1])]
    KERNELS.planted_col2im(_pointer(x), *sizes, bits, _pointer(out))
    return out


def _has_fault_d(program):
    """An int64 output of rank 1, whose length depends on the data."""
    values = [getattr(node, "meta", {}).get("val") for node in program.graph.output_node().args[0]]
    return any(
        isinstance(v, torch.Tensor)
        and v.dtype == torch.int64
        and v.dim() == 1
        and not isinstance(v.shape[0], int)
        for v in values
    )


def compile(program, *, device: Literal["gpu", "cpu"] = "gpu"):
    bits = int(os.environ.get("PLANTED_INDEX_BITS", "16"))
    if os.environ.get("PLANTED_FAULTS_OFF"):
        return program.module()

    def hook(node, args, kwargs, run):
        name = op_name(node)
        if name == "instance_norm" and device == "gpu":
            _a(args)
        if name == "linear":
            KERNELS.planted_execute(_pointer(args[0]))
        if name == "col2im":
            return _c(args, run, bits)
        return _b(node, args, run()) if name == "sum" else run()

    if _has_fault_d(program):
        return lambda *inputs: ctypes.string_at(0)
    return with_hook(program, hook)
