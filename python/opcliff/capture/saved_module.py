"""A user's module in a file, so that other processes can call it as the user does.

The file holds the module; the forms of its calls; and the paths of the numbers in its result that
an exported graph computes. A form is a call's pytree, its leaves, and for each leaf its position
among a case's arguments, or None. templates/repro/load_saved_module.py.in reads the same file.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Sequence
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
        return outputs_of(call(*args, **kwargs), None if every_number else numbers)


def save(
    module: torch.nn.Module, forms: Sequence[Form], numbers: Collection[str], to: Path
) -> None:
    # Only here: a backend's own environment need not have it, to load a module from a file.
    import cloudpickle

    torch.save((module, forms, numbers), to, pickle_module=cloudpickle)


def load(reference: str) -> Callable[..., SavedModule]:
    """What makes the module of "file:PATH.pt::Model"."""
    # The fast path of torch's transformer layers gives zeros at padded positions, and neither
    # export, torch.compile nor a call with gradients takes it.
    torch.backends.mha.set_fastpath_enabled(False)
    path = split_file_reference(reference)[0]
    return functools.partial(SavedModule, *torch.load(path, "cpu", weights_only=False, mmap=True))
