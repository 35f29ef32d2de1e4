"""Where a tensor's elements lie in memory. The engine's side of this is src/tensor/strides.h."""

from __future__ import annotations

from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from typing import Any

import torch

_PLAIN = (torch.Tensor, torch.nn.Parameter)


def _extent(shape: Sequence[int], strides: Sequence[int]) -> int:
    return 1 + sum(max(size - 1, 0) * step for size, step in zip(shape, strides, strict=True))


def plain_strides(shape: Sequence[int], channels_last: bool = False) -> tuple[int, ...]:
    """Those of a dense tensor, on axes of length 1 too."""
    layout = torch.channels_last if len(shape) == 4 else torch.channels_last_3d
    form = layout if channels_last else torch.contiguous_format
    return torch.empty(tuple(shape), device="meta", memory_format=form).stride()


@dataclass(frozen=True)
class Placement:
    """Where a tensor lies in its storage, in elements."""

    shape: Sequence[int]
    strides: Sequence[int]
    offset: int = 0
    #: Two of its elements may share a place, other than along an axis of stride 0.
    overlaps: bool = False

    @property
    def end(self) -> int:
        return self.offset + _extent(self.shape, self.strides)

    def view(self, storage: torch.Tensor) -> torch.Tensor:
        return storage.as_strided(tuple(self.shape), tuple(self.strides), self.offset)

    def write(self, storage: torch.Tensor, values: torch.Tensor) -> None:
        """A stride of 0 takes the first values, and any other shared place the last."""
        shape = [n if step else min(n, 1) for n, step in zip(self.shape, self.strides, strict=True)]
        values = values[tuple(map(slice, shape))]
        own = Placement(shape, self.strides, self.offset)
        if self.overlaps and not values.is_meta:
            # Threads may write in any order, so each writer of a place gets the same value.
            places = own.view(torch.arange(own.end)).flatten()
            order = torch.arange(len(places))
            last = order.new_zeros(own.end).scatter_reduce_(0, places, order, "amax")
            values = values.flatten()[last[places]].view(shape)
        own.view(storage).copy_(values)


def storage_for(like: torch.Tensor, placements: Sequence[Placement]) -> torch.Tensor:
    """Zeros. What lies before the first offset is never touched, and so takes no memory."""
    storage = like.new_empty(max(each.end for each in placements))
    storage[min(each.offset for each in placements) :].zero_()
    return storage


def placed(tensor: torch.Tensor, placement: Placement) -> torch.Tensor:
    """A copy that lies there, with zeros in its gaps."""
    storage = storage_for(tensor, [placement])
    placement.write(storage, tensor)
    return placement.view(storage).detach()


def memory_of(tensor: torch.Tensor) -> range:
    """The addresses from its first element to its last."""
    if tensor.layout != torch.strided or tensor.is_nested or tensor.numel() == 0:
        return range(0)
    first = tensor.data_ptr()
    return range(first, first + _extent(tensor.shape, tensor.stride()) * tensor.element_size())


def storages_of(values: Iterable[Any]) -> set[int]:
    """The addresses of the storages of the plain tensors among them, those in lists too."""
    found: set[int] = set()
    for each in values:
        if isinstance(each, (list, tuple)):
            found |= storages_of(each)
        elif type(each) in _PLAIN and each.layout == torch.strided and not each.is_nested:
            found.add(each.untyped_storage().data_ptr())
    return found - {0}


def shares_storage(a: Any, b: Any) -> bool:
    return not storages_of([a]).isdisjoint(storages_of([b]))


def view_of(tensor: torch.Tensor, weights: Set[int] = frozenset()) -> list[Any]:
    """A View of src/oracle/evaluation.h. `weights` are their `storages_of`."""
    memory = memory_of(tensor)
    in_weight = bool(weights and memory) and not weights.isdisjoint(storages_of([tensor]))
    strides = tensor.stride() if memory else []
    return [memory.start, memory.stop, strides, tensor.requires_grad, in_weight]


def moved(tensor: torch.Tensor, device: str) -> torch.Tensor:
    """The tensor on a device. Unlike `Tensor.to`, this keeps gaps, expanded axes and the offset."""
    extent = _extent(tensor.shape, tensor.stride()) + int(tensor.storage_offset())
    if device == "cpu" or tensor.numel() in (0, extent):
        return tensor.to(device)
    storage = tensor.as_strided([extent], [1], 0).to(device)
    return storage.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset()).detach()


def describe(tensor: torch.Tensor, with_offset: bool) -> dict[str, Any]:
    """A tensor's layout for the engine; empty if it is row-major, on axes of length 1 too."""
    if tensor.layout != torch.strided or tensor.numel() == 0:
        return {}
    offset = tensor.storage_offset() if with_offset else 0

    def has(layout: torch.memory_format) -> bool:
        plain = torch.empty(tensor.shape, device="meta", memory_format=layout)
        return offset == 0 and tensor.stride() == plain.stride()

    if has(torch.contiguous_format):
        return {}
    layout = {4: torch.channels_last, 5: torch.channels_last_3d}.get(tensor.dim())
    if layout is not None and not tensor.is_contiguous() and has(layout):
        return {"channels_last": True}
    return {"strides": list(tensor.stride()), "offset": offset}
