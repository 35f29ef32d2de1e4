"""Exports a user's module, for `check` and `lint`."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from opcliff.capture.calls import Use
from opcliff.capture.flattening import Outline, flatten
from opcliff.capture.snapshot import Snapshot
from opcliff.errors import ModelError


@dataclass(frozen=True)
class Captured:
    module: torch.nn.Module
    #: It returns a flat tuple, since another process could not load a class of the user's own.
    program: torch.export.ExportedProgram
    outline: Outline


@contextlib.contextmanager
def evaluating(module: torch.nn.Module) -> Iterator[None]:
    modes = {each: each.training for each in module.modules()}
    try:
        for each in modes:
            each.training = False
        yield
    finally:
        for each, mode in modes.items():
            each.training = mode


def require_module(model: object) -> torch.nn.Module:
    if not isinstance(model, torch.nn.Module):
        raise ModelError(f"the model must be a torch.nn.Module, not a {type(model).__name__}")
    return model


def capture_calls(use: Use, gradients: bool = False) -> Captured:
    """Exports the first call. The sizes and integers that later calls change are symbolic, if they
    can be.
    """
    if use.dynamic_shapes is None and len(use.calls) > 1:
        with contextlib.suppress(ModelError):
            every: Any = torch.export.AdditionalInputs()
            for call in use.calls:
                every.add(*call)
            return capture(use.model, *use.calls[0], every, gradients)
    return capture(use.model, *use.calls[0], use.dynamic_shapes, gradients)


def capture(
    module: object,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    dynamic_shapes: Any = None,
    gradients: bool = False,
) -> Captured:
    """Exports the module in evaluation mode. The module is left as it was.

    Only with `gradients` does the program keep the regions in which they are off.
    """
    module = require_module(module)
    outlines: list[Outline] = []

    def flat(_: object, __: object, result: Any) -> tuple[torch.Tensor, ...]:
        outline, tensors = flatten(result)
        outlines.append(outline)
        return tensors

    # Tracing runs the module's Python, which may count its calls or keep what it computed.
    before = Snapshot({"": module}, watches=lambda _: False)
    hook = module.register_forward_hook(flat)
    try:
        with evaluating(module), torch.set_grad_enabled(gradients):
            program = torch.export.export(
                module, tuple(args), dict(kwargs), dynamic_shapes=dynamic_shapes, strict=False
            )
    except Exception as error:
        reason = "\n".join(str(error).strip().splitlines()[:12])
        raise ModelError(
            f"torch.export cannot export {type(module).__name__}: {type(error).__name__}: {reason}"
        ) from error
    finally:
        hook.remove()
        before.restore()
    if not outlines and isinstance(module, torch.fx.GraphModule):
        # torch.export goes through its nodes one by one, and never calls it.
        start = Snapshot({"": module, "args": args, "kwargs": kwargs})
        try:
            with evaluating(module), torch.no_grad(), torch.random.fork_rng(devices=[]):
                flat(None, None, module(*args, **kwargs))
        finally:
            start.restore()
    if not outlines:
        raise ModelError(f"opcliff cannot follow {type(module).__name__}, which skips its hooks")
    return Captured(module, program, outlines[-1])
