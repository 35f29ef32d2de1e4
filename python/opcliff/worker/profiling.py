"""Runs a model step by step in eager mode, to measure its values' ranges and its 16-bit error."""

from __future__ import annotations

import math
from typing import Any

import torch

from opcliff.worker.channel import Json
from opcliff.worker.program import Precision, Program, leaves
from opcliff.worker.reference import Values
from opcliff.worker.request import Request
from opcliff.worker.traits import Traits


def _run(program: Program, values: Values, step: Json) -> list[torch.Tensor]:
    values.run(step, program.precision, lambda _, call, args, kwargs: call(*args, **kwargs))
    return leaves(values[step["name"]])


def _range(tensor: torch.Tensor, below: float) -> list[float]:
    """The least, the greatest, the mean and the deviation of its values under `below` in size."""
    real = (tensor.real if tensor.is_complex() else tensor).double().flatten()
    real = real[real.abs() < below]
    if real.numel() == 0:
        return [0, 0, 0, 0]
    return [float(x) for x in (real.min(), real.max(), real.mean(), real.std(correction=0))]


@torch.no_grad()
def ranges(request: Request) -> Json:
    """For each input and step, the range of each of its tensors."""
    program = Program(request.body, request.files, Precision())
    values = Values(Traits(request.body), {name: program.tensor(name) for name in program.inputs})
    below = request.body["below"]
    found = {name: [_range(tensor, below)] for name, tensor in values.items()}
    for step in program.case["steps"]:
        found[step["name"]] = [_range(tensor, below) for tensor in _run(program, values, step)]
    return {"ranges": found}


def _compare(narrow: torch.Tensor, wide: torch.Tensor, below: float) -> Json:
    ordinary = wide.abs() < below
    overflowed = ordinary & ~narrow.isfinite()
    both = ordinary & ~overflowed
    error = (narrow.float() - wide)[both].norm() / wide[both].norm().clamp_min(1e-30)
    return {
        "error": float(error) if math.isfinite(error) else 1.0,
        "largest": float(wide[ordinary].abs().max()) if ordinary.any() else 0.0,
        "overflows": bool(overflowed.any()),
    }


@torch.no_grad()
def drift(request: Request) -> Json:
    """For each step of `narrow`, how far its first result is from that of the case in float32."""
    half = getattr(torch, request.body["rounded_to"])
    programs = [
        Program(request.body, request.files, Precision()),
        Program(
            request.body | {"case": request.body["narrow"]}, request.files, Precision(half, half)
        ),
    ]
    traits = Traits(request.body)
    values = [
        Values(traits, {name: each.tensor(name) for name in each.inputs}) for each in programs
    ]
    found: dict[str, Any] = {}
    for steps in zip(*(each.case["steps"] for each in programs), strict=True):
        wide, narrow = (_run(*each) for each in zip(programs, values, steps, strict=True))
        if wide and wide[0].is_floating_point() and wide[0].shape == narrow[0].shape:
            found[steps[0]["name"]] = _compare(narrow[0], wide[0].float(), request.body["below"])
    return {"drift": found}
