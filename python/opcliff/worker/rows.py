"""Compares a giant result, row by row, with the same backend's results on slices.

This only picks rows for the engine to judge. See src/run/rows.h.
"""

from __future__ import annotations

from collections.abc import Sequence

import torch

from opcliff.backends.base import Adapter
from opcliff.torchkit import shared
from opcliff.worker import backend
from opcliff.worker.channel import Json
from opcliff.worker.program import Program
from opcliff.worker.request import Request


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
    """The rows that differ, as slices go by."""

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

    def rows(self, worst: int) -> set[int]:
        """The first row beyond each limit, and the furthest of each of the `worst` slices."""
        firsts = {found["first"] for found in self.levels} - {None}
        return firsts | {row for _, row in sorted(self._worst, reverse=True)[:worst]}


def execute(request: Request) -> Json:
    """The outputs at the rows `wanted`, and at those that stray furthest or first."""
    with backend.running(request) as (adapter, program):
        return _execute(request, adapter, program)


def _execute(request: Request, adapter: Adapter, program: Program) -> Json:
    body = request.body
    height: int = body["slice_rows"]

    def cut(tensors: Sequence[torch.Tensor], start: int) -> list[torch.Tensor]:
        return [
            tensor[start : start + height].clone() if name in body["batched"] else tensor
            for name, tensor in zip(program.calls[0], tensors, strict=True)
        ]

    inputs = program.arguments
    small = backend.build(request, adapter, program.model, lambda: cut(inputs(), 0))
    giant = backend.build(request, adapter, program.model, inputs)
    reply: Json = {"placement": dict(giant.placement), "float32": adapter.takes_float32}
    if giant.run is None or small.run is None:
        return reply

    backend.enter(request, "run")
    run_giant, run_small = giant.run, small.run
    given = inputs(device=giant.device)
    outputs = run_giant(given)
    count = len(given[program.calls[0].index(body["batched"][0])])
    strays = _Strays(body["stray_levels"])
    for first in range(0, count, height):
        # The last slice overlaps the one before it, so that all have one shape.
        start = min(first, count - height)
        pairs = [
            (whole[first : first + height], sliced[first - start :])
            for whole, sliced in zip(outputs, run_small(cut(given, start)), strict=False)
            if whole.shape == (count, *sliced.shape[1:]) and whole.dtype == sliced.dtype
        ]
        distances = [_distances(*pair) for pair in pairs if not torch.equal(*pair)]
        if distances:
            strays.add(first, torch.stack(distances).amax(0))

    rows = sorted(strays.rows(body["worst_rows"]) | set(body["wanted"]))
    picked = [
        torch.stack([each[row] for row in rows]).cpu()
        if each.shape[:1] == (count,)
        else torch.empty(0, dtype=each.dtype)
        for each in outputs
    ]
    return reply | {
        "rows": rows,
        "strays": strays.levels,
        "types": [shared.type_of(each) for each in outputs],
        "on_device": [bool(each) for each in giant.on_device or ()],
        "tensors": shared.write(picked, request.reply_files),
    }
