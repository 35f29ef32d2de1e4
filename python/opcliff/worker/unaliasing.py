"""Keeps expanded tensors away from the reference's kernels, some of which misread them.

In torch 2.13, `median` along an expanded axis reads memory outside the tensor.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch

from opcliff.torchkit.layouts import shares_storage
from opcliff.worker.channel import Json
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


def _written_out(function: Any, args: Sequence[Any], traits: Traits) -> Sequence[Any]:
    """The arguments, with a full copy of each expanded one if the operator only reads values."""
    if not any(map(_is_expanded, args)) or not _only_reads(function):
        return args
    op = operator_name(function)
    if op in traits.reads_strides or op in traits.writes_silently:
        return args
    return [each.clone() if _is_expanded(each) else each for each in args]


def call_written_out(
    call: Callable[[Sequence[Any], Json], Any],
    function: Any,
    args: Sequence[Any],
    kwargs: Json,
    traits: Traits,
) -> Any:
    """Has `call` run the operator, on copies of the expanded arguments that it only reads."""
    given = _written_out(function, args, traits)
    result = call(given, kwargs)
    if given is args:
        return result
    copies = [each for each, own in zip(given, args, strict=True) if each is not own]
    if not shares_storage(copies, result):
        return result
    # It gave a view though its schema promises none, as `atleast_1d` does. That must be a view of
    # the argument itself, or a later write would miss it.
    return function(*args, **kwargs)
