"""ONNX Runtime, on what torch.onnx.export writes."""

from __future__ import annotations

import functools
import importlib.metadata
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from opcliff.backends.base import Adapter, Artifact, Device, Loaded, Option, Runtime, fill_template
from opcliff.backends.common import coreml_cache
from opcliff.backends.onnx import webgpu
from opcliff.backends.onnx.export_options import EXPORT_OPTIONS, EXPORTER_LACKS, Settings
from opcliff.backends.onnx.providers import CPU, CUDA, WEBGPU, parse_providers
from opcliff.backends.projects import on_github, owners
from opcliff.torchkit.telemetry import turn_telemetry_off

if TYPE_CHECKING:
    import torch

    from opcliff.backends.onnx.exporter import OnnxFile

LEVELS = {
    "none": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "layout": "ORT_ENABLE_LAYOUT",
    "all": "ORT_ENABLE_ALL",
}
_RUNTIME_LACKS = (
    r"\bNOT_IMPLEMENTED\b|No Op registered for|is not a registered function/op"
    r"|Type Error: Type '[^']+' of input parameter .* is invalid"
    r"|typestr: \w+, has unsupported type"
    # The WebGPU provider's; and the first of these if no provider has a kernel.
    r"|Provider type for \w+ node .* is not set"
    r"|Status Message: .*(does not support|not supported yet)"
)


class Onnx(Adapter):
    lacks = re.compile(f"{EXPORTER_LACKS}|{_RUNTIME_LACKS}")
    takes_integers = True
    keeps_state = False

    def setup(self) -> None:
        turn_telemetry_off()
        if self.target.device == "coreml":
            coreml_cache.make_private()
        import opcliff.backends.onnx.session

        if self.target.precision == "int8":
            import opcliff.backends.onnx.quantising  # noqa: F401

    def warm_up(self, model: torch.nn.Module, inputs: Sequence[torch.Tensor]) -> None:
        from opcliff.backends.onnx import exporter

        exporter.warm_up(model, inputs, self._settings())

    def probe(self) -> dict[str, str]:
        from opcliff.backends.onnx import session

        self._settings()
        return session.probe(self.target.device, self._providers())

    def export(self, model: torch.nn.Module, inputs: Sequence[torch.Tensor]) -> Any:
        from opcliff.backends.onnx import exporter

        return exporter.capture(model, inputs, self._settings())

    def quantise(
        self, program: torch.export.ExportedProgram, calls: Sequence[Sequence[torch.Tensor]]
    ) -> torch.nn.Module:
        from opcliff.backends.onnx import quantising

        return quantising.quantise(program, calls, self._settings())

    def open(self, path: Path) -> Artifact:
        import onnx

        from opcliff.backends.onnx import exporter, graphs

        graph = onnx.load(path, load_external_data=False).graph
        inputs, outputs = graphs.ports(graph), [each.name for each in graph.output]
        file = exporter.OnnxFile(path, [each.name for each in inputs], [False] * len(outputs))
        quantised = graphs.is_quantised(graph)
        load = functools.partial(self._load, file, quantised)
        return Artifact(
            load, inputs, outputs, precision=graphs.precision(graph), quantised=quantised
        )

    def convert(self, program: Any, inputs: Sequence[torch.Tensor]) -> OnnxFile:
        from opcliff.backends.onnx import exporter

        return exporter.to_onnx(program, inputs, self._settings())

    def load(self, converted: OnnxFile) -> Loaded:
        return self._load(converted, self.target.quantised)

    def _load(self, converted: OnnxFile, quantised: bool) -> Loaded:
        from opcliff.backends.onnx import session

        if self.options["executor"] == "reference":
            return session.load_in_reference_evaluator(converted, self.target.device == "cpu")
        providers = self._providers()
        only_cpu = self.target.device == "cpu" and set(providers) == {CPU}
        wanted = None if only_cpu else set(providers) - {CPU}
        level = LEVELS[self.options["optimization"]]
        coreml_cache.remove_earlier_models()
        loaded = session.load(converted, providers, level, wanted)
        if quantised and only_cpu:
            loaded.integer_kernels = session.count_integer_kernels(converted, providers, level)
        return loaded

    def rewrites(self, converted: OnnxFile) -> Sequence[Collection[str]]:
        from opcliff.backends.onnx import session

        return session.rewrites(converted, self._providers(), LEVELS[self.options["optimization"]])

    def repro_template(self) -> str:
        by_evaluator = self.options["executor"] == "reference"
        return "repro_reference.py.in" if by_evaluator else "repro.py.in"

    def repro_values(self, symbolic: bool) -> Mapping[str, str]:
        from opcliff.backends.onnx import exporter

        return {
            "export": exporter.repro_source(self._settings(), symbolic),
            "open": self._opening_source(),
        }

    def save(self, converted: OnnxFile, inputs: Sequence[torch.Tensor], folder: Path) -> str:
        import numpy as np
        import onnx
        import torch

        feed = converted.feed(inputs)
        in_numpy = all(each.dtype != torch.bfloat16 for each in feed.values())
        if not in_numpy or any(converted.complex_outputs) or self.options["executor"] != "runtime":
            return ""
        model = onnx.load(converted.path)
        # They hold stack traces, with the paths of this machine.
        for node in model.graph.node:
            node.ClearField("metadata_props")
        onnx.save(model, folder / "model.onnx")
        arrays: dict[str, Any] = {name: each.numpy(force=True) for name, each in feed.items()}
        np.savez(folder / "inputs.npz", **arrays)
        template = Path(__file__).with_name("saved.py.in")
        return fill_template(template, {"open": self._opening_source()}, False)

    def _opening_source(self) -> str:
        """Python source that defines `open_session(path, threads)`."""
        providers: dict[str, dict[str, str]] = self._providers()
        listed = [(name, more) if more else name for name, more in providers.items()]
        prepare = "    ort.preload_dlls()\n" if CUDA in providers else ""
        values = {
            "level": LEVELS[self.options["optimization"]],
            "prepare": webgpu.repro_source(providers[WEBGPU]) if WEBGPU in providers else prepare,
            "providers": "" if WEBGPU in providers else f" {listed!r},",
            "names": repr(list(providers)),
        }
        return fill_template(Path(__file__).with_name("open.py.in"), values, False).rstrip("\n")

    def _settings(self) -> Settings:
        return Settings.parse(self.options)

    def _providers(self) -> dict[str, dict[str, str]]:
        """Each provider's options, in order of preference."""
        return parse_providers(self.options["providers"], self.target.device)


def _levels() -> tuple[str, ...]:
    """The levels of the installed version, found without importing it."""
    for name in ("onnxruntime", "onnxruntime-gpu"):
        try:
            major, minor = re.findall(r"\d+", importlib.metadata.version(name))[:2]
        except importlib.metadata.PackageNotFoundError:
            continue
        if (int(major), int(minor)) < (1, 23):
            return tuple(level for level in LEVELS if level != "layout")
    return tuple(LEVELS)


RUNTIME = Runtime(
    name="onnx",
    title="ONNX Runtime",
    adapter=Onnx,
    # WebGPU runs through Vulkan, whose software adapter is Mesa's.
    variables=("ORT_*", "ONNX*", "MLAS_*", "VK_*", "MESA_*", "LP_*", "GALLIVM_*"),
    devices={
        "cpu": Device(("fp32", "fp16", "int8")),
        "cuda": Device(platforms=("linux",), accelerator=True),
        "coreml": Device(platforms=("darwin",), accelerator=True, unpacked_on=("darwin",)),
        "webgpu": Device(accelerator=True, packages=("onnxruntime-ep-webgpu",), extra="webgpu"),
    },
    packages=("onnx", "onnxscript", "onnxruntime|onnxruntime-gpu"),
    extra="onnx",
    options={
        "optimization": Option("all", _levels(), "the runtime's graph optimisation", level=True),
        "providers": Option(
            "", help="a JSON list of execution providers, in place of the device's", unpacks=True
        ),
        "executor": Option(
            "runtime",
            ("runtime", "reference"),
            "reference is ONNX's own evaluator, to check the file",
        ),
        **EXPORT_OPTIONS,
    },
    pack=128,
    maps_inputs=True,
    artifact=".onnx",
    projects=owners(
        on_github("the ONNX exporter", "microsoft/onnxscript"),
        on_github("ONNX Runtime", "microsoft/onnxruntime", "onnxruntime"),
    ),
    environment=webgpu.SOFTWARE_ADAPTER,
)
