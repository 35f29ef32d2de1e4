"""What torch.compile and AOTInductor share: Inductor's cache, its compilers and its parts."""

from __future__ import annotations

import contextlib
import importlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from opcliff.backends.base import Option
from opcliff.backends.common.torch_kernels import TORCH_LACKS
from opcliff.torchkit.errors import UnavailableError

_NO_COMPILER = "Inductor finds no C++ compiler; install g++ or clang++, or name one in CXX"
UNFUSED = {
    "max_fusion_size": 1,
    "epilogue_fusion": False,
    "pattern_matcher": False,
    "joint_graph_constant_folding": False,
}
LACKS = (
    TORCH_LACKS + r"|MissingOperatorWith|UnsupportedOperatorException"
    r"|DataDependentOutputException|DynamicOutputShapeException"
    r"|Could not (guard on|extract specialized integer from) data-dependent"
)
WITHOUT = Option(
    "nothing",
    ("nothing", "pre_grad_passes", "joint_graph_passes", "post_grad_passes", "lowerings"),
    "a part of Inductor for PyTorch's CompilerBisector to switch off",
    parts=True,
)


def prepare(device: str) -> None:
    """Call it before Inductor is imported."""
    cache = Path(tempfile.gettempdir(), f"opcliff-inductor-{os.getuid()}")
    cache.mkdir(mode=0o700, exist_ok=True)
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(cache)
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    if device != "cpu":
        # Otherwise the first stray CPU kernel spends a case's time limit probing the compiler.
        os.environ["TORCHINDUCTOR_VEC_ISA_OK"] = "1"


@contextlib.contextmanager
def without(part: str) -> Iterator[None]:
    """Inductor asks its bisector before it uses each part. The engine does the searching."""
    if part == WITHOUT.default:
        yield
        return
    from torch._inductor.compiler_bisector import CompilerBisector

    with mock.patch.object(
        CompilerBisector, "disable_subsystem", lambda _, own, *more: own == part
    ):
        yield


def repro_without(part: str) -> str:
    """The same, as the first lines of a function."""
    if part == WITHOUT.default:
        return ""
    return (
        "    from torch._inductor.compiler_bisector import CompilerBisector\n\n"
        f"    CompilerBisector.disable_subsystem = lambda _, part, *more: part == {part!r}\n"
    )


def describe(device: str) -> dict[str, str]:
    """The device, and what compiles for it. Raises UnavailableError."""
    from opcliff.torchkit import devices

    return devices.describe(device) | (describe_compiler if device == "cpu" else _describe_triton)()


def describe_compiler() -> dict[str, str]:
    try:
        return _ask_inductor_for_its_compiler()
    except (ImportError, AttributeError, TypeError):
        # Only private functions know, and the backend works without their answer.
        found = shutil.which(os.environ.get("CXX", "c++"))
        if found is None:
            raise UnavailableError(_NO_COMPILER) from None
        return {"compiler": found, "vector_isa": "unknown"}


def _ask_inductor_for_its_compiler() -> dict[str, str]:
    from torch._inductor import cpp_builder, cpu_vec_isa, exc

    try:
        compiler = cpp_builder.get_cpp_compiler()
    except exc.InvalidCxxCompiler as error:
        raise UnavailableError(_NO_COMPILER) from error
    banner = cpp_builder.get_compiler_version_info(compiler)
    version = re.search(r"(gcc|clang) version [\d.]+", banner)
    isa = cpu_vec_isa.pick_vec_isa()
    return {
        "compiler": version[0] if version else compiler,
        "vector_isa": "none" if isa is cpu_vec_isa.invalid_vec_isa else str(isa),
    }


def _describe_triton() -> dict[str, str]:
    try:
        triton = importlib.import_module("triton")
    except ImportError as error:
        raise UnavailableError("Inductor needs Triton on a GPU: pip install triton") from error
    if not any(shutil.which(name) for name in (os.environ.get("CC", "gcc"), "clang")):
        raise UnavailableError("Triton finds no C compiler; install gcc, or name one in CC")
    return {"triton": triton.__version__}
