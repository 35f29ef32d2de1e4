"""A runtime inside another program, which is given a model and its inputs as files."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from opcliff.backends.base import Adapter, Device, Loaded, Option, Runtime, Target
from opcliff.backends.command.process import execute
from opcliff.backends.onnx.export_options import EXPORT_OPTIONS
from opcliff.torchkit.errors import UnavailableError
from opcliff.torchkit.telemetry import turn_telemetry_off

if TYPE_CHECKING:
    import torch

    from opcliff.backends.command.formats import Format, ModelFile

_PLACEHOLDER = re.compile(r"\{(model|inputs|outputs)\}")


class Command(Adapter):
    format: Format

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self.takes_float32 = target.device == "pte" and target.options["delegate"] == "coreml"

    def setup(self) -> None:
        turn_telemetry_off()
        from opcliff.backends.command.formats import FORMATS

        self.format = FORMATS[self.target.device](self.target)

    def warm_up(self, model: torch.nn.Module, inputs: Sequence[torch.Tensor]) -> None:
        self.format.warm_up(model, inputs)

    def probe(self) -> dict[str, str]:
        program = self._words()[0]
        found = shutil.which(program)
        if found is None:
            problem = "is not executable" if os.path.exists(program) else "was not found"
            raise UnavailableError(f'the program "{program}" of the option "command" {problem}')
        return {"program": os.path.abspath(found)}

    def export(self, model: torch.nn.Module, inputs: Sequence[torch.Tensor]) -> Any:
        # The files are row-major, so the model must expect that.
        return self.format.capture(model, [tensor.contiguous() for tensor in inputs])

    def convert(self, program: Any, inputs: Sequence[torch.Tensor]) -> ModelFile:
        return self.format.write(program, inputs)

    def load(self, converted: ModelFile) -> Loaded:
        return Loaded(lambda inputs: self._run(converted, inputs))

    def unsupported(self, error: BaseException, text: str) -> bool:
        return super().unsupported(error, text) or bool(re.search(self.format.lacks, text))

    def repro_values(self, symbolic: bool) -> Mapping[str, str]:
        return {
            "export": self.format.repro(symbolic),
            "format": self.target.device,
            "command": repr(self._words()),
        }

    def _words(self) -> list[str]:
        text = self.options["command"]
        try:
            words = shlex.split(text)
        except ValueError as error:
            raise UnavailableError(f"cannot split the command {text!r}: {error}") from error
        if not words:
            raise UnavailableError(
                'name the program to run in the option "command", such as '
                f"command_{self.target.device}_{self.target.precision}[command=./runner]"
            )
        if not any(_PLACEHOLDER.search(word) for word in words):
            words += ["{model}", "{inputs}", "{outputs}"]
        return words

    def _run(self, model: ModelFile, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        from opcliff.backends.command.tensor_files import read_outputs, write_inputs

        with tempfile.TemporaryDirectory(prefix="command-") as name:
            folder = Path(name)
            paths = {"model": model.path, "inputs": folder / "in", "outputs": folder / "out"}
            paths["outputs"].mkdir()
            write_inputs(paths["inputs"], list(model.feed(inputs).values()))
            words = [_PLACEHOLDER.sub(lambda m: str(paths[m[1]]), word) for word in self._words()]
            execute(words, folder)
            return model.results(read_outputs(paths["outputs"], model.output_count))


RUNTIME = Runtime(
    name="command",
    title="Another program",
    adapter=Command,
    devices={"onnx": Device(), "pte": Device()},
    options={
        "command": Option(
            "", help="the program and its arguments, with {model} {inputs} {outputs}"
        ),
        "delegate": Option(
            "portable", help="for a .pte file: portable, cpu (XNNPACK), coreml, mps"
        ),
        **EXPORT_OPTIONS,
    },
    pack=1,
    cacheable=False,
)
