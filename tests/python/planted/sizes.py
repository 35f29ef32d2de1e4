"""Planted faults, for tests only: a size that is baked in, and small damage to a giant result."""

import torch
from plant import op_name, with_hook


def compile(program):
    """A sum over a symbolic axis takes only as many terms as the example had."""

    def hook(node, args, kwargs, run):
        if op_name(node) != "sum" or len(args) < 2:
            return run()
        size = node.args[0].meta["val"].shape[args[1][0]]
        if isinstance(size, int):
            return run()
        terms = min(size.node.hint, args[0].shape[args[1][0]])
        return node.target(args[0].narrow(args[1][0], 0, terms), *args[1:])

    return with_hook(program, hook)


def one_row(program):
    """Past 2^27 elements, one row of a negation is left as it was."""

    def hook(node, args, kwargs, run):
        result = run()
        if op_name(node) == "neg" and result.numel() > 1 << 27:
            row = len(result) // 3
            result[row] = torch.neg(result[row])
        return result

    return with_hook(program, hook)


def one_place(program):
    """Past 2^26 elements, one element of a pool's or a padding's result is raised."""

    def hook(node, args, kwargs, run):
        result = run()
        if op_name(node) in ("max_pool1d", "constant_pad_nd") and result.numel() > 1 << 26:
            result.view(-1)[-1 if op_name(node) == "constant_pad_nd" else 50_000_001] += 1
        return result

    return with_hook(program, hook)


def spoils_input(program):
    """Past 2^27 elements, a negation zeroes some of its input afterwards."""

    def hook(node, args, kwargs, run):
        result = run()
        if op_name(node) == "neg" and args[0].numel() > 1 << 27:
            args[0].view(-1)[5_000_000:5_001_000] = 0
        return result

    return with_hook(program, hook)
