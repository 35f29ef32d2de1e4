"""Giant inputs that take little memory, because one block of values is mapped over and over.

A few patches of other values are mapped on top. src/tensor/periodic.h is the engine's side of this.
"""

from __future__ import annotations

import itertools
import math
import mmap
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from opcliff.torchkit import shared


@dataclass(frozen=True)
class Tiles:
    """What a periodic tensor is made of. Sizes are in elements."""

    #: The block, and then each patch.
    source: torch.Tensor
    shape: Sequence[int]
    period: int
    patch: int
    patch_starts: Sequence[int]

    def pieces(self) -> list[tuple[int, int, int]]:
        """Each block and then each patch, as its start, its size, and its offset in `source`."""
        count = math.prod(self.shape)
        blocks = [(start, self.period, 0) for start in range(0, count, self.period)]
        patches = [
            (start, self.patch, self.period + i * self.patch)
            for i, start in enumerate(self.patch_starts)
        ]
        return [(start, min(size, count - start), at) for start, size, at in blocks + patches]

    def changed(self, change: Callable[[torch.Tensor], torch.Tensor]) -> Tiles:
        """The same tensor after `change`, which must be elementwise."""
        return replace(self, source=change(self.source))

    def mapped(self) -> torch.Tensor:
        """A private tensor, which takes memory only where it is written to."""
        width = self.source.element_size()
        region = shared.reserve(math.prod(self.shape) * width)
        tensor = torch.frombuffer(region, dtype=self.source.dtype).view(self.shape).detach()
        files: list[int] = []
        shared.write([self.source], files)
        try:
            for start, size, at in self.pieces():
                shared.lay(
                    region, start * width, size * width, files[0], at * width, mmap.MAP_PRIVATE
                )
        finally:
            os.close(files[0])
        vars(tensor)["tiles"] = self
        return tensor

    def on(self, device: str) -> torch.Tensor:
        """The whole tensor on a device, to which only the source is sent."""
        source = self.source.to(device)
        flat = source.new_empty(math.prod(self.shape))
        for start, size, at in self.pieces():
            flat[start : start + size] = source[at : at + size]
        return flat.view(self.shape)

    def are_in(self, tensor: torch.Tensor) -> bool:
        """Whether a contiguous tensor, on any device, has just these bits."""
        if tensor.dtype != self.source.dtype or list(tensor.shape) != list(self.shape):
            return False
        flat, source = shared.bits(tensor.view(-1)), shared.bits(self.source.to(tensor.device))
        pieces = self.pieces()
        patches = pieces[len(pieces) - len(self.patch_starts) :]
        cuts = sorted({place for start, size, _ in pieces for place in (start, start + size)})
        # It stays on the device, since each wait for a shared one takes a turn of every process.
        differs = flat.new_zeros((), dtype=torch.bool)
        for begin, end in itertools.pairwise(cuts):
            # The last patch that is laid there lies on top.
            over = [at + begin - start for start, size, at in patches if 0 <= begin - start < size]
            at = over[-1] if over else begin % self.period
            differs |= (flat[begin:end] != source[at : at + end - begin]).any()
        return not differs


def read(place: Sequence[Any], files: Sequence[int]) -> Tiles | None:
    """The periodic tensor that a request describes at `place`, or None if it is not periodic."""
    if len(place) < 4:
        return None
    (name, shape), file, _, (period, patch, starts) = place
    width = getattr(torch, name).itemsize
    source = shared.read([[name, [(period + patch * len(starts)) // width]], file, 0], files)
    return Tiles(source, shape, period // width, patch // width, [at // width for at in starts])


def tiles_of(tensor: torch.Tensor) -> Tiles | None:
    """None unless the tensor is periodic, and nothing has written to it."""
    tiles: Tiles | None = vars(tensor).get("tiles")
    return tiles if tiles is not None and tensor._version == 0 else None
