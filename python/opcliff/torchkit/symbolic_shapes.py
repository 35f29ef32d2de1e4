"""Exports a model with symbolic axes, so that one conversion can be run at many sizes."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from opcliff.torchkit.errors import LimitError

#: For each input, the largest size of each symbolic axis.
Axes = Sequence[Mapping[int, int]]


def mark(model: torch.nn.Module, axes: Axes) -> None:
    """Records the symbolic axes on the model itself, where every adapter can read them."""
    vars(model)["symbolic_axes"] = axes if any(axes) else ()


def axes_of(model: torch.nn.Module) -> Axes:
    axes: Axes = vars(model).get("symbolic_axes", ())
    return axes


def dynamic_shapes(
    model: torch.nn.Module, inputs: Sequence[torch.Tensor], unbounded: Sequence[Sequence[int]] = ()
) -> Any:
    """For torch.export: the axes that `mark` recorded; if none, those in `unbounded`.

    An integer among the inputs is symbolic too.
    """
    auto: Any = torch.export.Dim.AUTO
    shapes: Any = [
        {axis: auto(max=max(n, 3)) for axis, n in each.items()} for each in axes_of(model)
    ]
    if not shapes and any(unbounded):
        shapes = [dict.fromkeys(axes, auto) for axes in unbounded[: len(inputs)]]
        shapes += [{}] * (len(inputs) - len(shapes))
    if not all(map(torch.is_tensor, inputs)):
        pairs = itertools.zip_longest(inputs, shapes)
        return tuple(axes or None if torch.is_tensor(x) else auto for x, axes in pairs)
    collection: Any = torch.export.ShapesCollection()
    for tensor, axes in zip(inputs, shapes, strict=False):
        collection[tensor] = axes
    return collection if shapes else None


def export(
    model: torch.nn.Module,
    inputs: Sequence[torch.Tensor],
    strict: bool = False,
    unbounded: Sequence[Sequence[int]] = (),
) -> torch.export.ExportedProgram:
    shapes = dynamic_shapes(model, inputs, unbounded)
    return torch.export.export(model, tuple(inputs), dynamic_shapes=shapes, strict=strict)


def check_sizes(model: torch.nn.Module, samples: Sequence[Sequence[torch.Tensor]]) -> None:
    """Raises LimitError if torch.export ties the model to sizes that a sample does not have.

    The export is then not valid for that sample, so a wrong result would not be a backend's fault.
    """
    module = export(model, samples[0]).run_decompositions().module()
    for inputs in samples[1:]:
        try:
            module(*inputs)
        except Exception as error:
            shapes = " ".join(str(list(x.shape) if torch.is_tensor(x) else x) for x in inputs)
            reason = str(error).partition("\n")[0]
            raise LimitError(f"torch.export does not allow the sizes {shapes}: {reason}") from None
