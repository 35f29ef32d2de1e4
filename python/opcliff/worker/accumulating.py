"""What a 16-bit accumulator would lose on an operator's sums.

`how` is an Arithmetic of src/oracle/evaluation.h, and `limits` has figures of src/oracle/limits.h.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch

from opcliff.worker.channel import Json


@dataclass(frozen=True)
class Loss:
    """The operands' relative error; and the logarithm of the factor by which each result, and all
    of them together, may be off. A sum that stalls at a tenth makes a softmax ten times too large.
    """

    operands: float = 0
    each: float = 0
    shared: float = 0
    overflows: bool = False


def _lanes(operand: torch.Tensor, length: int, most: int) -> Iterator[torch.Tensor]:
    """Rows of values that may be added up together, with about `most` values along each axis.

    Which axis is summed is not known here, so each one of that length is tried.
    """
    real = operand.real if operand.is_complex() else operand
    axes = [axis for axis, size in enumerate(real.shape[:-1]) if size == length]
    for arranged in [real, *(real.movedim(axis, -1) for axis in axes)]:
        flat = arranged.flatten()
        rows = max(min(len(flat), most) // length, 1)
        flat = flat[: rows * length].repeat(-(-length // len(flat)))[: rows * length]
        yield flat.view(rows, length).nan_to_num(0, 0, 0)


def _terms(
    kind: str, operands: Sequence[torch.Tensor], length: int, most: int
) -> Iterator[torch.Tensor]:
    # A bias or a mask is no factor, and is seldom larger than one.
    largest = sorted(operands, key=torch.Tensor.numel, reverse=True)[:2]
    for place, operand in enumerate(largest):
        for lanes in _lanes(operand, length, most):
            if kind == "products" and len(largest) == 2:
                for others in _lanes(largest[1 - place], length, most):
                    yield lanes[: len(others)] * others[: len(lanes)]
            elif kind in ("values", "products"):
                yield lanes
            elif operand is not operands[0] and kind != "squares":
                continue
            elif kind == "squares":
                yield from (lanes.abs(), lanes.square())
            elif kind == "deviations":
                yield from (lanes, (lanes - lanes.mean(1, keepdim=True)).square())
            else:
                yield (lanes - lanes.amax(1, keepdim=True)).exp()


def _in_sequence(
    terms: torch.Tensor, dtype: torch.dtype, limits: Json
) -> tuple[float, float, bool]:
    """The error that all sums share, that of each, and whether one comes near to overflowing.

    Adding a term rounds it to the grid of the sum so far, so all the steps can be taken at once.
    """
    info = torch.finfo(dtype)
    partial = terms.cumsum(1)
    grid = partial.abs().clamp_min(info.smallest_normal).log2().floor().exp2() * info.eps
    lost = (terms / grid).round() * grid - terms
    total = partial[:, -1]
    scale = total.square().maximum(terms.square().sum(1)).clamp_min(1e-300)
    each = (lost.sum(1).square().maximum(lost.square().sum(1)) / scale).sqrt()
    spread = max(
        float(each.square().mean().sqrt()), float(each.max()) / limits["worst_sum_per_typical"]
    )
    # A real sum that has fallen behind meets each coarser grid later, so a gain there may not make
    # up for a loss before it.
    shared = float((lost.cumsum(1) * (total / scale)[:, None]).mean(0).abs().max())
    peak = float(partial.abs().max().maximum(terms.abs().max()))
    overflows = peak > info.max / limits["overflow_margin"]
    return max(shared, spread / len(terms) ** 0.5), spread, overflows


def accumulation_loss(
    how: Json, operands: Sequence[torch.Tensor], dtype: torch.dtype, limits: Json
) -> Loss:
    """Adds up the operands' own values term by term, which is the order that loses most."""
    operands = [each for each in operands if each.numel() > 0]
    length = min(how["length"], limits["longest_sum_tried"])
    found = [
        _in_sequence(terms, dtype, limits)
        for terms in _terms(how["terms"], operands, length, limits["most_terms_tried"])
    ]
    if not found:
        return Loss()
    shared, each, overflows = (max(column) for column in zip(*found, strict=True))
    gain = 0.5 if how["root"] else 1
    # A softmax takes its largest value away exactly, so its sum's loss says nothing of its input.
    alone = how["terms"] in ("exponentials", "logarithms") and len(operands) == 1
    most_lost = limits["most_of_sum_lost"]
    factors = (-gain * math.log1p(-min(error, most_lost)) for error in (each, shared))
    return Loss(0 if alone else each, next(factors), next(factors), overflows and how["undivided"])
