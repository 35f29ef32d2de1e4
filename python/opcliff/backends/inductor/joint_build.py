"""Builds the C++ kernels of one graph in one run of the compiler.

Inductor starts the compiler for each kernel, and most of that time goes to reading the same header
and linking. Here each kernel keeps its source and its flags. Only the compiler's choices of what to
inline may differ, so this is for packs, whose failures are all run again alone.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from unittest import mock

from opcliff.torchkit.shortcut_switch import SHORTCUT_FILES

SHORTCUT_FILES.add(__file__)

#: A header and one function. Any other kernel has helpers, whose names could clash.
_PLAIN = re.compile(r'\s*#include [<"][^\n]+\s+extern "C"\s+void\s+kernel\(')


@dataclass
class _Kernel:
    types: list[str]
    source: str
    built: Callable[..., Any] | None = None

    def __call__(self, *arguments: object) -> None:
        assert self.built is not None
        self.built(*arguments)

    def called_as(self, number: int) -> str:
        types = (each.replace("const ", "") for each in self.types)
        arguments = ", ".join(f"parse_arg<{each}>(own, {i})" for i, each in enumerate(types))
        return f"case {number}: kernel_{number}({arguments}); break;"


def _build(kernels: Sequence[_Kernel]) -> None:
    from torch._inductor.codecache import CppPythonBindingsCodeCache as Cache

    sources = (
        each.source.replace("kernel(", f"kernel_{number}(", 1)
        for number, each in enumerate(kernels)
    )
    choices = " ".join(each.called_as(number) for number, each in enumerate(kernels))
    binding = Cache.suffix_template.format(
        arg_len=2,
        call_entry_func="PyObject* own = PyTuple_GET_ITEM(args, 1); "
        f"switch (parse_arg<int64_t>(args, 0)) {{ {choices} }} Py_RETURN_NONE;",
        entry_func="kernel",
        extra_parse_arg="",
    )
    entry = Cache.load("\n".join([*sources, binding])).kernel
    for number, each in enumerate(kernels):
        each.built = lambda *arguments, number=number: entry(number, arguments)


@contextlib.contextmanager
def kernels_built_together() -> Iterator[None]:
    from torch._inductor.async_compile import AsyncCompile
    from torch._inductor.exc import CppCompileError

    build_alone, wait = AsyncCompile.cpp_pybinding, AsyncCompile.wait
    waiting: list[_Kernel] = []

    def postponed(compiler: AsyncCompile, types: list[str], source: str) -> Any:
        if not _PLAIN.match(source):
            return build_alone(compiler, types, source)
        waiting.append(_Kernel(types, source))
        return waiting[-1]

    def building(compiler: AsyncCompile, scope: dict[str, Any]) -> None:
        kernels, waiting[:] = waiting[:], []
        try:
            if kernels:
                _build(kernels)
        except CppCompileError:
            # The error that counts is the one that Inductor would have met.
            for each in kernels:
                each.built = build_alone(compiler, each.types, each.source)
        wait(compiler, scope)

    with mock.patch.multiple(AsyncCompile, cpp_pybinding=postponed, wait=building):
        yield
