"""Tells the engine which operators torch has, so that it can check the names in lint rules."""

from __future__ import annotations

import torch

from opcliff.worker.channel import Json
from opcliff.worker.request import Request


def parameters(request: Request) -> Json:
    """The names of each operator's parameters, over all of its overloads."""
    found: dict[str, set[str]] = {}
    for schema in torch._C._jit_get_all_schemas():
        names = found.setdefault(schema.name.removeprefix("aten::"), set())
        names.update(argument.name for argument in schema.arguments)
    return {"operators": {name: sorted(names) for name, names in found.items()}}
