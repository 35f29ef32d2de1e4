"""A user's kernel, its reference and their example in a file, for other processes to load.

torchkit/kernel_pair.py and templates/repro/kernel_saved.py.in read it.
"""

from __future__ import annotations

import functools
import io
import linecache
import pickle
import pkgutil
import sys
import types
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cloudpickle
import torch

from opcliff.errors import ModelError

#: What they hold may have changed since their module was imported.
_COPIED = (torch.nn.Module, functools.partial, types.MethodType)


def _importable_globals(folders: Sequence[str]) -> dict[int, str]:
    """By their ids: the callable objects and extensions that the user's own modules define."""
    found = {}
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if isinstance(module, types.ModuleType) else None
        if name in ("__main__", "__mp_main__") or not str(file).startswith(tuple(folders)):
            continue
        for key, value in vars(module).items():
            is_plain = isinstance(value, (type, types.FunctionType, types.BuiltinFunctionType))
            is_unlisted = isinstance(value, types.ModuleType) and value.__name__ not in sys.modules
            if is_unlisted or (callable(value) and not is_plain and not isinstance(value, _COPIED)):
                found[id(value)] = f"{name}:{key}"
    return found


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Compiled and registered things cannot be copied, so they are imported or made again."""

    def __init__(self, file: io.BytesIO, folders: Sequence[str]) -> None:
        super().__init__(file)
        self._importable = _importable_globals(folders)

    def reducer_override(self, value: Any) -> Any:
        if id(value) in self._importable:
            return pkgutil.resolve_name, (self._importable[id(value)],)
        if type(value).__name__ not in ("JITFunction", "InterpretedFunction"):
            return super().reducer_override(value)
        lines = linecache.getlines(file := value.fn.__code__.co_filename)
        names = ("do_not_specialize", "do_not_specialize_on_alignment", "debug", "noinline")
        options = {name: vars(value)[name] for name in names if name in vars(value)}

        # A local function is saved whole, so that loading it needs nothing of opcliff.
        def jit_again(function: Any) -> Any:
            import linecache

            import triton

            # Triton reads the source, which in a notebook only the first process has.
            linecache.cache[file] = sum(map(len, lines)), None, lines, file
            return triton.jit(function, **options)

        return jit_again, (value.fn,)


def save(made: Sequence[Any], folders: Sequence[str], to: Path) -> None:
    """`folders` hold the user's own modules."""
    pickled = io.BytesIO()
    try:
        _Pickler(pickled, folders).dump(tuple(made))
    except Exception as error:
        raise ModelError(
            f"the kernel cannot be sent to another process ({type(error).__name__}: {error}); "
            'define it in a module that can be imported, or name a function as in "file:k.py::make"'
        ) from error
    to.write_bytes(pickle.dumps((list(folders), pickled.getvalue())))
