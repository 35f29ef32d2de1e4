"""A Hugging Face causal model, with a cache of a fixed length that an export can keep.

It is pickled by value, so that a finding's script can load it without opcliff. So it imports
nothing of opcliff's.
"""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from transformers import Cache


def cache_keyword(model: torch.nn.Module) -> str:
    """transformers has renamed it."""
    return "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"


class _Slots(Cache):  # type: ignore[misc]
    """Writes each layer's new keys and values at their positions."""

    def __init__(self, tensors: Sequence[torch.Tensor], positions: torch.Tensor) -> None:
        super().__init__(layers=[])
        self._tensors, self._positions = tensors, positions

    def update(
        self, keys: torch.Tensor, values: torch.Tensor, layer_idx: int, *args: Any, **kwargs: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        held_keys, held_values = self._tensors[2 * layer_idx : 2 * layer_idx + 2]
        return (
            held_keys.index_copy_(2, self._positions, keys),
            held_values.index_copy_(2, self._positions, values),
        )


class Decoder(torch.nn.Module):
    """Takes tokens and their positions, and gives logits.

    The cache is each layer's keys and then its values. It is given as `buffers`, or else with each
    call.
    """

    def __init__(self, model: torch.nn.Module, buffers: Sequence[torch.Tensor] = ()) -> None:
        super().__init__()
        self.model, self.keyword = model, cache_keyword(model)
        for place, each in enumerate(buffers):
            self.register_buffer(f"{'values' if place % 2 else 'keys'}_{place // 2}", each)

    def forward(
        self, input_ids: torch.Tensor, positions: torch.Tensor, cache: Sequence[torch.Tensor] = ()
    ) -> torch.Tensor:
        cache = cache or list(self.buffers(recurse=False))
        later = torch.arange(cache[0].shape[2], device=positions.device) > positions[:, None]
        least = torch.finfo(cache[0].dtype).min
        mask = cache[0].new_zeros(later.shape).masked_fill(later, least)
        logits: torch.Tensor = self.model(
            input_ids=input_ids,
            position_ids=positions[None],
            attention_mask=mask[None, None],
            use_cache=True,
            **{self.keyword: _Slots(cache, positions)},
        ).logits
        return logits
