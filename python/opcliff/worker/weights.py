"""Watches the weights of a model that a backend has loaded, for writes that eager does not make."""

from __future__ import annotations

import operator
import zlib
from collections.abc import Sequence

import torch

from opcliff.torchkit import layouts
from opcliff.worker.program import Program

# A larger weight would take longer to read twice than the model does to run.
_WATCHED_BYTES = 1 << 28


def _checksum(weight: torch.Tensor) -> int:
    flat = weight.detach().cpu().resolve_conj().resolve_neg().contiguous().view(-1)
    return zlib.crc32(flat.as_strided(flat.shape, [1]).view(torch.uint8).numpy().data)


class Weights:
    """`state` names those that the model is meant to write to."""

    def __init__(
        self, program: Program, model: torch.nn.Module | None, state: Sequence[str]
    ) -> None:
        self._program = program
        held = {} if model is None else dict([*model.named_parameters(), *model.named_buffers()])
        self.storages = layouts.storages_of(held.values())
        paths = [program.path_of(name) for name in state] if held else []
        written = layouts.storages_of(operator.attrgetter(path)(model) for path in paths)
        self._watched = {
            path: (weight, _checksum(weight))
            for path, weight in held.items()
            if layouts.storages_of([weight]) - written
            and not weight.is_quantized
            and weight.nbytes <= _WATCHED_BYTES
        }
        # A weight that the model replaces must not give its address to a result.
        self._held = held

    def changed(self) -> list[str]:
        return [
            self._program.weight_at(path)
            for path, (weight, before) in self._watched.items()
            if _checksum(weight) != before
        ]
