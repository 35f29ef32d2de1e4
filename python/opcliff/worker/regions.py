"""Control flow and modes in plain Python, which is what they mean in eager mode.

torch's own functions compile their bodies even then, and so hide the operators from the reference.
src/graph/regions.h describes each kind.
"""

from __future__ import annotations

import contextlib
import importlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest import mock

import torch

Body = Callable[..., Any]


def _cond(predicate: Any, yes: Body, no: Body, operands: Sequence[Any] = ()) -> Any:
    return (yes if predicate else no)(*operands)


def _while_loop(
    test: Body, turn: Body, carried: Sequence[Any], more: Sequence[Any] = (), **_: Any
) -> tuple[Any, ...]:
    # A loop of no turns gives copies too.
    carried = [each.clone() if torch.is_tensor(each) else each for each in carried]
    while test(*carried, *more):
        carried = turn(*carried, *more)
    return tuple(carried)


def _scan(
    body: Body, carried: Sequence[Any], along: Sequence[Any], additional_inputs: Sequence[Any] = ()
) -> tuple[Any, ...]:
    count, turns = len(carried), []
    for rows in zip(*along, strict=True):
        given = body(*carried, *rows, *additional_inputs)
        carried = given[:count]
        turns.append(given[count:])
    stacked = [None if rows[0] is None else torch.stack(rows) for rows in zip(*turns, strict=True)]
    return (*carried, *stacked)


def _map(body: Body, along: Sequence[Any], more: Sequence[Any] = ()) -> Any:
    turns = [body(*rows, *more) for rows in zip(*along, strict=True)]
    return torch.utils._pytree.tree_map(lambda *rows: torch.stack(rows), *turns)


def run(kind: str, args: Sequence[Any], bodies: Sequence[Body]) -> Any:
    """A region's result. Each body gives a tuple."""
    if kind == "cond":
        results = _cond(args[0], bodies[0], bodies[1])
    elif kind == "while_loop":
        results = _while_loop(lambda *carried: bodies[0](*carried)[0], bodies[1], args)
    elif kind == "scan":
        results = _scan(bodies[0], *args)
    elif kind == "map":
        results = _map(bodies[0], args)
    else:
        with _mode(kind, *args):
            results = bodies[0]()
    return results[0] if len(results) == 1 else results


def _mode(kind: str, dtype: Any = None, device: str = "cpu") -> Any:
    if kind == "autocast":
        return torch.autocast(device, dtype or None, enabled=bool(dtype))
    return torch.set_grad_enabled(kind == "enable_grad")


def has_control_flow(steps: Iterator[dict[str, Any]]) -> bool:
    return any(step.get("op") in ("cond", "while_loop", "scan", "map") for step in steps)


@contextlib.contextmanager
def uncompiled() -> Iterator[None]:
    """Makes torch's own control flow run as plain Python, inside a module of the user's."""
    importlib.import_module("torch._higher_order_ops")
    plain: dict[str, Body] = {
        "cond": _cond,
        "while_loop": _while_loop,
        "scan": _scan,
        "map_impl": _map,
    }
    with contextlib.ExitStack() as stack:
        stack.enter_context(torch.compiler.set_stance("force_eager"))
        for name, function in plain.items():
            kind = type(getattr(torch.ops.higher_order, name))
            stack.enter_context(mock.patch.object(kind, "__call__", staticmethod(function)))
        yield
