"""Where a tensor's elements lie in memory. The engine's side of this is src/tensor/strides.h."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch


def _extent(shape: Sequence[int], strides: Sequence[int]) -> int:
    return 1 + sum(max(size - 1, 0) * step for size, step in zip(shape, strides, strict=True))


def strided(tensor: torch.Tensor, strides: Sequence[int], offset: int) -> torch.Tensor:
    """A copy with these strides, and zeros in its gaps. A stride of 0 repeats the first values."""
    shape = [n if step else min(n, 1) for n, step in zip(tensor.shape, strides, strict=True)]
    # What lies before the offset is never touched, and so takes no memory.
    storage = tensor.new_empty(offset + _extent(shape, strides))
    storage[offset:].zero_()
    storage.as_strided(shape, strides, offset).copy_(tensor[tuple(map(slice, shape))])
    return storage.as_strided(tensor.shape, strides, offset).detach()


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
