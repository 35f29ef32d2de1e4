"""Evaluates a MIL program one operator at a time, without Apple's runtime.

Each operator works in float64 and is rounded once, to the dtype that the program declares, so what
differs from PyTorch is the program and not the replay's arithmetic.
"""

import copy
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from coremltools.converters.mil.mil import types

from opcliff.backends.coreml.mil.ops import TRUSTED, WRITTEN


def replay_model(model: Any, features: dict[str, Any]) -> dict[str, Any]:
    """Stands where `MLModel.predict` would, for a model fresh from the converter."""
    function = model._mil_program.functions["main"]
    results = replay(function, list(features.values()))
    return {var.name: result for var, result in zip(function.outputs, results, strict=True)}


def replay(function: Any, inputs: Sequence[Any]) -> list[Any]:
    """Takes and gives arrays, in the function's order.

    Whatever goes wrong is the replay's own limit, never the converter's fault, and so raises
    NotImplementedError.
    """
    pairs = zip(function.inputs.values(), inputs, strict=True)
    values = {var: _as_declared(var, array) for var, array in pairs}
    for op in _needed(function):
        try:
            with np.errstate(all="ignore"):
                results = _evaluate(op, values)
                results = results if isinstance(results, tuple) else (results,)
                for var, result in zip(op.outputs, results, strict=True):
                    values[var] = _as_declared(var, result)
        except MemoryError:
            raise
        except Exception as error:
            message = f"the replay cannot evaluate MIL's {op.op_type}: {error}"
            raise NotImplementedError(message) from error
    return [np.array(_value(var, values)) for var in function.outputs]


def _needed(function: Any) -> list[Any]:
    """The operators that the outputs depend on, in order, less the constants."""
    needed = {var.op for var in function.outputs}
    for op in reversed(list(function.operations)):
        if op in needed:
            needed.update(var.op for var in op.get_flattened_inputs())
    return [op for op in function.operations if op in needed and op.op_type != "const"]


def _value(var: Any, values: dict[Any, Any]) -> Any:
    return values.get(var, var.val)


def _argument(var: Any, values: dict[Any, Any]) -> Any:
    if isinstance(var, (list, tuple)):
        return [_argument(item, values) for item in var]
    array = np.asarray(_value(var, values))
    return array.astype(np.float64) if array.dtype.kind == "f" else array


def _evaluate(op: Any, values: dict[Any, Any]) -> Any:
    if op.op_type not in WRITTEN and op.op_type not in TRUSTED:
        raise NotImplementedError("it is not written")
    arguments = {name: _argument(var, values) for name, var in op.inputs.items()}
    if op.op_type in TRUSTED:
        return _infer_value(op, arguments)
    return WRITTEN[op.op_type](**{name: _plain(value) for name, value in arguments.items()})


def _plain(value: Any) -> Any:
    """Text as a str."""
    if isinstance(value, np.ndarray) and value.ndim == 0 and value.dtype.kind == "U":
        return value.item()
    return value


def _infer_value(op: Any, arguments: dict[str, Any]) -> Any:
    """Calls `value_inference` on a copy of the operator whose inputs all seem to be constants."""
    twin = copy.copy(op)
    twin._input_vars = dict(op._input_vars)
    for name, value in arguments.items():
        twin._input_vars[name] = _constant(value)
        setattr(twin, name, twin._input_vars[name])
    result = twin.value_inference()
    if result is None:
        raise NotImplementedError("its value_inference gives nothing")
    return result


def _constant(value: Any) -> Any:
    if isinstance(value, list):
        return [_constant(item) for item in value]
    dtype = types.numpy_type_to_builtin_type(value.dtype)
    val = value if value.ndim else (bool(value) if value.dtype == bool else value[()])
    return SimpleNamespace(val=val, sym_val=val, shape=value.shape, rank=value.ndim, dtype=dtype)


def _as_declared(var: Any, result: Any) -> Any:
    array = np.asarray(result).astype(types.nptype_from_builtin(var.dtype))
    fits = array.ndim == len(var.shape) and all(
        declared == size or not isinstance(declared, (int, np.integer))
        for declared, size in zip(var.shape, array.shape, strict=True)
    )
    if not fits:
        raise NotImplementedError(f"it gives shape {array.shape}, and the program says {var.shape}")
    return array
