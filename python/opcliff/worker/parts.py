"""Compares all of a giant result with the same backend's results on slices.

This only picks parts for the engine to judge. See src/run/parts.h.
"""

from __future__ import annotations

import contextlib
import functools
import timeit
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import torch

from opcliff.backends.base import Adapter, Loaded
from opcliff.torchkit import gradients, shared
from opcliff.worker import backend
from opcliff.worker.calls import UPSTREAM
from opcliff.worker.channel import Json
from opcliff.worker.program import Program
from opcliff.worker.request import Request
from opcliff.worker.weights import Weights


def _distances(whole: torch.Tensor, sliced: torch.Tensor) -> torch.Tensor:
    """For each row, its largest difference relative to the size of the values."""
    if whole.is_complex():
        whole, sliced = (torch.view_as_real(each.resolve_conj()) for each in (whole, sliced))
    same = (whole == sliced) | (whole.isnan() & sliced.isnan())
    if sliced.is_floating_point():
        size = sliced.float().abs().nan_to_num_(0, 0)
        distance = (whole - sliced).float().abs_().div_(size.add_(size.mean()))
        distance = (
            distance.nan_to_num_(torch.inf, torch.inf).clamp_min_(1e-30).masked_fill_(same, 0)
        )
    else:
        distance = (~same).float()
    return distance.reshape(len(whole), -1).amax(1)


class _Strays:
    """The places along the axis that differ, as slices go by."""

    def __init__(self, limits: Sequence[float]) -> None:
        self._limits = limits
        self.levels: list[Json] = [{"first": None, "count": 0} for _ in limits]
        self._worst: list[tuple[float, int]] = []

    def add(self, start: int, distances: torch.Tensor) -> None:
        self._worst.append((float(distances.max()), start + int(distances.argmax())))
        for level, found in zip(self._limits, self.levels, strict=True):
            beyond = (distances > level).nonzero()
            found["count"] += len(beyond)
            if len(beyond) > 0 and found["first"] is None:
                found["first"] = start + int(beyond[0])

    def places(self, worst: int) -> set[int]:
        """The first place beyond each limit, and the furthest of each of the `worst` slices."""
        firsts = {found["first"] for found in self.levels} - {None}
        return firsts | {row for _, row in sorted(self._worst, reverse=True)[:worst]}


def execute(request: Request) -> Json:
    """The outputs at the parts `wanted`, and at those that stray furthest or first."""
    with backend.running(request) as (adapter, program):
        return _execute(request, adapter, program)


class _Lengths(NamedTuple):
    operand: int
    result: int


class _Cuts:
    """A PartRequest of src/run/executor.h."""

    def __init__(self, body: Json, names: Sequence[str]) -> None:
        self.axis: int = body["axis"]
        self._margin: int = body["margin"]
        self._is_cut = [name in body["cut"] for name in names]
        self._whole, self._slice, self._part, self._step = (
            _Lengths(*body[key]) for key in ("whole", "slice", "part", "step")
        )

    def _last(self, piece: _Lengths) -> int:
        return (self._whole.operand - piece.operand) // self._step.operand

    def slice_of(self, inputs: Sequence[torch.Tensor], number: int) -> list[torch.Tensor]:
        start = number * self._step.operand
        return [
            each.narrow(self.axis, start, self._slice.operand).clone() if is_cut else each
            for each, is_cut in zip(inputs, self._is_cut, strict=True)
        ]

    def slices(self) -> Iterator[tuple[int, range]]:
        """Each slice's number, and the places of the whole result that it stands for."""
        last, done = self._last(self._slice), 0
        stride = (self._slice.result - 2 * self._margin) // self._step.result
        # The last slice overlaps the one before it, so that all have one shape.
        for number in [*range(0, last, stride), last]:
            end = number * self._step.result + self._slice.result
            end -= self._margin if number < last else 0
            yield number, range(done, end)
            done = end

    def is_whole(self, result: torch.Tensor) -> bool:
        return result.shape[self.axis :][:1] == (self._whole.result,)

    def pair(
        self, whole: torch.Tensor, sliced: torch.Tensor, number: int, places: range
    ) -> tuple[torch.Tensor, torch.Tensor] | None:
        """Both results at those places, with the axis first. None if they are not alike."""
        if not self.is_whole(whole) or whole.dtype != sliced.dtype:
            return None
        if whole.narrow(self.axis, 0, self._slice.result).shape != sliced.shape:
            return None
        start = places.start - number * self._step.result
        return (
            whole.narrow(self.axis, places.start, len(places)).movedim(self.axis, 0),
            sliced.narrow(self.axis, start, len(places)).movedim(self.axis, 0),
        )

    def part_around(self, place: int) -> int:
        number = (place - self._part.result // 2) // self._step.result
        return min(max(number, 0), self._last(self._part))

    def parts_of(self, result: torch.Tensor, numbers: Sequence[int]) -> torch.Tensor:
        if not self.is_whole(result):
            return torch.empty(0, dtype=result.dtype)
        starts = [number * self._step.result for number in numbers]
        parts = [result.narrow(self.axis, start, self._part.result).cpu() for start in starts]
        return torch.cat(parts, self.axis)


def _seconds_of(
    run: Callable[[Sequence[torch.Tensor]], object], inputs: list[torch.Tensor]
) -> float:
    """The first run loads kernels, and any may be held up by another process on the device."""
    return min(timeit.repeat(lambda: run(inputs), number=1, repeat=3))


def _row_sums(tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    """Enough to tell that a giant has been written to, with no copy of it."""
    return [each.reshape(*each.shape[:1], -1).sum(-1) for each in tensors]


def _call(
    loaded: Loaded,
    program: Program,
    backward: Json | None,
    inputs: Sequence[torch.Tensor],
    clobbered: list[str] | None = None,
) -> Sequence[torch.Tensor]:
    """The results; and then any gradients, as they would be with one sign for all rows."""
    assert loaded.run is not None
    if not backward:
        return loaded.run(inputs)
    given = dict(zip(program.calls[0], inputs, strict=True))
    own = {name: given[name].detach().requires_grad_() for name in backward["of"]}
    results = loaded.run(list((given | own).values()))
    layout, rounded_to = backward["layouts"][0], program.precision.rounded_to
    tracked, sent = gradients.seeded(results, (), layout, rounded_to)
    sums = _row_sums(sent)
    with loaded.scope():
        found = gradients.gradients(tracked, sent, list(own.values()))
    if clobbered is not None and not all(map(shared.same_bits, sums, _row_sums(sent))):
        clobbered.append(UPSTREAM)
    del sent
    return [*(each.detach() for each in results), *_with_row_signs(found)]


def _with_row_signs(tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    return [each * gradients.row_signs(each) for each in tensors]


def _execute(request: Request, adapter: Adapter, program: Program) -> Json:
    body, inputs = request.body, program.arguments
    cuts = _Cuts(body, program.calls[0])
    small = backend.build(request, adapter, program.model, lambda: cuts.slice_of(inputs(), 0))
    giant = backend.build(request, adapter, program.model, inputs)
    reply: Json = {"placement": dict(giant.placement), "float32": adapter.takes_float32}
    if giant.run is None or small.run is None:
        return reply

    backend.enter(request, "run")
    run_small = functools.partial(_call, small, program, body.get("backward"))
    given = inputs(device=giant.device)
    if "most_seconds" in body and (
        _seconds_of(run_small, cuts.slice_of(given, 0)) * len(list(cuts.slices()))
        > body["most_seconds"]
    ):
        return reply | {"too_slow": True}
    weights = Weights(program, giant.module, [])
    guards = giant.guards() if giant.guards else None
    clobbered: list[str] = []
    with guards or contextlib.nullcontext():
        outputs = _call(giant, program, body.get("backward"), given, clobbered)
    clobbered += weights.changed() + [
        name
        for name, value in zip(program.calls[0], given, strict=True)
        if program.inputs.has_changed(name, value)
    ]
    if clobbered and body["cut"]:
        given.clear()
        given = inputs(device=giant.device)
    all_compared = True
    strays = _Strays(body["stray_levels"])
    for number, places in cuts.slices() if body["cut"] else ():
        results = zip(outputs, run_small(cuts.slice_of(given, number)), strict=False)
        pairs = [cuts.pair(whole, sliced, number, places) for whole, sliced in results]
        all_compared &= len(pairs) == len(outputs) and all(pairs)
        distances = [_distances(*pair) for pair in pairs if pair and not torch.equal(*pair)]
        if distances:
            strays.add(places.start, torch.stack(distances).amax(0))

    straying = map(cuts.part_around, strays.places(body["worst_places"]))
    parts = sorted({*straying, *body["wanted"]})
    picked = [cuts.parts_of(each, parts) for each in outputs if parts]
    if count := len(body.get("backward", {}).get("of", ())):
        # The reference gets these rows as a small case, which has signs of its own.
        picked[-count:] = _with_row_signs(picked[-count:])
    return reply | {
        "parts": parts,
        "clobbered": clobbered,
        "overrun": guards.overrun() if guards else [],
        "all_compared": all_compared,
        "strays": strays.levels,
        "types": [shared.type_of(each) for each in outputs],
        "on_device": [bool(each) for each in giant.on_device or ()],
        "tensors": shared.write(picked, request.reply_files),
    }
