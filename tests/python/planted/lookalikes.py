"""Planted faults, for tests only: different causes that show in much the same way."""

import os

import torch
from plant import op_name, with_hook


def eight_bits(program):
    """In 8 bits, `bitwise_or` always gives the largest value, and `roll` loses its lowest bit."""

    def hook(node, args, kwargs, run):
        result = run()
        if getattr(result, "dtype", None) not in (torch.int8, torch.uint8):
            return result
        if op_name(node) == "bitwise_or":
            return torch.full_like(result, torch.iinfo(result.dtype).max)
        return result >> 1 << 1 if op_name(node) == "roll" else result

    return with_hook(program, hook)


def spreading(program):
    """`tril` is wrong in float16; and from the second release on, in float64 too."""
    broken = {torch.float16}
    if os.environ.get("PLANTED_RELEASE") == "2":
        broken.add(torch.float64)

    def hook(node, args, kwargs, run):
        result = run()
        return result + 1 if op_name(node) == "tril" and result.dtype in broken else result

    return with_hook(program, hook)


def wide_rows(program):
    """`tanh` is wrong on rows of more than 32 elements."""

    def hook(node, args, kwargs, run):
        result = run()
        wide = op_name(node) == "tanh" and result.dim() > 0 and result.shape[-1] > 32
        return result + 1 if wide else result

    return with_hook(program, hook)
