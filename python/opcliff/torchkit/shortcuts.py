"""Speeds up torch.export by caching work that it repeats on every call.

A shortcut patches one of torch's private names while a model is converted, and the program that
comes out is the same. A release of torch can break one, so `shortcut_switch` checks them, and
turns them all off if so.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import pkgutil
import sys
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any
from unittest import mock

import torch

from opcliff.torchkit.shortcut_switch import SHORTCUT_FILES, SWITCH

SHORTCUT_FILES.add(__file__)

Function = Callable[..., Any]
#: A module or class, the attribute to patch, and a function from the original to its replacement.
Shortcut = tuple[str, str, Function]


class _Memo:
    """Results that hold until another operator or decomposition is registered."""

    def __init__(self) -> None:
        self._sources: Hashable = None
        self._operators = 0
        self._registered: Hashable = None
        self._results: dict[Hashable, Any] = {}

    def refresh(self) -> None:
        # Listing the operators takes milliseconds, and only an import or a definition adds one.
        sources = len(sys.modules), len(torch.library._defs), len(torch.ops.loaded_libraries)
        if sources != self._sources:
            self._sources, self._operators = sources, len(torch._C._dispatch_get_all_op_names())
        registered = (
            self._operators,
            # Kernels for operators that exist: those in Python, and the libraries of others.
            len(torch.library._impls),
            len(torch.ops.loaded_libraries),
            len(torch._decomp.decomposition_table),
        )
        if registered != self._registered:
            self._registered = registered
            self._results.clear()

    def get(self, key: Hashable, compute: Callable[[], Any]) -> Any:
        if key not in self._results:
            self._results[key] = compute()
        return self._results[key]


MEMO = _Memo()


def remembered(original: Function) -> Function:
    """Caches a function's results. Its arguments must be hashable, and its results read-only."""

    def call(*args: Any, **kwargs: Any) -> Any:
        key = (original, args, tuple(kwargs.items()))
        return MEMO.get(key, lambda: original(*args, **kwargs))

    return call


def _without_closure(original: Function) -> Function:
    """A faster `py_impl`. torch's own builds an annotated closure, thousands of times a model."""
    dispatch_key: Any = torch._C.DispatchKey
    python = int(dispatch_key.Python)

    def register(operator: Any, key: Any, kernel: Function) -> Any:
        if operator.py_kernels.setdefault(key, kernel) is not kernel:
            return original(operator, key)(kernel)
        operator._dispatch_cache.clear()
        return kernel

    def py_impl(operator: Any, key: Any) -> Any:
        if type(key) is not dispatch_key or int(key) == python:
            return original(operator, key)
        return functools.partial(register, operator, key)

    return py_impl


def _identity(function: Function) -> Hashable:
    if isinstance(function, functools.partial):
        return function.func, function.args, tuple(function.keywords.items())
    return function


def _replayed(original: Function) -> Function:
    """Overrides composite operators' kernels with the tables that `original` made the first time.

    `original` builds some ten kernels for each of several hundred operators, twice for every model.
    """
    from torch._subclasses.fake_impls import op_implementations_dict as fake_rules

    def tables(op: Any) -> tuple[dict[Any, Any], Any]:
        return dict(op.py_kernels), fake_rules.get(op)

    def install(op: Any, kernels: Mapping[Any, Any], fake_rule: Any) -> None:
        op.py_kernels.clear()
        op.py_kernels.update(kernels)
        op._dispatch_cache.clear()
        if fake_rule is None:
            fake_rules.pop(op, None)
        else:
            fake_rules[op] = fake_rule

    @contextlib.contextmanager
    def override(decompositions: Mapping[Any, Function]) -> Iterator[None]:
        # For an operator and its decomposition: the tables outside the override, and inside.
        seen: dict[Hashable, Any] = MEMO.get(original, dict)
        keys = {op: (op, _identity(each)) for op, each in decompositions.items()}
        before = {op: tables(op) for op in keys}
        known = {op for op, key in keys.items() if key in seen and seen[key][0] == before[op]}
        new = {op: each for op, each in decompositions.items() if op not in known}
        try:
            for op in known:
                install(op, *seen[keys[op]][1])
            with original(new):
                inside = {op: tables(op) for op in new}
                yield
        finally:
            for op in known:
                install(op, *before[op])
        seen |= {keys[op]: (before[op], inside[op]) for op in new if tables(op) == before[op]}

    return override


SHORTCUTS: tuple[Shortcut, ...] = (
    ("torch._export.utils", "_materialize_cpp_cia_ops", remembered),
    ("torch._export.utils", "_check_valid_to_preserve", remembered),
    ("torch._export.utils", "_is_cia_op", remembered),
    ("torch._ops:OperatorBase", "py_impl", _without_closure),
    ("torch.export.exported_program", "_override_composite_implicit_decomp", _replayed),
)


@contextlib.contextmanager
def patched(shortcuts: Sequence[Shortcut]) -> Iterator[None]:
    """Takes just these, unless shortcuts are switched off. Raises if a private name has gone."""
    with contextlib.ExitStack() as stack:
        if SWITCH.take():
            MEMO.refresh()
            for place, name, stand_in in shortcuts:
                owner = pkgutil.resolve_name(place)
                stack.enter_context(mock.patch.object(owner, name, stand_in(getattr(owner, name))))
        yield


@contextlib.contextmanager
def taken(more: Sequence[Shortcut] = ()) -> Iterator[None]:
    """Takes torch's shortcuts and these, and holds garbage collection back."""
    with patched((*SHORTCUTS, *more)), contextlib.ExitStack() as stack:
        if gc.isenabled():
            # Tracing makes many objects and frees few, so collections on the way find little.
            gc.disable()
            stack.callback(gc.enable)
        yield


class Specimen(torch.nn.Module):
    """The test model for shortcuts: it has operators to decompose, and a pair to fuse."""

    inputs = (torch.ones(2, 2),)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.softshrink(torch.nn.functional.linear(x, x)).relu().relu()


def check() -> None:
    """Turns the shortcuts off if they change how the test model is decomposed."""
    program = torch.export.export(Specimen(), Specimen.inputs)

    def decomposed() -> str:
        with taken():
            return str(program.run_decompositions().graph)

    SWITCH.check(decomposed)
