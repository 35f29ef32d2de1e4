"""Keeps the inputs of a prediction alive until Core ML has let go of them.

Core ML holds its inputs for about a second after `predict` returns, and then releases them on a
thread of its own, without the GIL. If that frees an array, it corrupts Python's heap, and some
later case crashes. See https://github.com/apple/coremltools/pull/2827.
"""

from __future__ import annotations

import ctypes
from collections.abc import Mapping
from typing import Any

#: The inputs of earlier predictions, by `id`, from which `_references` reads their counts.
_held: dict[int, Any] = {}


def predict(model: Any, features: dict[str, Any]) -> Mapping[str, Any]:
    """`model.predict(features)`. It also frees the earlier inputs that nothing else holds now."""
    for address in [address for address in _held if _references(address) == 1]:
        del _held[address]
    try:
        results: Mapping[str, Any] = model.predict(features)
    finally:
        # Only now, as `predict` puts float32 copies into the dictionary in place of float16 arrays.
        _held.update((id(array), array) for array in features.values())
    return results


def _references(address: int) -> int:
    """An object's reference count. `sys.getrefcount` writes to it, in a race with Core ML."""
    return ctypes.c_uint32.from_address(address).value
