"""The calls that a user makes of a model, as flat lists of tensors and numbers.

A description is made of dicts, lists and tensors alone, so that `torch.load` reads it with
`weights_only`. src/worker/model_file.h describes its parts, as Calling.
"""

from __future__ import annotations

import collections
import inspect
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._pytree import keystr, tree_flatten_with_path

from opcliff.capture.flattening import PLAIN
from opcliff.capture.saved_module import Form
from opcliff.errors import ModelError
from opcliff.torchkit import layouts, shared

Call = tuple[tuple[Any, ...], dict[str, Any]]
_NUMBER_DTYPES = {bool: torch.bool, int: torch.int64, float: torch.float64}


@dataclass(frozen=True)
class Use:
    """A model, and how it is called. An exported program may have no calls but its example."""

    model: Any
    calls: Sequence[Call]
    dynamic_shapes: Any = None
    autocast: torch.dtype | None = None


def split_inputs(inputs: Any) -> Call:
    """A tensor, a sequence of arguments or a mapping of keywords, as arguments and keywords."""
    if isinstance(inputs, Mapping):
        return (), dict(inputs)
    return (tuple(inputs) if isinstance(inputs, (list, tuple)) else (inputs,)), {}


def use_of(model: Any, calls: Any, dynamic_shapes: Any = None, autocast: Any = None) -> Use:
    """Checks what the user gave. Calls that pass their arguments in different ways are aligned."""
    if not isinstance(calls, Iterable) or isinstance(calls, (Mapping, str, torch.Tensor)):
        raise ModelError(f"calls must be a list of calls, not a {type(calls).__name__}")
    listed = [split_inputs(each) for each in calls]
    if not listed:
        raise ModelError("calls is empty; give a tuple of arguments, or a dict, for each call")
    if autocast not in (None, torch.float16, torch.bfloat16):
        raise ModelError(f"autocast takes torch.float16 or torch.bfloat16, not {autocast!r}")
    ways = {(len(args), *kwargs) for args, kwargs in listed}
    if len(ways) > 1 and isinstance(model, torch.nn.Module):
        listed = [_bound(model, number, *call) for number, call in enumerate(listed, 1)]
    return Use(model, listed, dynamic_shapes, autocast)


def _bound(module: torch.nn.Module, number: int, args: Any, kwargs: Any) -> Call:
    try:
        bound = inspect.signature(module.forward).bind(*args, **kwargs)
    except TypeError as error:
        raise ModelError(f"call {number} does not fit {type(module).__name__}: {error}") from None
    bound.apply_defaults()
    return bound.args, bound.kwargs


def lost_on_the_way(value: torch.Tensor) -> str:
    """A property that the engine would drop, as it keeps only values and strides; or ""."""
    if value.layout != torch.strided:
        return f"the {str(value.layout).removeprefix('torch.')} layout"
    if value.is_conj() or value.is_neg():
        return "the lazy conjugation or negation"
    plain = type(value) in (torch.Tensor, torch.nn.Parameter)
    return "" if plain else f"the class {type(value).__name__}"


def storage_key(tensor: torch.Tensor) -> Any:
    """Equal for tensors that the engine keeps in one storage."""
    if not layouts.memory_of(tensor):
        return object()
    return tensor.untyped_storage().data_ptr(), tensor.dtype, tensor.device


def _same_form(a: Form, b: Form) -> bool:
    def same(x: Any, y: Any) -> bool:
        return x is y or (isinstance(x, PLAIN) and repr(x) == repr(y))

    return a[0] == b[0] and a[2] == b[2] and all(map(same, a[1], b[1]))


class FlatCalls:
    """Each tensor of the calls, and each number that changes, has a slot among the arguments.

    All else is in a call's form. A call that lacks a slot's tensor passes another call's, unread.
    """

    def __init__(self, use: Use) -> None:
        flat = [tree_flatten_with_path(call) for call in use.calls]
        calls = [
            {(keystr(path), torch.is_tensor(leaf)): leaf for path, leaf in leaves}
            for leaves, _ in flat
        ]
        first: dict[tuple[str, bool], Any] = {}
        for call in reversed(calls):
            first |= call
        ordered = dict.fromkeys(key for call in calls for key in call)
        self._slots = [key for key in ordered if key[1] or self._changes(key, calls)]
        self._leaves = list(calls[0])
        self.values = [[call.get(key, first[key]) for key in self._slots] for call in calls]
        self.forms: list[Form] = []
        chosen = [self._form_of(tree, call) for (_, tree), call in zip(flat, calls, strict=True)]
        self._names = [self._name_for(use.model, path) for path, _ in self._slots]
        if len(self.forms) > 1:
            self._names.append("form_of_call")
            self.values = [[*each, form] for each, form in zip(self.values, chosen, strict=True)]
        self.uncompared = [
            f"the {type(leaf).__name__} in the input {self._name_for(use.model, path)}, which "
            "opcliff cannot look into (give tensors, or register its class with torch's pytree)"
            for (path, is_tensor), leaf in first.items()
            if not is_tensor and not isinstance(leaf, PLAIN)
        ]

    @staticmethod
    def _changes(key: tuple[str, bool], calls: Sequence[Mapping[Any, Any]]) -> bool:
        values = [call[key] for call in calls if key in call]
        return all(type(x) in _NUMBER_DTYPES for x in values) and len(set(map(repr, values))) > 1

    @staticmethod
    def _name_for(model: Any, path: str) -> str:
        """ "x" for "[0][0]", if the first parameter is called so; "mask" for "[1]['mask']"."""
        kind, head, *rest = re.findall(r"[A-Za-z0-9_]+", path)
        if kind == "0":
            names = (
                inspect.getfullargspec(model.forward).args[1:]
                if isinstance(model, torch.nn.Module)
                else []
            )
            head = names[int(head)] if int(head) < len(names) else f"input_{head}"
        return "_".join([head, *rest])

    def _form_of(self, tree: Any, call: Mapping[tuple[str, bool], Any]) -> int:
        places = [self._slots.index(key) if key in self._slots else None for key in call]
        leaves = [None if key in self._slots else leaf for key, leaf in call.items()]
        form = tree, leaves, places
        if not any(_same_form(each, form) for each in self.forms):
            self.forms.append(form)
        return next(place for place, each in enumerate(self.forms) if _same_form(each, form))

    def described(self, graph_names: Sequence[str]) -> list[list[dict[str, Any]]]:
        """For each call, an entry for each slot. `graph_names` are of the first call's leaves."""
        known = dict(zip(self._leaves, graph_names, strict=False))
        names: list[str] = []
        for place, wanted in enumerate(self._names):
            name = known.get(self._slots[place], "") if place < len(self._slots) else ""
            while not name and (wanted in names or wanted in graph_names):
                wanted += "_"
            names.append(name or wanted)
        tensors = [x for call in self.values for x in call if torch.is_tensor(x)]
        counts = collections.Counter(map(storage_key, tensors))
        labels = {key: f"shared{i + 1}" for i, key in enumerate(k for k in counts if counts[k] > 1)}
        return [
            [self._entry(*slot, labels) for slot in zip(names, call, strict=True)]
            for call in self.values
        ]

    def _entry(self, name: str, value: Any, labels: Mapping[Any, str]) -> dict[str, Any]:
        if not torch.is_tensor(value):
            held = torch.tensor(value, dtype=_NUMBER_DTYPES[type(value)])
            return {"name": name, "number": True, "type": shared.type_of(held), "tensor": held}
        if lost := lost_on_the_way(value):
            self.uncompared.append(
                f"{lost} of the input {name}, which opcliff cannot keep (give a plain tensor)"
            )
        entry = {"name": name, "type": shared.type_of(value)} | layouts.describe(value, True)
        if label := labels.get(storage_key(value)):
            entry["storage"] = label
        dense = value.detach() if value.layout == torch.strided else value.detach().to_dense()
        return entry | {"tensor": torch.empty(value.shape, dtype=value.dtype).copy_(dense)}
