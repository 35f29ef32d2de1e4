"""Notes what a module or its inputs hold, to see what a call changes and to undo that.

A deep copy would not do: many modules cannot be copied, and a copy's hooks and closures would still
point at the original.
"""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch

from opcliff.capture.flattening import PLAIN, fields_of, has_own_fields
from opcliff.torchkit.shared import same_bits

_TABLES = ("_modules", "_parameters", "_buffers")


def _holds_values(tensor: torch.Tensor) -> bool:
    plain = type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.layout == torch.strided
    return plain and not (tensor.is_meta or tensor.is_quantized or tensor.is_nested)


def _contents(holder: Any) -> dict[Any, Any]:
    if isinstance(holder, dict):
        return dict(holder)
    if isinstance(holder, (list, tuple, collections.deque)):
        return dict(enumerate(holder))
    return fields_of(holder)


def _put_back(holder: Any, contents: Mapping[Any, Any]) -> None:
    if isinstance(holder, dict):
        holder.clear()
        for key, value in contents.items():
            holder[key] = value
    elif isinstance(holder, (list, collections.deque)):
        holder.clear()
        holder.extend(contents.values())
    else:
        # Not setattr, with which a module would register what it is given.
        now = fields_of(holder)
        for name in now.keys() - contents.keys():
            object.__delattr__(holder, name)
        for name, value in contents.items():
            if name not in now or now[name] is not value:
                object.__setattr__(holder, name, value)


def _path(holder: Any, path: str, key: Any) -> str:
    owner, _, last = path.rpartition(".")
    if last in _TABLES:
        path = owner
    elif isinstance(holder, (dict, list, tuple, collections.deque)):
        return f"{path}[{key!r}]"
    return f"{path}.{key}" if path else str(key)


def _alike(a: Any, b: Any, depth: int = 4) -> bool:
    """Whether two objects have the same value. Two of a class that is not known count as alike."""
    if a is b or depth == 0:
        return True
    if isinstance(a, torch.Tensor) and isinstance(b, torch.Tensor):
        return not (_holds_values(a) and _holds_values(b)) or same_bits(a.detach(), b.detach())
    if type(a) is not type(b) or isinstance(a, PLAIN):
        return type(a) is type(b) and repr(a) == repr(b)
    if not isinstance(a, (dict, list, tuple, collections.deque)):
        return True
    old, new = _contents(a), _contents(b)
    return old.keys() == new.keys() and all(_alike(old[k], new[k], depth - 1) for k in old)


class Snapshot:
    """The state of every tensor, container and object that can be reached from named roots."""

    def __init__(
        self, roots: Mapping[str, Any], watches: Callable[[torch.Tensor], bool] = lambda _: True
    ) -> None:
        """Writes are seen and undone only in the tensors that it `watches`, which are copied."""
        self._holders: list[tuple[str, Any, dict[Any, Any]]] = []
        self._tensors: dict[int, tuple[str, torch.Tensor, torch.Tensor]] = {}
        seen: set[int] = set()
        waiting = collections.deque(roots.items())
        while waiting:
            path, value = waiting.popleft()
            if id(value) in seen or isinstance(value, PLAIN):
                continue
            seen.add(id(value))
            if isinstance(value, torch.Tensor):
                if watches(value) and _holds_values(value):
                    self._tensors[id(value)] = path, value, value.detach().clone()
            elif isinstance(value, (dict, list, tuple, collections.deque)) or has_own_fields(value):
                contents = _contents(value)
                self._holders.append((path, value, contents))
                waiting.extend((_path(value, path, key), item) for key, item in contents.items())

    def earlier(self, tensor: torch.Tensor) -> torch.Tensor | None:
        """The values that it had, if it was noted."""
        return self._tensors[id(tensor)][2] if id(tensor) in self._tensors else None

    def written(self) -> Iterator[tuple[str, torch.Tensor]]:
        """The tensors whose values have changed in place."""
        for path, tensor, before in self._tensors.values():
            if not same_bits(tensor.detach(), before):
                yield path, tensor

    def reassigned(self) -> Iterator[str]:
        """The paths at which something has been added, removed, or replaced by another value."""
        for path, holder, before in self._holders:
            now = _contents(holder)
            if now.keys() != before.keys() and isinstance(holder, (list, collections.deque)):
                yield path
                continue
            for key in now | before:
                if key not in now or key not in before or not _alike(before[key], now[key]):
                    yield _path(holder, path, key)

    def restore(self) -> None:
        for _, holder, before in self._holders:
            now = _contents(holder)
            if now.keys() != before.keys() or any(now[key] is not before[key] for key in now):
                _put_back(holder, before)
        for _, tensor in list(self.written()):
            values = self._tensors[id(tensor)][2]
            if tensor.shape == values.shape and tensor.dtype == values.dtype:
                # An expanded tensor refuses a write, but it has changed through its base.
                kept = tuple(slice(1 if step == 0 else None) for step in tensor.stride())
                with torch.inference_mode(tensor.is_inference()):
                    tensor.data[kept].copy_(values[kept])
            else:
                tensor.data = values.clone()
