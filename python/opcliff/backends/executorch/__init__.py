"""ExecuTorch, with its XNNPACK, Core ML or MPS delegate, or with none."""

from __future__ import annotations

import contextlib
import functools
import io
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from opcliff.backends.base import (
    DYNAMIC_SHAPES,
    STRICT,
    Adapter,
    Artifact,
    Device,
    Loaded,
    Option,
    Runtime,
    Target,
    switch,
)
from opcliff.backends.common import coreml_cache, coreml_support
from opcliff.backends.common.enum_options import member
from opcliff.backends.projects import on_github, owners
from opcliff.torchkit.errors import UnavailableError
from opcliff.torchkit.telemetry import turn_telemetry_off

if TYPE_CHECKING:
    import torch

    from opcliff.backends.executorch.lowering import Lowered

#: Each device's name in the runtime's registry of backends.
_DELEGATES = {"cpu": "XnnpackBackend", "coreml": "CoreMLBackend", "mps": "MPSBackend"}
#: `check` tries both values of this option. Without PyTorch's decompositions, a delegate can take
#: an operator whole, and so runs other kernels.
_TABLES = ("use_default_decompositions",)


def to_pte(program: torch.export.ExportedProgram, delegate: str, precision: str) -> bytes:
    """The .pte file that `executorch_<delegate>_<precision>` runs, with default options.

    Its method "forward" takes the program's inputs and gives its outputs, in order. Only Core ML
    lowers a float32 program to fp16; for the others, the program must be float16 already.
    """
    from opcliff.backends.executorch.lowering import lower

    if delegate not in RUNTIME.devices:
        raise ValueError(f'unknown delegate "{delegate}"; use one of {", ".join(RUNTIME.devices)}')
    precisions = [each for each in RUNTIME.devices[delegate].precisions if each != "int8"]
    if precision not in precisions:
        raise ValueError(f'unknown precision "{precision}"; use one of {", ".join(precisions)}')
    return lower(program, delegate, precision == "fp16").pte


class ExecuTorch(Adapter):
    matches_fx = True
    lacks = re.compile(
        r"is not in Core ATen opset|is not Aten Canonical|Missing out variants"
        r"|taking Tensor inputs with mismatched dtypes"
        r"|Missing operator: |Unhandled dtype|Unsupported (DType|input dtype)|Tensor rank too large"
        r"|Expect input tensor to be 3-D or 4-D|xnn_status_unsupported_"
        r"|Check failed .*(not supported yet|not implemented for|only support inference mode)"
        r"|should be contiguous or channels-last|0 in strides is not supported"
        rf"|{coreml_support.LACKS}"
    )
    decomposes = True

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self.takes_float32 = target.device == "coreml"
        self.only_lowers = target.device == "coreml" and not coreml_support.can_predict()

    def setup(self) -> None:
        turn_telemetry_off()
        # For every device: on macOS the runtime starts its Core ML delegate whether used or not.
        coreml_cache.make_private()
        from executorch.runtime import Verification

        from opcliff.backends.executorch.lowering import partitioners

        self.verification = member(self.options, "verification", Verification.__members__)
        self.fp16 = self.target.precision == "fp16"
        if self.target.device == "coreml":
            self.fp16 = coreml_support.computes_in_fp16(
                self.options, "coreml_compute_precision", self.target.precision
            )
        if self.target.device != "mps":  # This build may lack MPS, which `probe` reports.
            partitioners(self.target.device, self.fp16)

    def warm_up(self, model: torch.nn.Module, inputs: Sequence[torch.Tensor]) -> None:
        if self.target.precision == "int8":
            model = self.quantise(self.export(model, inputs), [inputs])
        super().warm_up(model, inputs)

    def probe(self) -> dict[str, str]:
        from executorch.runtime import Runtime as Engine

        from opcliff.torchkit.devices import metal_problem

        delegate = _DELEGATES.get(self.target.device)
        if delegate is None or self.only_lowers:
            return {}
        registered = Engine.get().backend_registry.registered_backend_names
        if delegate not in registered:
            raise UnavailableError(
                f"this build of ExecuTorch has no {delegate}, only {', '.join(registered)}; "
                f"build one with EXECUTORCH_BUILD_{delegate.removesuffix('Backend').upper()}=ON"
                + (" from a release before 1.5" if delegate == "MPSBackend" else "")
            )
        if self.target.device == "mps" and (problem := metal_problem()):
            raise UnavailableError(problem)
        return {} if self.target.device == "cpu" else coreml_support.describe_hardware()

    def quantise(
        self, program: torch.export.ExportedProgram, calls: Sequence[Sequence[torch.Tensor]]
    ) -> torch.nn.Module:
        from opcliff.backends.executorch import quantised

        return quantised.quantise(program, calls)

    def open(self, path: Path) -> Artifact:
        from opcliff.backends.executorch.artifact import open_pte

        _share_torch_thread_count()
        with _log_in_errors():
            return open_pte(path, self.options["method_name"], _log_in_errors)

    def convert(self, program: Any, inputs: Sequence[torch.Tensor]) -> Lowered:
        from opcliff.backends.executorch.lowering import lower

        return lower(
            program,
            self.target.device,
            self.fp16,
            decompose=self.flag("use_default_decompositions"),
            method=self.options["method_name"],
            extract_segments=self.flag("extract_delegate_segments"),
        )

    def load(self, converted: Lowered) -> Loaded:
        from executorch.runtime import Runtime as Engine

        on_device = None if self.target.device == "portable" else converted.delegated
        if self.only_lowers:
            return Loaded(None, converted.placement, on_device)
        coreml_cache.remove_earlier_models()
        with converted.blame.noting(), _log_in_errors():
            _share_torch_thread_count()
            program = Engine.get().load_program(converted.pte, verification=self.verification)
            program.load_method(self.options["method_name"])

        def run(inputs: Sequence[torch.Tensor]) -> Sequence[torch.Tensor]:
            # The program keeps the loaded method, and owns the bytes that the method reads.
            method = program.load_method(self.options["method_name"])
            with converted.blame.noting(), _log_in_errors():
                return list(method.execute(inputs))

        return Loaded(
            run, converted.placement, on_device, integer_kernels=converted.integer_kernels
        )

    def repro_values(self, symbolic: bool) -> Mapping[str, str]:
        precision = "FLOAT16" if self.fp16 else "FLOAT32"
        imports, partitioner = _REPRO_PARTITIONERS[self.target.device]
        if self.target.quantised:
            imports = [*imports, "import executorch.kernels.quantized"]
        return {
            "cache": coreml_cache.REPRO_SOURCE if self.target.device == "coreml" else "",
            "imports": "".join(f"\n    {line}" for line in imports),
            "partitioner": partitioner.format(precision=precision, fp16=self.fp16),
            "strict": repr(self.flag("strict")),
            "table": "" if self.flag("use_default_decompositions") else "{}",
            "method": repr(self.options["method_name"]),
            "segments": repr(self.flag("extract_delegate_segments")),
            "verification": self.verification.name,
        }


_REPRO_PARTITIONERS = {
    "portable": ([], ""),
    "cpu": (
        [
            "from executorch.backends.xnnpack.partition.xnnpack_partitioner "
            "import XnnpackPartitioner"
        ],
        "XnnpackPartitioner()",
    ),
    "coreml": (
        [
            "import coremltools as ct",
            "from executorch.backends.apple.coreml.compiler import CoreMLBackend",
            "from executorch.backends.apple.coreml.partition import CoreMLPartitioner",
        ],
        "CoreMLPartitioner(compile_specs="
        "CoreMLBackend.generate_compile_specs(compute_precision=ct.precision.{precision}))",
    ),
    "mps": (
        [
            "from executorch.backends.apple.mps.partition import MPSPartitioner",
            "from executorch.exir.backend.compile_spec_schema import CompileSpec",
        ],
        'MPSPartitioner([CompileSpec("use_fp16", bytes([{fp16}]))])',
    ),
}


@functools.cache
def _share_torch_thread_count() -> None:
    """Gives ExecuTorch as many threads as torch, not one a core. Call it before any load."""
    import torch
    from executorch.extension.pybindings import portable_lib

    portable_lib._unsafe_reset_threadpool(torch.get_num_threads())


class _Tee(io.StringIO):
    """Keeps what it is given, and passes it on at once, because an abort may follow."""

    def __init__(self, stream: TextIO) -> None:
        super().__init__()
        self.stream = stream

    def write(self, text: str) -> int:
        self.stream.write(text)
        self.stream.flush()
        return super().write(text)


@contextlib.contextmanager
def _log_in_errors() -> Iterator[None]:
    """Adds the runtime's log to its exceptions, which otherwise hold only an error code."""
    log = _Tee(sys.stderr)
    try:
        with contextlib.redirect_stderr(log):
            yield
    except RuntimeError as error:
        noise = re.compile(r"cpuinfo_utils|with type id|operator_registry")
        lines = [line for line in log.getvalue().splitlines() if not noise.search(line)]
        raise RuntimeError("\n".join([str(error), *lines])) from None


_PROJECT = on_github("ExecuTorch", "pytorch/executorch", "executorch")

RUNTIME = Runtime(
    name="executorch",
    title="ExecuTorch",
    adapter=ExecuTorch,
    variables=("ET_*", "EXECUTORCH_*", "XNN*"),
    devices={
        "cpu": Device(("fp32", "fp16", "int8"), varied=_TABLES, hunts_variants=False),
        "portable": Device(),
        "coreml": Device(
            only_converts_on=("linux",),
            accelerator=True,
            unpacked_on=("darwin",),
            varied=_TABLES,
            # The delegate hands the graph on to coremltools and to Core ML.
            projects=owners(None, None),
        ),
        "mps": Device(platforms=("darwin",), accelerator=True, varied=_TABLES),
    },
    packages=("executorch",),
    extra="executorch",
    options={
        "strict": STRICT,
        "dynamic_shapes": DYNAMIC_SHAPES,
        "use_default_decompositions": switch(True, "decompose before the delegate sees the graph"),
        "verification": Option(
            "Minimal", ("Minimal", "InternalConsistency"), "how far loading checks the program"
        ),
        "extract_delegate_segments": switch(True, "store delegates' data outside the flatbuffer"),
        "method_name": Option("forward", help="the name of the program's one method"),
        "coreml_compute_precision": Option(
            "auto", help="fp32 or fp16 for the Core ML delegate; auto follows the backend's name"
        ),
    },
    pack=128,
    quantiser_packages=("torchao",),
    # They take apart the patterns that delegates know for integer kernels.
    quantised_options={"use_default_decompositions": "false"},
    artifact=".pte",
    projects=owners(_PROJECT, _PROJECT),
)
