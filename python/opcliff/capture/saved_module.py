"""A user's module in a file, so that other processes can call it as the user does.

The file holds the module; the forms of its calls; the paths of the numbers in its result that
an exported graph computes; and its parameters' hooks. A form is a call's pytree, its leaves, and
for each leaf its position among a case's arguments, or None.
templates/repro/load_saved_module.py.in reads the same file.
"""

from __future__ import annotations

import contextlib
import functools
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import TreeSpec, tree_unflatten

from opcliff.capture.flattening import outputs_of
from opcliff.torchkit.symbols import split_file_reference

Form = tuple[TreeSpec, Sequence[Any], Sequence[int | None]]


class SavedModule(torch.nn.Module):
    """Takes a flat list of tensors and numbers, and gives a flat tuple.

    If the calls have several forms, its last argument says which is meant.
    """

    def __init__(
        self,
        module: torch.nn.Module,
        forms: Sequence[Form],
        numbers: Collection[str],
        every_number: bool = False,
    ) -> None:
        super().__init__()
        self.module = module
        self.held = forms, numbers, every_number
        #: See opcliff.torchkit.calling.
        self.call: Callable[..., Any] | None = None

    def train(self, mode: bool = True) -> SavedModule:
        # Some modules, such as those that quantisation makes, refuse a call of `train`.
        for each in self.modules():
            each.training = mode
        return self

    def forward(self, *given: Any) -> tuple[Any, ...]:
        forms, numbers, every_number = self.held
        tree, leaves, places = forms[given[-1] if len(forms) > 1 else 0]
        filled = [x if at is None else given[at] for x, at in zip(leaves, places, strict=True)]
        args, kwargs = tree_unflatten(filled, tree)
        call = self.module if self.call is None else self.call
        with _as_root(self.module) if torch.compiler.is_exporting() else contextlib.nullcontext():
            return outputs_of(call(*args, **kwargs), None if every_number else numbers)


@contextlib.contextmanager
def _as_root(module: torch.nn.Module) -> Iterator[None]:
    """torch.export keeps an assignment to a buffer, but only on the module that it is given."""
    before = dict(module._buffers)
    yield
    for name, old in before.items():
        new = module._buffers.get(name)
        if old is not None and new is not None and new is not old:
            module._buffers[name] = old
            old.copy_(new.detach())


class _Hook:
    """Registers a parameter's hook again when it is loaded. torch saves none."""

    def __init__(self, parameter: torch.Tensor, hook: Callable[..., Any]) -> None:
        self._arguments = parameter, hook

    def __reduce__(self) -> tuple[Any, ...]:
        return torch.Tensor.register_hook, self._arguments


def save(
    module: torch.nn.Module, forms: Sequence[Form], numbers: Collection[str], to: Path
) -> None:
    # Only here: a backend's own environment need not have it, to load a module from a file.
    import cloudpickle

    hooks = [
        _Hook(each, hook)
        for each in module.parameters()
        for hook in (each._backward_hooks or {}).values()
    ]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "backward hook .* will not be serialized")
        torch.save((module, forms, numbers, hooks), to, pickle_module=cloudpickle)


def load(reference: str) -> Callable[..., SavedModule]:
    """What makes the module of "file:PATH.pt::Model"."""
    # The fast path of torch's transformer layers gives zeros at padded positions, and neither
    # export, torch.compile nor a call with gradients takes it.
    torch.backends.mha.set_fastpath_enabled(False)
    path = split_file_reference(reference)[0]
    module, forms, numbers, _ = torch.load(path, "cpu", weights_only=False, mmap=True)
    return functools.partial(SavedModule, module, forms, numbers)
