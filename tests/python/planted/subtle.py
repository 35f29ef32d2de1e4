"""Test backends only: planted faults that rounding, or the case's own values, may hide."""

import torch
from plant import op_name, with_hook


def zeros(program):
    module = program.module()
    return lambda *inputs: torch.zeros_like(module(*inputs))


def one_percent(program):
    """Only in float16, so that no other dtype gives it away."""
    module = program.module()

    def run(*inputs):
        y = module(*inputs)
        return (y.double() * 1.01).half() if y.dtype == torch.float16 else y

    return run


def other_epsilon(program):
    def hook(node, args, kwargs, run):
        return node.target(*args[:2], eps=1e-3) if op_name(node) == "layer_norm" else run()

    return with_hook(program, hook)


def last_odd_term(program):
    """A sum along an axis of odd length leaves out its last term."""

    def hook(node, args, kwargs, run):
        if op_name(node) != "sum" or args[0].shape[-1] % 2 == 0:
            return run()
        return node.target(args[0][..., :-1], *args[1:], **kwargs)

    return with_hook(program, hook)
