"""A test backend with no fault. It rounds unlike eager PyTorch: each operator works in float64."""

import torch
from plant import with_hook
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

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


def _in_float64(op, args, kwargs):
    name = op.overloadpacket.__name__
    aliases = op._schema.is_mutable or any(each.alias_info for each in op._schema.returns)
    # A second run would draw other numbers than those of dropout's mask.
    draws_twice = name == "native_dropout"
    if aliases or draws_twice or name in OF_THE_DTYPE or name.startswith("_assert"):
        return op(*args, **kwargs)
    wide_args, wide_kwargs = tree_map_only(torch.Tensor, _widen, (args, kwargs))
    # Eager PyTorch's median misreads an expanded tensor.
    plain = (
        op(args[0].contiguous(), *args[1:], **kwargs) if "median" in name else op(*args, **kwargs)
    )
    try:
        return tree_map(_rounded, plain, op(*wide_args, **wide_kwargs))
    except (RuntimeError, ValueError):
        return plain


class Kernels(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        return _in_float64(func, args, kwargs or {})


def _hook(node, args, kwargs, run):
    result = _in_float64(node.target, args, kwargs)
    for each in tree_leaves(result):
        # The backward pass of eager PyTorch's batch norm misreads some transposed gradients.
        if "norm" in str(node.target) and torch.is_tensor(each) and each.requires_grad:
            each.register_hook(_row_major)
    return result


def _row_major(gradient):
    return None if gradient is None else gradient.clone(memory_format=torch.contiguous_format)


def compile(program):
    return with_hook(program, _hook)
