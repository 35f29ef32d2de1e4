"""Turns on Triton's interpreter, and keeps its own faults from being taken for a kernel's.

It holds a bfloat16 as an unsigned integer, and converts it only from and to float32. Anything else
that it computes with one is nonsense, so that raises an exception, which is a stated limit.
"""

from __future__ import annotations

import functools
import importlib
import importlib.util
import os
from collections.abc import Callable, Sequence
from typing import Any

_COMPUTING = (
    "binary_op",
    "unary_op",
    "create_atomic_rmw",
    "create_clampf",
    "create_dot",
    "create_erf",
    "create_fma",
    "create_rsqrt",
)


def _type_of(value: Any) -> str:
    scalar = getattr(getattr(value, "dtype", value), "scalar", None)
    return getattr(scalar, "name", "")


def _has_bfloat16(operands: Sequence[Any]) -> bool:
    return "bf16" in map(_type_of, operands)


def _casts_wrongly(operands: Sequence[Any]) -> bool:
    """The zeros that pad a block have the same bits in every dtype."""
    types = set(map(_type_of, operands))
    return "bf16" in types and not types <= {"bf16", "fp32"} and operands[0].data.any()


def _refuse(owner: type, method: str, is_wrong: Callable[[Sequence[Any]], bool]) -> None:
    original = getattr(owner, method, None)
    if original is None:
        return

    @functools.wraps(original)
    def checked(self: object, *args: Any, **kwargs: Any) -> Any:
        operands = args[0] if args and isinstance(args[0], tuple) else args
        if is_wrong(operands):
            raise NotImplementedError(
                "Triton's interpreter cannot compute in bfloat16; check that dtype on a GPU"
            )
        return original(self, *args, **kwargs)

    setattr(owner, method, checked)


@functools.cache
def interpret_triton() -> None:
    """Triton has no compiler for the CPU."""
    # It reads this when it is imported.
    os.environ.setdefault("TRITON_INTERPRET", "1")
    if importlib.util.find_spec("triton") is None:
        return
    interpreter = importlib.import_module("triton.runtime.interpreter")
    builder = interpreter.InterpreterBuilder
    for method in _COMPUTING:
        _refuse(builder, method, _has_bfloat16)
    _refuse(builder, "cast_impl", _casts_wrongly)
    for operation in (interpreter.ReduceOps, interpreter.ScanOps):
        _refuse(operation, "check_tensor", _has_bfloat16)
