"""Runs a model step by step in eager mode, to measure its values' ranges and its 16-bit error."""

from __future__ import annotations

import math
from typing import Any

import torch

from opcliff.worker.channel import Json
from opcliff.worker.inputs import Precision
from opcliff.worker.program import Program, leaves
from opcliff.worker.request import Request
from opcliff.worker.traits import Traits
from opcliff.worker.values import Values


def _run(values: Values, step: Json) -> list[torch.Tensor]:
    values.run(step, lambda _, call, args, kwargs: call(*args, **kwargs))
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
    values = Values(program, Traits(request.body))
    below = request.body["below"]
    found = {name: [_range(x, below) for x in leaves(each)] for name, each in values.items()}
    for step in program.case["steps"]:
        found[step["name"]] = [_range(tensor, below) for tensor in _run(values, step)]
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
    values = [Values(each, traits) for each in programs]
    found: dict[str, Any] = {}
    for steps in zip(*(each.case["steps"] for each in programs), strict=True):
        wide, narrow = (_run(*each) for each in zip(values, steps, strict=True))
        if wide and wide[0].is_floating_point() and wide[0].shape == narrow[0].shape:
            found[steps[0]["name"]] = _compare(narrow[0], wide[0].float(), request.body["below"])
    return {"drift": found}
