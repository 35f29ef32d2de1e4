"""Operators, their arguments and their schemas, in the JSON form of src/graph/wire.h."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from opcliff.worker.channel import Json
from opcliff.worker.program import find_operator

Refs = Mapping[torch.fx.Node, Sequence[Any]]


def operator_name(function: Any) -> str:
    return str(function).replace(".", "::", 1)


def encode(value: Any, refs: Refs) -> Any:
    """The inverse of `program.decode`. Raises on what a suite cannot express."""
    if isinstance(value, torch.fx.Node):
        return {"ref": refs[value]}
    if isinstance(value, (list, tuple)):
        return [encode(item, refs) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if isinstance(value, complex):
        return {"complex": [str(value.real), str(value.imag)]}
    if isinstance(value, torch.device):
        return {"device": "cpu"}
    if isinstance(value, (torch.dtype, torch.layout, torch.memory_format)):
        return {type(value).__name__: str(value).removeprefix("torch.")}
    if value is None or isinstance(value, (bool, int, float, str)):
        return value
    raise TypeError(f"a suite cannot hold a {type(value).__name__}")


def describe_schema(op: str, args: Sequence[Any], kwargs: Json) -> Json:
    """The overload that these arguments select, and each parameter as [name] or [name, default]."""
    function: Any = find_operator(op)
    if isinstance(function, torch._ops.OpOverloadPacket):
        try:
            chosen = torch._C._jit_resolve_packet(function._qualified_op_name, *args, **kwargs)
        except RuntimeError:
            return {}
        function = getattr(function, chosen)
    return {"overload": operator_name(function), "parameters": parameters_of(function)}


def parameters_of(function: Any) -> list[Any]:
    parameters = []
    for parameter in function._schema.arguments:
        parameters.append([parameter.name])
        if parameter.has_default_value():
            with contextlib.suppress(TypeError):
                parameters[-1].append(encode(parameter.default_value, {}))
    return parameters
