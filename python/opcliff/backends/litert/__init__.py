"""LiteRT's interpreter, on what litert-torch converts."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from opcliff.backends.base import (
    STRICT,
    Adapter,
    Artifact,
    Device,
    Loaded,
    Option,
    Runtime,
    fill_template,
    switch,
)
from opcliff.backends.environments import Environment
from opcliff.backends.projects import on_github, owners
from opcliff.torchkit.telemetry import turn_telemetry_off

if TYPE_CHECKING:
    import torch

    from opcliff.backends.litert.conversion import Converted

#: For each level, a member of the interpreter's OpResolverType.
_LEVELS = {
    "reference": "BUILTIN_REF",
    "builtin": "BUILTIN_WITHOUT_DEFAULT_DELEGATES",
    "xnnpack": "AUTO",
}
_DTYPES = {
    "int64": ("int32",),
    "float64": ("float32",),
    "bfloat16": ("float32",),
    "complex128": ("complex64",),
}
_REPRO_QUANTISED = """\
    from litert_torch.quantize import pt2e_quantizer, quant_config

    scheme = pt2e_quantizer.get_symmetric_quantization_config(is_per_channel=True)
    config = quant_config.QuantConfig(pt2e_quantizer.PT2EQuantizer().set_global(scheme))
"""


class LiteRt(Adapter):
    lacks = re.compile(
        r"Lowering not found|failed to legalize|[Uu]nsupported (\w+ ){0,2}(type|op|dtype)"
        r"|(is|are) (currently )?(not |un)supported|[Oo]nly .{0,80}support|does(n't| not) support"
        r"|neither a custom op nor a flex op|Encountered unresolved custom op"
        r"|Didn't find op for builtin opcode|KeyError: '?torch\.\w+"
        r"|op (operand|result) #\d+ must be "
        r"|ConcretizationTypeError|NonConcreteBooleanIndexError"
        # Its lowerings through JAX take no symbolic size.
        r"|AssertionError: \w+\[[-\d,]*-9223372036854775808"
    )
    keeps_state = False

    def setup(self) -> None:
        turn_telemetry_off()
        os.environ["LITERT_TORCH_SHOW_PROGRESS"] = "n"
        os.environ["TF_CPP_MIN_LOG_LEVEL"] = "2"
        os.environ["JAX_PLATFORMS"] = "cpu"
        import opcliff.backends.litert.conversion
        import opcliff.backends.litert.interpreter  # noqa: F401

    def warm_up(self, model: torch.nn.Module, inputs: Sequence[torch.Tensor]) -> None:
        # Stop before the converter, as JAX and MLIR start threads that a fork would lose.
        self.export(model, inputs)[0].run_decompositions()

    def export(self, model: torch.nn.Module, inputs: Sequence[torch.Tensor]) -> Any:
        """The converter takes the module. An export tells torch's failures from its own."""
        return super().export(model, inputs), model

    def quantise(
        self, program: torch.export.ExportedProgram, calls: Sequence[Sequence[torch.Tensor]]
    ) -> torch.nn.Module:
        from opcliff.backends.litert import conversion

        return conversion.quantise(program, calls)

    def open(self, path: Path) -> Artifact:
        from opcliff.backends.litert.interpreter import Model

        model = Model(path.read_bytes(), self._resolver(), self.options["signature"])
        return Artifact(
            model.load,
            model.inputs,
            model.outputs,
            precision=model.precision,
            quantised=model.is_quantised,
        )

    def convert(self, program: Any, inputs: Sequence[torch.Tensor]) -> Converted:
        from opcliff.backends.litert import conversion

        exported, model = program
        flags = self.flag("strict"), self.flag("enable_x64"), self.target.quantised
        return conversion.convert(model, exported, inputs, *flags)

    def load(self, converted: Converted) -> Loaded:
        from opcliff.backends.litert.interpreter import Model

        return Model(converted.content, self._resolver(), integers=converted.integers).load()

    def save(self, converted: Converted, inputs: Sequence[torch.Tensor], folder: Path) -> str:
        import numpy as np

        from opcliff.backends.litert.interpreter import Model

        if self.target.quantised:
            return ""
        (folder / "model.tflite").write_bytes(converted.content)
        np.savez(folder / "inputs.npz", **Model(converted.content, self._resolver()).feed(inputs))
        template = Path(__file__).with_name("saved.py.in")
        return fill_template(template, {"resolver": self._resolver()}, False)

    def repro_values(self, symbolic: bool) -> Mapping[str, str]:
        quantised = self.target.quantised
        flags = f"strict_export={self.flag('strict')}, enable_x64={self.flag('enable_x64')}"
        return {
            "config": _REPRO_QUANTISED if quantised else "",
            "arguments": flags + (", quant_config=config" if quantised else ""),
            "examples": "symbolic_examples(inputs)" if symbolic else "tuple(inputs), None",
            "resolver": self._resolver(),
        }

    def _resolver(self) -> str:
        return _LEVELS[self.options["optimization"]]


RUNTIME = Runtime(
    name="litert",
    title="LiteRT",
    adapter=LiteRt,
    variables=("LITERT_*", "TFLITE_*", "TF_*", "XLA_*", "JAX_*", "XNN*"),
    devices={"cpu": Device(("fp32", "fp16", "int8"), dtypes=_DTYPES)},
    packages=("litert-torch", "litert-converter", "ai-edge-litert"),
    extra="litert",
    options={
        "optimization": Option("xnnpack", tuple(_LEVELS), "which kernels run", level=True),
        "enable_x64": replace(
            switch(False, "keep 64-bit types, which the converter narrows"), keeps_float64=True
        ),
        "strict": STRICT,
        "signature": Option("", help="which one of a file with several is run"),
    },
    pack=64,
    quantiser_packages=("torchao",),
    artifact=".tflite",
    projects=owners(
        on_github("litert-torch", "google-ai-edge/litert-torch", "litert"),
        on_github("LiteRT", "google-ai-edge/LiteRT"),
    ),
    # It pins a typing_extensions that is too old for coremltools' dependencies.
    environment=Environment("litert", python=("litert-torch>=0.10",)),
)
