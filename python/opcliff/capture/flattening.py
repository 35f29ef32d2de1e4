"""A module's result as a flat list of its parts, with nothing left out.

Backends give a flat tuple of tensors, while a module may return dicts, objects of the user's own
classes, numbers and anything else. Each part gets a path, such as `result[1].keys`.
"""

from __future__ import annotations

import collections
import enum
import functools
import sys
import types
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np
import torch

_SYMBOLIC = (torch.SymBool, torch.SymInt, torch.SymFloat)
#: Values that `repr` describes in full.
PLAIN = (
    *(type(None), bool, int, float, complex, str, bytes, range, slice, type, enum.Enum, np.generic),
    *(torch.dtype, torch.device, torch.layout, torch.memory_format),
)
_NUMBERS: tuple[tuple[Any, torch.dtype], ...] = (
    ((bool, torch.SymBool), torch.bool),
    ((int, torch.SymInt), torch.int64),
    ((float, torch.SymFloat), torch.float32),
)


class ResultDiffersError(Exception):
    """A result does not have the parts that the export's had."""


@functools.cache
def _is_users_class(kind: type) -> bool:
    """Whether it and its bases are plain Python classes, which keep their data in attributes."""
    library = kind.__module__.partition(".")[0] in sys.stdlib_module_names
    if library and kind.__module__ not in ("abc", "collections.abc", "typing", "types"):
        return False
    bases = [each for each in kind.__bases__ if each is not object]
    declares = "__dict__" in vars(kind) or "__slots__" in vars(kind)
    return bool(declares or bases) and all(map(_is_users_class, bases))


def has_own_fields(value: object) -> bool:
    """Whether its attributes are all there is to it, as for an instance of a user's class."""
    kind: type = type(value)
    return _is_users_class(kind)


def fields_of(value: object) -> dict[str, Any]:
    """Its attributes, in `__dict__` or in slots."""
    slots = {
        name: slot
        for kind in type(value).__mro__
        if "__slots__" in vars(kind)
        for name, slot in vars(kind).items()
        if isinstance(slot, types.MemberDescriptorType)
    }
    found = {name: getattr(value, name) for name in slots if hasattr(value, name)}
    return found | dict(getattr(value, "__dict__", {}))


def _children(value: Any) -> list[tuple[str, Any]] | None:
    """None for a value that cannot be looked into."""
    if isinstance(value, Mapping):
        items = [(f"[{key!r}]", item) for key, item in value.items()]
    elif isinstance(value, (list, tuple, collections.deque)):
        items = [(f"[{place}]", item) for place, item in enumerate(value)]
    elif has_own_fields(value) and not isinstance(value, torch.nn.Module):
        items = []
    else:
        return None
    # A container may show its items as attributes too, or keep them in one.
    listed = {id(item) for _, item in items}
    return items + [
        (f".{name}", item)
        for name, item in fields_of(value).items()
        if id(item) not in listed
        and not (name == "data" and isinstance(value, collections.UserDict))
    ]


def _parts(value: Any, path: str, within: tuple[int, ...] = ()) -> Iterator[tuple[str, Any]]:
    if id(value) in within:
        return
    children = None if isinstance(value, (torch.Tensor, *_SYMBOLIC, *PLAIN)) else _children(value)
    if children is None:
        yield path, value
    for step, child in children or ():
        yield from _parts(child, path + step, (*within, id(value)))


def as_tensor(value: Any) -> torch.Tensor:
    if isinstance(value, torch.Tensor):
        return value
    dtype = next(dtype for kinds, dtype in _NUMBERS if isinstance(value, kinds))
    return torch.scalar_tensor(value, dtype=dtype)


def _describe(value: Any) -> str:
    if isinstance(value, torch.Tensor):
        return "a tensor"
    if isinstance(value, _SYMBOLIC):
        return "a number"
    return repr(value) if isinstance(value, PLAIN) else f"a {type(value).__name__}"


@dataclass(frozen=True)
class Outline:
    """The parts of a result as torch.export saw it.

    Tensors, and numbers that depend on sizes or values, are outputs of the graph. Other numbers,
    None and text are constants, which no backend computes.
    """

    #: The path of each part, and what it was.
    parts: tuple[tuple[str, str], ...]
    #: The paths of the graph's outputs.
    outputs: tuple[str, ...]
    #: Each part that is neither an output nor a constant, in words.
    opaque: tuple[str, ...]
    #: Whether a constant is a number.
    has_constant_numbers: bool

    def outputs_in(self, result: Any) -> list[torch.Tensor]:
        """The graph's outputs in another result. Raises ResultDiffersError if the rest differs."""
        found = list(_parts(result, "result"))
        absent = "nothing", None
        for (path, exported), (own_path, value) in zip_longest(self.parts, found, fillvalue=absent):
            if path != own_path:
                raise ResultDiffersError(f"it gives {path} where the module gives {own_path}")
            is_number = exported == "a number" and isinstance(value, (int, float))
            if exported != _describe(value) and not is_number:
                raise ResultDiffersError(f"{path}: got {exported}, expected {_describe(value)}")
        return [as_tensor(value) for path, value in found if path in self.outputs]


def outputs_of(result: Any, numbers: Collection[str] | None) -> tuple[Any, ...]:
    """The tensors of a result, and the numbers at these paths.

    With None, that is every number; and every part that cannot be looked into, so that the
    reference can say so.
    """
    found = []
    for path, value in _parts(result, "result"):
        is_number = isinstance(value, (bool, int, float)) and (numbers is None or path in numbers)
        if is_number or isinstance(value, (torch.Tensor, *_SYMBOLIC)):
            found.append(as_tensor(value))
        elif numbers is None and not isinstance(value, PLAIN):
            found.append(value)
    return tuple(found)


def flatten(result: Any) -> tuple[Outline, tuple[torch.Tensor, ...]]:
    """The outline and the output tensors of a result that torch.export is tracing."""
    parts = list(_parts(result, "result"))
    outputs = [part for part in parts if isinstance(part[1], (torch.Tensor, *_SYMBOLIC))]
    outline = Outline(
        tuple((path, _describe(value)) for path, value in parts),
        tuple(path for path, _ in outputs),
        tuple(
            f"{path}, {_describe(value)}"
            for path, value in parts
            if not isinstance(value, (torch.Tensor, *_SYMBOLIC, *PLAIN))
        ),
        any(isinstance(value, (bool, int, float)) for _, value in parts),
    )
    return outline, tuple(as_tensor(value) for _, value in outputs)
