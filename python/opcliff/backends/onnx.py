"""ONNX Runtime, on what torch.onnx.export writes."""

from __future__ import annotations

import importlib.metadata
import json
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from opcliff.backends import _coreml_cache
from opcliff.backends.base import (
    STRICT,
    Adapter,
    Device,
    Loaded,
    Option,
    Runtime,
    UnavailableError,
    switch,
)

if TYPE_CHECKING:
    import torch

    from opcliff.backends._onnx_export import OnnxFile, Settings

CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"
_PROVIDERS = {"cpu": CPU, "cuda": CUDA, "coreml": "CoreMLExecutionProvider"}
# Left to themselves, both compute a float32 model in less than float32.
_PROVIDER_OPTIONS = {
    CUDA: {"use_tf32": "0"},
    "CoreMLExecutionProvider": {"ModelFormat": "MLProgram"},
}
LEVELS = {
    "none": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "layout": "ORT_ENABLE_LAYOUT",
    "all": "ORT_ENABLE_ALL",
}
#: How the exporters decline an operator or dtype.
EXPORTER_LACKS = (
    r"No ONNX function found for|No decompositions registered for"
    r"|\bNotImplementedError\b|UnsupportedOperatorError|Unsupported: ONNX export of"
    r"|is an unexpected tensor scalar type|Unsupported dtype"
    r"|DataDependentOutputException|DynamicOutputShapeException"
    r"|Could not (guard on|extract specialized integer from) data-dependent"
)
_RUNTIME_LACKS = (
    r"\bNOT_IMPLEMENTED\b|No Op registered for|is not a registered function/op"
    r"|Type Error: Type '[^']+' of input parameter .* is invalid"
    r"|typestr: \w+, has unsupported type"
)
#: The options of the exporter, for every runtime that starts from an ONNX file.
EXPORT_OPTIONS = {
    "opset": Option("20", help="the ONNX operator set"),
    "exporter_optimize": switch(True, "run the exporter's own optimiser"),
    "dynamo": Option("true", help="false uses the TorchScript exporter"),
    "do_constant_folding": Option("true", help="fold constants in the TorchScript exporter"),
    "dynamic_axes": Option("", help='JSON, such as {"in0": {"0": "batch"}}'),
    "strict": STRICT,
}


class Onnx(Adapter):
    lacks = re.compile(f"{EXPORTER_LACKS}|{_RUNTIME_LACKS}")
    repro_template = "onnx.py.in"

    def setup(self) -> None:
        from opcliff.backends._privacy import turn_telemetry_off

        turn_telemetry_off()
        if self.target.device == "coreml":
            _coreml_cache.make_private()
        import opcliff.backends._onnx_export
        import opcliff.backends._onnx_session  # noqa: F401

    def warm_up(self, model: torch.nn.Module, inputs: Sequence[torch.Tensor]) -> None:
        from opcliff.backends import _onnx_export

        _onnx_export.warm_up(model, inputs, self._settings())

    def probe(self) -> dict[str, str]:
        from opcliff.backends import _onnx_session

        self._settings()
        return _onnx_session.probe(self.target.device, self._providers())

    def export(self, model: torch.nn.Module, inputs: Sequence[torch.Tensor]) -> Any:
        from opcliff.backends import _onnx_export

        return _onnx_export.capture(model, inputs, self._settings())

    def convert(self, program: Any, inputs: Sequence[torch.Tensor]) -> OnnxFile:
        from opcliff.backends import _onnx_export

        return _onnx_export.to_onnx(program, inputs, self._settings())

    def load(self, converted: OnnxFile) -> Loaded:
        from opcliff.backends import _onnx_session

        if self.options["executor"] == "reference":
            return _onnx_session.load_in_reference_evaluator(converted, self.target.device == "cpu")
        providers = self._providers()
        only_cpu = self.target.device == "cpu" and set(providers) == {CPU}
        wanted = None if only_cpu else set(providers) - {CPU}
        level = LEVELS[self.options["optimization"]]
        _coreml_cache.remove_earlier_models()
        return _onnx_session.load(converted, providers, level, wanted)

    def repro(self) -> str:
        by_evaluator = self.options["executor"] == "reference"
        return self.fill("onnx_reference.py.in") if by_evaluator else super().repro()

    def repro_values(self) -> Mapping[str, str]:
        from opcliff.backends import _onnx_export

        providers = [(name, more) if more else name for name, more in self._providers().items()]
        return {
            "export": _onnx_export.repro_source(self._settings()),
            "level": LEVELS[self.options["optimization"]],
            "providers": repr(providers),
            "names": repr(list(self._providers())),
            "preload": "    ort.preload_dlls()\n" if CUDA in self._providers() else "",
        }

    def _settings(self) -> Settings:
        from opcliff.backends._onnx_export import Settings

        return Settings.parse(self.options)

    def _providers(self) -> dict[str, dict[str, str]]:
        """Each provider's options, in order of preference."""
        text = self.options["providers"]
        try:
            listed = json.loads(text) if text.startswith("[") else [text] if text else []
            pairs: list[Any] = [(item, {}) if isinstance(item, str) else item for item in listed]
            return {
                name: _PROVIDER_OPTIONS.get(name, {}) | more
                for name, more in pairs or [(_PROVIDERS[self.target.device], {})]
            }
        except (ValueError, TypeError) as error:
            raise UnavailableError(
                f"providers must be a name, or a JSON list of names and [name, options] pairs; "
                f"got {text!r}"
            ) from error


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
    devices={
        "cpu": Device(),
        "cuda": Device(platforms=("linux",), accelerator=True),
        "coreml": Device(platforms=("darwin",), accelerator=True, unpacked_on=("darwin",)),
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
)
