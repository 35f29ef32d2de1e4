"""Exports a user's module, for `check` and `lint`."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from opcliff.errors import ModelError


def _tensors(value: Any) -> list[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        return [value]
    if isinstance(value, Mapping):
        value = list(value.values())
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = [getattr(value, field.name) for field in dataclasses.fields(value)]
    return [x for item in value for x in _tensors(item)] if isinstance(value, (list, tuple)) else []


def split_inputs(inputs: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """A tensor, a sequence of arguments or a mapping of keywords, as arguments and keywords."""
    if isinstance(inputs, Mapping):
        return (), dict(inputs)
    return (tuple(inputs) if isinstance(inputs, (list, tuple)) else (inputs,)), {}


def capture(
    module: object,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    dynamic_shapes: Any = None,
) -> torch.export.ExportedProgram:
    """The module in evaluation mode, with its result flat. The module is left as it was."""
    if not isinstance(module, torch.nn.Module):
        raise ModelError(f"the model must be a torch.nn.Module, not a {type(module).__name__}")
    modes = {each: each.training for each in module.modules()}
    # A result of the user's own class could not be loaded in another process.
    hook = module.register_forward_hook(lambda _, __, result: tuple(_tensors(result)))
    try:
        for each in modes:
            each.training = False
        with torch.no_grad():
            return torch.export.export(
                module, tuple(args), dict(kwargs), dynamic_shapes=dynamic_shapes, strict=False
            )
    except Exception as error:
        reason = "\n".join(str(error).strip().splitlines()[:12])
        raise ModelError(
            f"torch.export cannot export {type(module).__name__}: {type(error).__name__}: {reason}"
        ) from error
    finally:
        hook.remove()
        for each, mode in modes.items():
            each.training = mode
