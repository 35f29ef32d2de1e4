"""A case's inputs as tensors and numbers: in their precision, layout and storage."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from opcliff.torchkit import devices, layouts, shared, tiling
from opcliff.torchkit.guards import Guards
from opcliff.worker.channel import Json
from opcliff.worker.errors import MalformedCaseError


@dataclass(frozen=True)
class Precision:
    """A case's float32 inputs and weights are rounded to one dtype, and then stored in another."""

    rounded_to: torch.dtype = torch.float32
    held_in: torch.dtype = torch.float32

    def apply(self, tensor: torch.Tensor) -> torch.Tensor:
        if tensor.dtype == torch.float32:
            tensor = tensor.to(self.rounded_to).to(self.held_in)
        return widen(tensor) if self.held_in == torch.float64 else tensor


def widen(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.to(wide_dtype(tensor.dtype))


def wide_dtype(dtype: torch.dtype) -> torch.dtype:
    if dtype.is_complex:
        return torch.complex128
    return torch.float64 if dtype.is_floating_point else dtype


class Inputs:
    """What a request says of a case's inputs, and where their values are."""

    def __init__(self, request: Json, files: Sequence[int], precision: Precision) -> None:
        self.precision = precision
        self.entries: dict[str, Json] = {each["name"]: each for each in request["case"]["inputs"]}
        self.arguments = [name for name, each in self.entries.items() if not each.get("constant")]
        self.weights = [name for name, each in self.entries.items() if each.get("constant")]
        self.samples = [dict(zip(self.entries, each, strict=True)) for each in request["samples"]]
        self._files = files

    def shape(self, name: str, sample: int = 0) -> list[int]:
        shape: list[int] = self.samples[sample][name][0][1]
        return shape

    def dtype(self, name: str) -> torch.dtype:
        """As the case has it, whatever the precision."""
        dtype: torch.dtype = getattr(torch, self.samples[0][name][0][0])
        return dtype

    def value(self, name: str, sample: int = 0) -> Any:
        """A new copy of an input, in memory of its own."""
        if self.entries[name].get("number"):
            return shared.read(self.samples[sample][name], self._files).item()
        return self.arrange(name, self._row_major(name, sample))

    def arrange(self, name: str, tensor: torch.Tensor) -> torch.Tensor:
        """`tensor` in the layout of the input."""
        entry = self.entries[name]
        if "strided" not in entry and "channels_last" not in entry:
            return tensor
        return layouts.placed(tensor, self.placement(name, list(tensor.shape)))

    def placement(self, name: str, shape: list[int]) -> layouts.Placement:
        entry = self.entries[name]
        for own, strides, offset in entry.get("strided", ()):
            if own == shape:
                return layouts.Placement(shape, strides, offset, "overlaps_itself" in entry)
        return layouts.Placement(shape, layouts.plain_strides(shape, "channels_last" in entry))

    def storage(self, label: str, sample: int) -> tuple[torch.Tensor, dict[str, layouts.Placement]]:
        """A new copy of one storage, and where each input lies in it.

        If the first of them fills it, it is that tensor, as when a user slices their own input.
        """
        names = [name for name, each in self.entries.items() if each.get("storage") == label]
        values = [self._row_major(name, sample) for name in names]
        if len({each.dtype for each in values}) > 1:
            raise MalformedCaseError(f"the inputs in the storage {label} have several dtypes")
        placements = {name: self.placement(name, self.shape(name, sample)) for name in names}
        storage = layouts.storage_for(values[0], list(placements.values()))
        for each, placement in zip(values, placements.values(), strict=True):
            placement.write(storage, each)
        first = placements[names[0]].view(storage)
        fills = first.is_contiguous() and first.numel() == storage.numel()
        return first.detach() if fills else storage, placements

    def has_changed(self, name: str, value: Any, sample: int = 0) -> bool:
        """Whether this copy of an input was written to."""
        if not torch.is_tensor(value):
            return False
        tiles = tiling.read(self.samples[sample][name], self._files)
        if tiles and value.is_contiguous():
            return not tiles.changed(self.precision.apply).are_in(value.detach())
        return not shared.same_bits(value.detach(), Given(self, [name], sample)[name])

    def _row_major(self, name: str, sample: int) -> torch.Tensor:
        place = self.samples[sample][name]
        if tiles := tiling.read(place, self._files):
            return tiles.changed(self.precision.apply).mapped()
        return self.precision.apply(shared.read(place, self._files))


def _may_be_written(tensor: torch.Tensor) -> bool:
    dense = len(layouts.memory_of(tensor)) >= tensor.nbytes
    return dense and all(
        step or n < 2 for n, step in zip(tensor.shape, tensor.stride(), strict=True)
    )


class Given(dict[str, Any]):
    """New copies of some inputs on a device, which share memory as the case says.

    Autograd tracks those in `tracked`. A leaf cannot be written to, so one that is also in
    `written` is a copy of its leaf. With `guards`, each lies between their bands.
    """

    def __init__(
        self,
        inputs: Inputs,
        names: Collection[str],
        sample: int = 0,
        device: str = "cpu",
        tracked: Collection[str] = (),
        written: Collection[str] = (),
        guards: Guards | None = None,
    ) -> None:
        super().__init__()
        self._guards = guards
        self._device, self._tracked, self._written = device, set(tracked), set(written)
        self.leaves: dict[str, torch.Tensor] = {}
        self._placements: dict[str, layouts.Placement] = {}
        for name in names:
            label = inputs.entries[name].get("storage")
            if label is None:
                self[name] = self._prepared(inputs.value(name, sample), [name])
            elif name not in self:
                self._add_views(*inputs.storage(label, sample))

    def gradient_of(self, name: str, of_leaf: torch.Tensor) -> torch.Tensor:
        """An input's part of its leaf's gradient. The leaf may be a whole storage."""
        placement = self._placements.get(name)
        return of_leaf if placement is None else placement.view(of_leaf.flatten().clone())

    def _add_views(self, storage: torch.Tensor, placements: dict[str, layouts.Placement]) -> None:
        storage = self._prepared(storage, list(placements))
        whole = layouts.Placement(list(storage.shape), list(storage.stride()))
        for name, each in placements.items():
            is_whole = (each.shape, list(each.strides), each.offset) == (
                whole.shape,
                whole.strides,
                0,
            )
            self[name] = storage if is_whole else each.view(storage)
        self._placements |= placements

    def _prepared(self, value: Any, names: Sequence[str]) -> Any:
        if self._device != "cpu" and torch.is_tensor(value):
            (value,) = devices.move_inputs([value], self._device)
        if self._guards is not None and torch.is_tensor(value):
            value = self._guards.around(names[0], value)
        if self._tracked.isdisjoint(names):
            return value
        if self._written.isdisjoint(names) or not _may_be_written(value):
            leaf = value.requires_grad_()
        else:
            leaf = value.clone().requires_grad_()
            value.copy_(leaf)
        self.leaves |= dict.fromkeys(names, leaf)
        return value
