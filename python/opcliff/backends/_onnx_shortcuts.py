"""Spares torch.onnx.export work that it repeats on every call, or whose result it never uses.

The model that comes out is the same, less the stack traces in its metadata. Each shortcut stands
in for a private name while an export runs, and is left out where that name is missing.
"""

from __future__ import annotations

import contextlib
import copy
import functools
import gc
import pkgutil
from collections.abc import Callable, Hashable, Iterator
from typing import Any
from unittest import mock

import torch
from torch.export import ExportedProgram

Function = Callable[..., Any]


class _Memo:
    """Results that hold until another operator or decomposition is registered."""

    def __init__(self) -> None:
        self._registered: Hashable = None
        self._results: dict[Hashable, Any] = {}

    def refresh(self) -> None:
        registered = (
            len(torch._C._dispatch_get_all_op_names()),
            len(torch._C._dispatch_get_registrations_for_dispatch_key("CompositeImplicitAutograd")),
            len(torch._decomp.decomposition_table),
        )
        if registered != self._registered:
            self._registered = registered
            self._results.clear()

    def get(self, key: Hashable, compute: Callable[[], Any]) -> Any:
        if key not in self._results:
            self._results[key] = compute()
        return self._results[key]


_MEMO = _Memo()


def _remembered(original: Function) -> Function:
    """For a function of hashable arguments, whose result nobody changes."""

    def call(*args: Any, **kwargs: Any) -> Any:
        key = (original.__qualname__, args, tuple(kwargs.items()))
        return _MEMO.get(key, lambda: original(*args, **kwargs))

    return call


def _remembered_registry(original: Function) -> Any:
    return staticmethod(_remembered(original))


def _remembered_table(original: Function) -> Function:
    """The table is copied, since running decompositions takes entries out of it."""
    return lambda ops: dict(_MEMO.get(frozenset(ops), lambda: original(ops)))


def _without_closure(original: Function) -> Function:
    """Registers a kernel as `py_impl` does, which builds a typed function for each of thousands."""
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


def _by_operator(original: Function) -> Function:
    """Turns a rewrite rule away at once from a node that its pattern does not end in."""
    roots: dict[int, str | None] = {}

    def try_rewrite(rule: Any, model: Any, graph: Any, node: Any, **kwargs: Any) -> Any:
        if id(rule) not in roots:
            roots[id(rule)] = _root_operator(rule)
        if roots[id(rule)] not in (None, node.op_type):
            return None
        return original(rule, model, graph, node, **kwargs)

    return try_rewrite


def _root_operator(rule: Any) -> str | None:
    try:
        identifier = rule._target_pattern.output_nodes[0].op_identifier()
    except (AttributeError, IndexError):
        return None
    return identifier[1] if identifier else None


_EXPORTER = "torch.onnx._internal.exporter"
#: Where a name lives, the name, and what makes its stand-in out of it.
SHORTCUTS: tuple[tuple[str, str, Function], ...] = (
    (f"{_EXPORTER}._registration:ONNXRegistry", "from_torchlib", _remembered_registry),
    (f"{_EXPORTER}._decomp", "create_onnx_friendly_decomposition_table", _remembered_table),
    ("torch._export.utils", "_materialize_cpp_cia_ops", _remembered),
    ("torch._export.utils", "_check_valid_to_preserve", _remembered),
    ("torch._export.utils", "_is_cia_op", _remembered),
    ("torch._ops:OperatorBase", "py_impl", _without_closure),
    ("torch.fx.config", "do_not_emit_stack_traces", lambda _: True),
    ("onnxscript.rewriter._rewrite_rule:RewriteRule", "try_rewrite", _by_operator),
)


@contextlib.contextmanager
def taken() -> Iterator[None]:
    """Takes every shortcut that the installed versions allow."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(AttributeError):
            _MEMO.refresh()
            for place, name, stand_in in SHORTCUTS:
                with contextlib.suppress(ImportError, AttributeError):
                    owner = pkgutil.resolve_name(place)
                    replacement = stand_in(getattr(owner, name))
                    stack.enter_context(mock.patch.object(owner, name, replacement))
        if gc.isenabled():
            # Tracing makes many objects and frees few, so collections on the way find little.
            gc.disable()
            stack.callback(gc.enable)
        yield


def without_guards(program: ExportedProgram) -> ExportedProgram:
    """Drops the example inputs of a program whose shapes are all fixed.

    From them the exporter would write checks of those shapes, in time quadratic in their number,
    and then trace the checks away.
    """
    inputs = (node.meta.get("val") for node in program.graph.find_nodes(op="placeholder"))
    if not all(isinstance(size, int) for value in inputs for size in getattr(value, "shape", ())):
        return program
    program = copy.copy(program)
    with contextlib.suppress(AttributeError):
        program.example_inputs = None
    return program
