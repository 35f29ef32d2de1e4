"""Answers `kernels.describe`: what a user's kernel, its reference and its example are."""

from __future__ import annotations

import contextlib
import functools
import inspect
import keyword
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from opcliff.errors import ModelError
from opcliff.torchkit import layouts, shared
from opcliff.torchkit.kernel_pair import Pair, Side, load_pair, reference_side, weights_of
from opcliff.torchkit.tuning import most_configurations
from opcliff.worker import opaque
from opcliff.worker.channel import Json
from opcliff.worker.encoding import encode
from opcliff.worker.inputs import widen
from opcliff.worker.program import leaves
from opcliff.worker.request import Request

#: Of a larger tensor of the example, only so many values are sent.
_MOST_ELEMENTS = 1 << 22


def _identifier(text: str) -> str:
    name = re.sub(r"^(?=\d)|\W", "_", text, flags=re.ASCII)
    return name + "_" if keyword.iskeyword(name) else name


def _positional(function: Any) -> list[str]:
    if isinstance(owner := getattr(function, "__self__", None), type(torch.autograd.Function)):
        takes_context = owner.setup_context is torch.autograd.Function.setup_context
        return _positional(owner.forward)[takes_context:]
    if schema := getattr(getattr(function, "_opoverload", function), "_schema", None):
        return [each.name for each in getattr(schema, "arguments", ())]
    try:
        called = function.forward if isinstance(function, torch.nn.Module) else function
        parameters = inspect.signature(called).parameters.values()
    except (TypeError, ValueError):
        return []
    return [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]


def _parameters(pair: Pair, count: int) -> list[str]:
    named = (_positional(each) for each in (pair.kernel, pair.reference))
    names = next((each for each in named if len(each) >= count), [])
    return [_identifier(name) for name in names[:count]] or [f"input_{i}" for i in range(count)]


def _name_of(kernel: Any, path: str) -> str:
    named = getattr(kernel, "func", kernel)
    owner = getattr(named, "__self__", None)
    named = owner if isinstance(owner, type) else getattr(named, "_init_fn", named)
    name = getattr(named, "__name__", type(named).__name__)
    if name == "<lambda>":
        name = re.sub(r"^(make|check)(_|$)", "", path.rpartition("::")[2])
    return _identifier(name or "kernel")


class _Example:
    """The example's arguments, in the form of src/graph/wire.h."""

    def __init__(self, values: Sequence[Any], names: Sequence[str]) -> None:
        self.inputs: list[Json] = []
        self.tensors: list[torch.Tensor] = []
        #: The places of those that a suite cannot hold.
        self.objects = [place for place, each in enumerate(values) if not self._is_plain(each)]
        self.args = [
            None if place in self.objects else self._encoded(values[place], name)
            for place, name in enumerate(names)
        ]

    def _is_plain(self, value: Any) -> bool:
        if type(value) in (list, tuple, torch.Size):
            return all(map(self._is_plain, value))
        plain = (type(None), bool, int, float, str, torch.dtype)
        return type(value) in plain or isinstance(value, torch.Tensor)

    def _encoded(self, value: Any, name: str) -> Any:
        if isinstance(value, (list, tuple)):
            items = [self._encoded(each, f"{name}_{i}") for i, each in enumerate(value)]
            return items if isinstance(value, list) else {"tuple": items}
        if not isinstance(value, torch.Tensor):
            return encode(value, {})
        if value.layout != torch.strided or value.is_nested or value.is_quantized or value.is_meta:
            raise ModelError(f"opcliff takes only dense tensors with values, and {name} is not one")
        entry = {"name": name, "type": shared.type_of(value), "trained": value.requires_grad}
        entry |= layouts.describe(value, with_offset=True) | {"tensor": len(self.tensors)}
        self.inputs.append(entry)
        value = value.detach()
        self.tensors.append(
            value.flatten()[:_MOST_ELEMENTS] if value.numel() > _MOST_ELEMENTS else value
        )
        return {"ref": [name, -1]}


def _moved(args: Sequence[Any], change: Callable[[torch.Tensor], torch.Tensor]) -> Any:
    return tree_map_only(torch.Tensor, lambda x: change(x.detach()), list(args))


def _is_followed(make: Callable[[], Side], args: Sequence[Any]) -> bool:
    with contextlib.suppress(Exception):
        if (
            sum(each.numel() for each in tree_leaves(args) if torch.is_tensor(each))
            > _MOST_ELEMENTS
        ):
            # Only operators can work on tensors that have no values, and they take no time there.
            make().to("meta")(*_moved(args, lambda x: x.to("meta")))
            return True
    try:
        return opaque.can_be_followed(make, args)
    except Exception:
        return False


@torch.no_grad()
def _how_to_call(make: Callable[[], Side], args: Sequence[Any], device: str) -> Json:
    """The settings for a reference that cannot be followed."""
    if _is_followed(make, args):
        return {}
    try:
        own = leaves(make().to(device)(*_moved(args, lambda x: x.to(device, copy=True))))
    except Exception as error:
        raise ModelError(
            f"the reference raises on the example inputs: {type(error).__name__}: {error}"
        ) from error
    with contextlib.suppress(Exception):
        wide = make().to(device)._apply(widen)(*_moved(args, lambda x: widen(x.to(device)).clone()))
        pairs = zip(own, leaves(wide), strict=True)
        # Code that reads raw memory takes float64 too, and gives nonsense.
        if all((a.double() - b.double()).norm() <= a.double().norm() / 16 for a, b in pairs):
            return {"opaque": device, "float64": True}
    return {"opaque": device}


def _device_for(path: str, example: Sequence[Any]) -> str:
    for each in tree_leaves(list(example)):
        if isinstance(each, torch.Tensor) and not each.is_cpu:
            return each.device.type
    # KernelBench's inputs are made on the CPU.
    is_for_a_gpu = path.endswith("::ModelNew") or "triton" in sys.modules
    return "cuda" if is_for_a_gpu and torch.cuda.is_available() else "cpu"


def describe(request: Request) -> Json:
    path = request.body["path"]
    pair = load_pair(path)
    values = pair.example()
    device = request.body["device"] or _device_for(path, values)
    names = _parameters(pair, len(values))
    example = _Example(values, names)
    if not example.inputs:
        raise ModelError("the example inputs hold no tensor")
    settings = _how_to_call(functools.partial(reference_side, path, {}), values, device)
    compared = () if settings else pair.shared_weights
    return {
        "name": _name_of(pair.kernel, path),
        "device": device,
        "parameters": names,
        "inputs": example.inputs,
        "args": example.args,
        "settings": settings | ({"objects": example.objects} if example.objects else {}),
        "unshared": [name for name in weights_of(pair.reference) if name not in compared],
        "uniform": [] if settings else pair.uniform_weights,
        "configurations": most_configurations(),
        "assumptions": list(pair.assumptions),
        "tensors": shared.write([each.cpu() for each in example.tensors], request.reply_files),
    }
