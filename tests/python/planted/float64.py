"""A test backend with no fault. It rounds unlike eager PyTorch: each operator works in float64."""

import torch
from plant import op_name, with_hook
from torch.utils._pytree import tree_map, tree_map_only

# What these give depends on the dtype itself: its bits, its limits or its epsilon.
OF_THE_DTYPE = {"nextafter", "nan_to_num", "view", "rms_norm", "frexp", "to", "_to_copy", "type_as"}


def _widen(tensor):
    """Always a copy, as batch norm would otherwise update its statistics twice."""
    if tensor.is_complex():
        return tensor.to(torch.complex128, copy=True)
    return tensor.to(torch.float64, copy=True) if tensor.is_floating_point() else tensor


def _rounded(plain, wide):
    is_float = isinstance(plain, torch.Tensor) and (plain.is_floating_point() or plain.is_complex())
    return torch.empty_like(plain).copy_(wide) if is_float and plain.shape == wide.shape else plain


def compile(program):
    def hook(node, args, kwargs, run):
        schema = node.target._schema
        aliases = schema.is_mutable or any(each.alias_info for each in schema.returns)
        if aliases or op_name(node) in OF_THE_DTYPE or op_name(node).startswith("_assert"):
            return run()
        wide_args, wide_kwargs = tree_map_only(torch.Tensor, _widen, (args, kwargs))
        # Eager PyTorch's median misreads an expanded tensor.
        plain = (
            node.target(args[0].contiguous(), *args[1:], **kwargs)
            if "median" in op_name(node)
            else run()
        )
        try:
            return tree_map(_rounded, plain, node.target(*wide_args, **wide_kwargs))
        except (RuntimeError, ValueError):
            return plain

    return with_hook(program, hook)
