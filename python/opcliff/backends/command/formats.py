"""Writes a model as the .onnx or .pte file that the user's program is given."""

from __future__ import annotations

import importlib.util
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import torch

from opcliff.backends import executorch
from opcliff.backends.base import Target, fill_template
from opcliff.backends.onnx import exporter
from opcliff.backends.onnx.export_options import EXPORTER_LACKS, Settings
from opcliff.torchkit import fork_safety
from opcliff.torchkit.errors import UnavailableError

Tensors = Sequence[torch.Tensor]


class ModelFile(Protocol):
    """A converted model on disk, and how its inputs and outputs stand for the module's."""

    @property
    def path(self) -> Path: ...
    @property
    def output_count(self) -> int: ...
    def feed(self, inputs: Tensors) -> Mapping[str, torch.Tensor]: ...
    def results(self, outputs: Tensors) -> list[torch.Tensor]: ...


class Format(Protocol):
    #: Matches the messages with which the converter declines a model.
    lacks: str

    def warm_up(self, model: torch.nn.Module, inputs: Tensors) -> None: ...
    def capture(self, model: torch.nn.Module, inputs: Tensors) -> Any: ...
    def write(self, program: Any, inputs: Tensors) -> ModelFile: ...
    def repro(self, symbolic: bool) -> str:
        """Source that defines `export_<format>(model, inputs, path)`."""


def _require(extra: str, *modules: str) -> None:
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise UnavailableError(f"{module} is not installed: pip install 'opcliff[{extra}]'")


class OnnxFormat:
    lacks = EXPORTER_LACKS

    def __init__(self, target: Target) -> None:
        _require("onnx", "onnx", "onnxscript")
        self.settings = Settings.parse(target.options)

    def warm_up(self, model: torch.nn.Module, inputs: Tensors) -> None:
        exporter.warm_up(model, inputs, self.settings)

    def capture(self, model: torch.nn.Module, inputs: Tensors) -> Any:
        return exporter.capture(model, inputs, self.settings)

    def write(self, program: Any, inputs: Tensors) -> ModelFile:
        return exporter.to_onnx(program, inputs, self.settings)

    def repro(self, symbolic: bool) -> str:
        return exporter.repro_source(self.settings, symbolic)


@dataclass(frozen=True)
class PteFile:
    folder: tempfile.TemporaryDirectory[str]
    output_count: int

    @property
    def path(self) -> Path:
        return Path(self.folder.name, "model.pte")

    def feed(self, inputs: Tensors) -> dict[str, torch.Tensor]:
        return {str(index): tensor for index, tensor in enumerate(inputs)}

    def results(self, outputs: Tensors) -> list[torch.Tensor]:
        return list(outputs)


class PteFormat:
    def __init__(self, target: Target) -> None:
        runtime = executorch.RUNTIME
        delegate = target.options["delegate"]
        if delegate not in runtime.devices:
            known = ", ".join(runtime.devices)
            raise UnavailableError(f'unknown delegate "{delegate}"; use one of {known}')
        _require(runtime.extra, "executorch")
        options = {name: option.default for name, option in runtime.options.items()}
        options["strict"] = target.options["strict"]
        #: ExecuTorch's own adapter, so that the file is the one that its backend would run.
        self.twin = runtime.adapter(Target(delegate, target.precision, options))
        self.twin.setup()
        self.lacks = self.twin.lacks.pattern if self.twin.lacks else "(?!)"

    def warm_up(self, model: torch.nn.Module, inputs: Tensors) -> None:
        fork_safety.forbid_progress_thread()
        with fork_safety.cuda_hidden():
            self.twin.warm_up(model, inputs)

    def capture(self, model: torch.nn.Module, inputs: Tensors) -> Any:
        return self.twin.export(model, inputs)

    def write(self, program: Any, inputs: Tensors) -> ModelFile:
        target = self.twin.target
        data = executorch.to_pte(program, target.device, target.precision)
        count = len(program.graph_signature.user_outputs)
        file = PteFile(tempfile.TemporaryDirectory(prefix="pte-"), count)
        file.path.write_bytes(data)
        return file

    def repro(self, symbolic: bool) -> str:
        template = Path(__file__).with_name("export_pte.py.in")
        return fill_template(template, self.twin.repro_values(symbolic), symbolic).rstrip("\n")


FORMATS: Mapping[str, Callable[[Target], Format]] = {"onnx": OnnxFormat, "pte": PteFormat}
