"""The inputs of an exported program, at its example's sizes and at others that it allows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind
from torch.fx import Node
from torch.utils._pytree import tree_flatten, tree_unflatten

#: The sizes that a program with dynamic axes is run at, after the example's.
SWEPT = ("least", "larger")

Sizes = dict[Any, int]


def _user_inputs(program: ExportedProgram) -> list[tuple[Any, Node]]:
    pairs = zip(
        program.graph_signature.input_specs, program.graph.find_nodes(op="placeholder"), strict=True
    )
    return [(spec, node) for spec, node in pairs if spec.kind == InputKind.USER_INPUT]


def tensor_inputs(program: ExportedProgram) -> list[Node]:
    nodes = [node for _, node in _user_inputs(program)]
    return [node for node in nodes if isinstance(node.meta.get("val"), torch.Tensor)]


def examples_of(program: ExportedProgram) -> list[torch.Tensor | None]:
    """For each tensor input, its example; None where that has no values."""
    found = [x for x in tree_flatten(program.example_inputs)[0] if isinstance(x, torch.Tensor)]
    if len(found) != len(tensor_inputs(program)):
        return [None] * len(tensor_inputs(program))
    return [None if each.is_meta else each for each in found]


def call_with(program: ExportedProgram, tensors: Sequence[torch.Tensor]) -> Any:
    """The arguments and keywords of the example, in new containers and with these tensors."""
    if program.example_inputs is not None:
        flat, structure = tree_flatten(program.example_inputs)
    else:
        structure = program.call_spec.in_spec
        flat = [getattr(s.arg, "value", node.meta.get("val")) for s, node in _user_inputs(program)]
    given = iter(tensors)
    return tree_unflatten([next(given) if torch.is_tensor(x) else x for x in flat], structure)


def is_symbolic(program: ExportedProgram) -> bool:
    if any(isinstance(node.meta.get("val"), torch.SymInt) for _, node in _user_inputs(program)):
        return True
    shapes = (node.meta["val"].shape for node in tensor_inputs(program))
    return any(not isinstance(size, int) for shape in shapes for size in shape)


def _root(expression: Any, symbol: Any, size: Any) -> int | None:
    """The value of `symbol` at which an axis has that size. An axis is `a * symbol + b`."""
    if not getattr(size, "is_Integer", isinstance(size, int)):
        return None
    start = int(expression.subs(symbol, 0))
    step = int(expression.subs(symbol, 1)) - start
    return (int(size) - start) // step if step else None


def sizes_of(program: ExportedProgram, values: Sequence[torch.Tensor | None], pick: str) -> Sizes:
    """A size for each symbol in the inputs' shapes, within the range that the program allows.

    `pick` is "example", "least", "larger" (about twice the example's) or "most".
    """
    sizes: Sizes = {}
    for node, value in zip(tensor_inputs(program), values, strict=True):
        for axis, size in enumerate(node.meta["val"].shape):
            if isinstance(size, int) or len(size.node.expr.free_symbols) != 1:
                continue
            expression = size.node.expr
            (symbol,) = expression.free_symbols
            if symbol in sizes and expression != symbol:
                continue
            known = size.node.hint if value is None else value.shape[axis]
            own = None if known is None else _root(expression, symbol, known)
            own = 2 if own is None else own
            bounds = program.range_constraints.get(expression)
            lower = _root(expression, symbol, bounds.lower) if bounds is not None else None
            upper = _root(expression, symbol, bounds.upper) if bounds is not None else None
            sizes[symbol] = {
                "example": own,
                "least": max(2 if lower is None else lower, 1),
                "larger": min(2 * own + 1, upper or 2 * own + 1),
                "most": upper or own,
            }[pick]
    return sizes


def shape_at(value: torch.Tensor, sizes: Sizes) -> list[int]:
    """A symbolic shape at these sizes. A size that depends on a tensor's values counts as 2."""
    shape = [size if isinstance(size, int) else size.node.expr.subs(sizes) for size in value.shape]
    return [int(size) if getattr(size, "is_Integer", True) else 2 for size in shape]


def cut_or_repeat(tensor: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
    """Gives the values that the function of this name in src/graph/sweep.h does."""
    if tensor.numel() == 0:
        return tensor.new_zeros(tuple(shape))
    for axis, (size, own) in enumerate(zip(shape, tensor.shape, strict=True)):
        if size != own:
            tensor = tensor.index_select(axis, torch.arange(size, device=tensor.device) % own)
    return tensor
