"""torch.compile, with TorchInductor behind it."""

from __future__ import annotations

import contextlib
import importlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from opcliff.backends.base import Adapter, Device, Loaded, Option, Runtime
from opcliff.backends.common.torch_kernels import PRECISIONS, TORCH_LACKS
from opcliff.torchkit.errors import UnavailableError

if TYPE_CHECKING:
    import torch

    from opcliff.backends.inductor.dynamo import Compiled

_NO_COMPILER = "Inductor finds no C++ compiler; install g++ or clang++, or name one in CXX"
_UNFUSED = {
    "max_fusion_size": 1,
    "epilogue_fusion": False,
    "pattern_matcher": False,
    "joint_graph_constant_folding": False,
}
#: For each level, the backend of torch.compile and Inductor's settings.
LEVELS: dict[str, tuple[str, dict[str, Any]]] = {
    "eager": ("eager", {}),
    "decomposed": ("aot_eager_decomp_partition", {}),
    "unfused": ("inductor", _UNFUSED),
    "full": ("inductor", {}),
}
#: A first call at other sizes, so that the call that is judged runs code with symbolic sizes.
_REPRO_COMPILE_SYMBOLIC = """\
    examples = examples_like([x.to(DEVICE) for x in inputs])
    for x, axes in zip(examples, SYMBOLIC):
        torch._dynamo.maybe_mark_dynamic(x, list(axes))
    run_backend(examples)
"""


class Inductor(Adapter):
    writes_inputs = True
    exports = False
    has_torch_tensors = True
    lacks = re.compile(
        TORCH_LACKS
        # A graph break, other than for an error in an operator's shape function.
        + r"|\bUnsupported: (?!.*fake tensor)"
        r"|MissingOperatorWith|UnsupportedOperatorException"
        r"|DataDependentOutputException|DynamicOutputShapeException"
        r"|Could not (guard on|extract specialized integer from) data-dependent"
    )
    compiles_cpp = True

    def setup(self) -> None:
        cache = Path(tempfile.gettempdir(), f"opcliff-inductor-{os.getuid()}")
        cache.mkdir(mode=0o700, exist_ok=True)
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(cache)
        os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
        if self.target.device != "cpu":
            # Otherwise the first stray CPU kernel spends a case's time limit probing the compiler.
            os.environ["TORCHINDUCTOR_VEC_ISA_OK"] = "1"
        # Import Dynamo before `cuda_hidden` patches torch.cuda, or it would keep the stand-ins.
        import torch._dynamo  # noqa: F401

        from opcliff.torchkit import fork_safety

        fork_safety.forbid_progress_thread()
        with fork_safety.cuda_hidden():
            import opcliff.backends.inductor.dynamo  # noqa: F401

    def warm_up(self, model: torch.nn.Module, inputs: Sequence[torch.Tensor]) -> None:
        from opcliff.torchkit.shortcut_switch import SWITCH

        if self.target.device == "cpu":
            _describe_compiler()
            SWITCH.check(lambda: self.convert(model, inputs).call(*inputs).tolist())

    def probe(self) -> dict[str, str]:
        from opcliff.torchkit import devices

        device = self.target.device
        tools = _describe_compiler if device == "cpu" else _describe_triton
        return devices.describe(device) | tools()

    def export(self, model: torch.nn.Module, inputs: Sequence[torch.Tensor]) -> torch.nn.Module:
        return model

    def convert(self, program: torch.nn.Module, inputs: Sequence[torch.Tensor]) -> Compiled:
        from opcliff.backends.common import torch_device
        from opcliff.backends.inductor import dynamo
        from opcliff.torchkit import devices, symbolic_shapes
        from opcliff.torchkit.calling import calling_of

        device = self.target.device
        backend, settings = LEVELS[self.options["optimization"]]
        with devices.watching(device):
            model = torch_device.move_model(program, device)
            axes, calling = symbolic_shapes.axes_of(program), calling_of(program)
            if not calling.plain:
                return dynamo.compile_as_called(model, calling, device, backend, settings, axes)
            moved = devices.move_inputs(inputs, device)
            with devices.float32_precision(), torch_device.factories_on(device):
                return dynamo.compile_now(model, moved, device, backend, settings, axes)

    def load(self, converted: Compiled) -> Loaded:
        from opcliff.backends.common import torch_device
        from opcliff.torchkit import devices

        @contextlib.contextmanager
        def scope() -> Iterator[None]:
            with devices.float32_precision(), converted.scope():
                yield

        loaded = torch_device.on_device(converted.call, converted.model, self.target.device, scope)
        loaded.placement = converted.placement
        loaded.on_device = converted.compiled_any
        return loaded

    def repro_values(self, symbolic: bool) -> Mapping[str, str]:
        from opcliff.backends.common import torch_device

        backend, settings = LEVELS[self.options["optimization"]]
        arguments = f", backend={backend!r}" if backend != "inductor" else ""
        arguments += f", options={settings!r}" if settings else ""
        return torch_device.repro_values(self.target.device) | {
            "arguments": arguments,
            "compile_symbolic": _REPRO_COMPILE_SYMBOLIC if symbolic else "",
        }


def _describe_compiler() -> dict[str, str]:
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


RUNTIME = Runtime(
    name="inductor",
    title="TorchInductor",
    adapter=Inductor,
    devices={
        "cpu": Device(PRECISIONS),
        "cuda": Device(PRECISIONS, platforms=("linux",), accelerator=True),
    },
    options={
        "optimization": Option("full", tuple(LEVELS), "how much of the compiler runs", level=True)
    },
    pack=32,
    maps_inputs=True,
)
