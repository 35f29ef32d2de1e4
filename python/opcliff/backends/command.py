"""A runtime inside another program, which is given a model and its inputs as files."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from opcliff.backends._coreml_cache import users_environment
from opcliff.backends._privacy import turn_telemetry_off
from opcliff.backends.base import (
    Adapter,
    Device,
    Loaded,
    Option,
    ProgramDiedError,
    Runtime,
    Target,
    UnavailableError,
)
from opcliff.backends.onnx import EXPORT_OPTIONS

if TYPE_CHECKING:
    import torch

    from opcliff.backends._model_files import Format, ModelFile

#: The exit status with which the program says that it lacks an operator, dtype or rank.
UNSUPPORTED_STATUS = 77
_PLACEHOLDER = re.compile(r"\{(model|inputs|outputs)\}")
#: macOS's loader ends a program into which it cannot insert the crash reporter. With System
#: Integrity Protection off, that is every arm64e program, such as `sh`. Linux's only warns.
_USES_DYLD = sys.platform == "darwin"


class Command(Adapter):
    repro_template = "command.py.in"
    format: Format

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self.takes_float32 = target.device == "pte" and target.options["delegate"] == "coreml"

    def setup(self) -> None:
        turn_telemetry_off()
        from opcliff.backends._model_files import FORMATS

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

    def repro_values(self) -> Mapping[str, str]:
        return {
            "export": self.format.repro(),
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
        with tempfile.TemporaryDirectory(prefix="command-") as name:
            folder = Path(name)
            paths = {"model": model.path, "inputs": folder / "in", "outputs": folder / "out"}
            paths["outputs"].mkdir()
            _write_inputs(paths["inputs"], list(model.feed(inputs).values()))
            words = [_PLACEHOLDER.sub(lambda m: str(paths[m[1]]), word) for word in self._words()]
            _execute(words, folder)
            return model.results(_read_outputs(paths["outputs"], model.output_count))


def _execute(words: Sequence[str], folder: Path) -> None:
    """On macOS, the run that gives the verdict is one without the crash reporter."""
    reporter, began = _preload(folder), time.monotonic()
    status = _call(words, {} if _USES_DYLD else reporter)
    if status == UNSUPPORTED_STATUS:
        raise NotImplementedError(f"{words[0]} declined the model with status {status}")
    if status == 0:
        return
    if _USES_DYLD and reporter:
        # The verdict is settled. This run can only add a backtrace, so it is silent and short.
        limit = 2 * (time.monotonic() - began) + 1
        with contextlib.suppress(subprocess.TimeoutExpired, OSError):
            _call(words, reporter, subprocess.DEVNULL, limit)
    raise ProgramDiedError(status)


def _call(
    words: Sequence[str],
    variables: dict[str, str],
    output: int | None = None,
    seconds: float | None = None,
) -> int:
    report = os.environ.get("OPCLIFF_CRASH_FD")
    return subprocess.call(
        words,
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        env=users_environment() | variables,
        pass_fds=[int(report)] if report else [],
        timeout=seconds,
    )


def _preload(folder: Path) -> dict[str, str]:
    """The variables that load the crash reporter into a program."""
    library = os.environ.get("OPCLIFF_CRASH_LIBRARY")
    if not library:
        return {}
    link = folder / f"libopcliff_crash{Path(library).suffix}"
    link.symlink_to(os.path.abspath(library))
    if _USES_DYLD:
        return _extended("DYLD_INSERT_LIBRARIES", link)
    # AddressSanitizer would end its program on finding another library loaded before its own.
    variables = _extended("ASAN_OPTIONS", "verify_asan_link_order=0")
    if " " not in str(link):
        return variables | _extended("LD_PRELOAD", link)
    # LD_PRELOAD splits at spaces. The search path does not.
    return variables | _extended("LD_PRELOAD", link.name) | _extended("LD_LIBRARY_PATH", folder)


def _extended(variable: str, item: Path | str) -> dict[str, str]:
    present = os.environ.get(variable)
    return {variable: f"{present}:{item}" if present else str(item)}


def _write_inputs(folder: Path, inputs: Sequence[torch.Tensor]) -> None:
    import numpy as np
    import torch

    from opcliff.backends._arrays import to_array

    folder.mkdir()
    for index, tensor in enumerate(inputs):
        if tensor.dtype == torch.bfloat16:
            raise NotImplementedError("a .npy file cannot hold bfloat16")
        np.save(folder / f"input_{index}.npy", to_array(tensor))


def _read_outputs(folder: Path, expected: int) -> list[torch.Tensor]:
    """Reads any beyond the expected number too, so that the count is judged."""
    outputs: list[torch.Tensor] = []
    while (path := folder / f"output_{len(outputs)}.npy").exists() or len(outputs) < expected:
        outputs.append(_read_output(path))
    return outputs


def _read_output(path: Path) -> torch.Tensor:
    import numpy as np

    from opcliff.backends._arrays import to_tensor

    if not path.exists():
        raise FileNotFoundError(f"the command exited with status 0, but wrote no {path.name}")
    try:
        with path.open("rb") as file:
            array = np.lib.format.read_array(file, allow_pickle=False)
        return to_tensor(array.astype(array.dtype.newbyteorder("="), copy=False))
    except Exception as error:
        raise ValueError(
            f"the command's {path.name} is not an array of numbers: {error}"
        ) from error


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
