"""Runs a torch module, eager or compiled, on a device."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from opcliff.backends.base import Loaded
from opcliff.backends.common.arrays import flatten
from opcliff.torchkit.devices import watching

Tensors = Sequence[torch.Tensor]
Scope = Callable[[], contextlib.AbstractContextManager[object]]


def takes_device(operator: Any) -> bool:
    """Whether this is one of `torch.ops` with a `device` keyword.

    `with torch.device(...)` does not apply to those, so `OnDevice` sets the keyword itself.
    """
    if isinstance(operator, torch._ops.OpOverloadPacket):
        # An overload that writes to `out` takes its device from that tensor.
        schemas = [s for s in operator._schemas.values() if not any(a.is_out for a in s.arguments)]
    else:
        schemas = [operator._schema] if isinstance(operator, torch._ops.OpOverload) else []
    return bool(schemas) and all(
        any(arg.name == "device" and arg.kwarg_only for arg in schema.arguments)
        for schema in schemas
    )


class OnDevice(TorchFunctionMode):
    """Redirects factories such as `zeros`, and calls that name a device, to one device."""

    def __init__(self, device: str) -> None:
        super().__init__()
        self.device = torch.device(device)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        args = [self.device if isinstance(arg, torch.device) else arg for arg in args]
        kwargs = kwargs or {}
        # Pinned memory is the host's. Inductor's autotuner asks for some while a model runs.
        if ("device" in kwargs or takes_device(func)) and not kwargs.get("pin_memory"):
            kwargs = {**kwargs, "device": self.device}
        return func(*args, **kwargs)


@contextlib.contextmanager
def factories_on(device: str) -> Iterator[None]:
    """Makes the tensors that a model creates land on the device."""
    if device == "cpu":
        yield
        return
    with torch.device(device), OnDevice(device):
        yield


def move_model(model: torch.nn.Module, device: str) -> torch.nn.Module:
    """The model with all its tensors on the device, plain attributes too. The original is kept."""
    if device == "cpu":
        return model
    moved: dict[int, Any] = {}
    for module in model.modules():
        for value in (*module.buffers(recurse=False), *vars(module).values()):
            if isinstance(value, torch.Tensor):
                moved[id(value)] = value.detach().to(device)
    for weight in model.parameters():
        moved[id(weight)] = torch.nn.Parameter(weight.detach().to(device), weight.requires_grad)
        for hook in (weight._backward_hooks or {}).values():
            moved[id(weight)].register_hook(hook)
    return copy.deepcopy(model, moved)


def on_device(
    call: Callable[..., Any], model: torch.nn.Module | None, device: str, scope: Scope
) -> Loaded:
    """Wraps a model that is already on the device. It is called inside `scope()`.

    Where the outputs are is known only once they exist, so each run updates `Loaded.on_device`.
    """
    computed_there: list[bool] = []

    @contextlib.contextmanager
    def there() -> Iterator[None]:
        with watching(device), scope(), factories_on(device):
            yield

    def run(inputs: Tensors) -> Tensors:
        with there():
            outputs = flatten(call(*inputs))
        computed_there[:] = [output.device.type == device for output in outputs]
        return outputs

    def stopwatch(inputs: Tensors) -> Callable[[], object]:
        with watching(device):
            moved = [x.to(device, copy=True) if torch.is_tensor(x) else x for x in inputs]

        def once() -> object:
            with there():
                return call(*moved)

        return once

    on_it = None if device == "cpu" else computed_there
    return Loaded(run, {}, on_it, stopwatch, device, model, there)


def repro_values(device: str, *scopes: str) -> dict[str, str]:
    """What the repro templates of eager and compiled torch share. The call is inside `scopes`."""
    scopes += () if device == "cpu" else ("torch.device(DEVICE)", "OnDevice()")
    template = Path(__file__).with_suffix(".py.in")
    return {
        "device": repr(device),
        "device_mode": "" if device == "cpu" else template.read_text("utf-8") + "\n\n",
        "scope": f"        with {', '.join(scopes)}:\n    " if scopes else "",
    }
