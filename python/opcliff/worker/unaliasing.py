"""Keeps expanded tensors away from the reference's kernels, some of which misread them.

In torch 2.13, `median` along an expanded axis reads memory outside the tensor.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import torch

from opcliff.worker.encoding import operator_name
from opcliff.worker.traits import Traits

_MOST_ELEMENTS = 1 << 26


def _is_expanded(value: Any) -> bool:
    return (
        isinstance(value, torch.Tensor)
        and value.layout == torch.strided
        and not value.is_nested
        and 0 in value.stride()
        and value.numel() <= _MOST_ELEMENTS
        and any(
            step == 0 and size > 1 for size, step in zip(value.shape, value.stride(), strict=True)
        )
    )


@functools.cache
def _only_reads(function: Any) -> bool:
    if isinstance(function, torch._ops.OpOverloadPacket):
        return all(_only_reads(getattr(function, each)) for each in function.overloads())
    return all(
        each.alias_info is None for each in function._schema.arguments if not each.kwarg_only
    )


def written_out(function: Any, args: Sequence[Any], traits: Traits) -> Sequence[Any]:
    """The arguments, with a full copy of each expanded one if the operator only reads values."""
    if not any(map(_is_expanded, args)) or not _only_reads(function):
        return args
    op = operator_name(function)
    if op in traits.reads_strides or op in traits.writes_silently:
        return args
    return [each.clone() if _is_expanded(each) else each for each in args]
