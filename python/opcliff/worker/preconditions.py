"""Checks the sizes that some of eager PyTorch's kernels take on trust, and then overrun."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch

from opcliff.worker.channel import Json
from opcliff.worker.traits import Traits


def _fits_its_channels(op: str, args: Sequence[Any], kwargs: Json) -> bool:
    shape, parameters = args[0].shape, list(filter(torch.is_tensor, args[1:5]))
    if "_weight_norm" not in op:
        return all(each.shape == shape[1:2] for each in parameters)
    axis = args[2] if len(args) > 2 else kwargs.get("dim", 0)
    # Along any other axis, the gain is broadcast.
    is_fused = axis in (0, len(shape) - 1) and len(shape) > 0
    return not is_fused or all(each.numel() == shape[axis] for each in parameters)


def _has_a_value_for_each_key(args: Sequence[Any], kwargs: Json) -> bool:
    given = dict(zip(("query", "key", "value"), args, strict=False)) | kwargs
    return len({given[x].shape[-2:-1] for x in ("key", "value") if x in given}) < 2


def _has_a_window_of_padding(pool: Callable[..., Any], args: Sequence[Any], kwargs: Json) -> bool:
    """Its index lies outside the input, and the backward pass writes there."""
    pooled = pool(torch.zeros_like(args[0]), *args[1:], **kwargs)
    return bool((pooled if torch.is_tensor(pooled) else pooled[0]).any())


def check_sizes(
    op: str, function: Callable[..., Any], args: Sequence[Any], kwargs: Json, traits: Traits
) -> None:
    if op not in traits.trusts_shapes or not args or not torch.is_tensor(args[0]):
        return
    if "attention" in op:
        if not _has_a_value_for_each_key(args, kwargs):
            raise ValueError(f"{op} needs as many values as keys")
    elif "_backward" in op:
        planes = slice(-3 if "3d" in op else -2)
        if len(args) > 1 and args[0].shape[planes] != args[1].shape[planes]:
            raise ValueError(f"{op} needs a gradient for each plane of its input")
    elif "pool" in op:
        is_differentiated = args[0].requires_grad and not args[0].is_meta
        if is_differentiated and _has_a_window_of_padding(function, args, kwargs):
            raise ValueError(f"{op} has no gradient where a window holds only padding")
    elif not _fits_its_channels(op, args, kwargs):
        raise ValueError(f"{op} needs one value of each parameter for each channel")
