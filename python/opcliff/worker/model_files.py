"""Reads a user's model, and the files that hold its inputs."""

from __future__ import annotations

import dataclasses
import importlib.util
import inspect
import logging.handlers
import re
import shlex
import sys
import zipfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.export import ExportedProgram

from opcliff.capture.calls import Use, split_inputs, use_of
from opcliff.errors import ModelError
from opcliff.torchkit.symbols import SymbolError, import_all, load_symbol, suggestion

#: Each tensor under its name, or under its position if it has none.
Given = Mapping[str | int, torch.Tensor]


def _first_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"


def read_inputs(paths: Sequence[str]) -> Given:
    given: dict[str | int, torch.Tensor] = {}
    for path in paths:
        try:
            for name, tensor in _read_tensors(Path(path)):
                place = sum(isinstance(key, int) for key in given)
                given[place if re.fullmatch(r"(arr_\d+)?", name) else name] = tensor
        except ModelError:
            raise
        except Exception as error:
            raise ModelError(f"cannot read the inputs in {path}: {_first_line(error)}") from error
    return given


def _read_tensors(path: Path) -> list[tuple[str, torch.Tensor]]:
    def tensor(array: Any) -> torch.Tensor:
        return torch.from_numpy(array.astype(array.dtype.newbyteorder("="), order="K"))

    if path.suffix == ".npy":
        return [("", tensor(np.load(path)))]
    if path.suffix == ".npz":
        with np.load(path) as arrays:
            return [(name, tensor(arrays[name])) for name in arrays.files]
    if path.suffix == ".safetensors":
        return list(importlib.import_module("safetensors.torch").load_file(path).items())
    raise ModelError(f"--inputs takes .npy, .npz and .safetensors files, not {path}")


def placed(given: Given, names: Sequence[str]) -> dict[str, torch.Tensor]:
    """Under the names of the model's inputs."""
    for key in given:
        if key not in names and not (isinstance(key, int) and key < len(names)):
            what = f'no input "{key}"' if isinstance(key, str) else f"fewer than {key + 1} inputs"
            hint = suggestion(str(key), names)
            raise ModelError(f"the model has {what} (it has: {', '.join(names)}){hint}")
    return {names[key] if isinstance(key, int) else key: value for key, value in given.items()}


def _use_of_dict(reference: str, made: Mapping[str, Any]) -> Use:
    keys = ("module", "calls", "dynamic_shapes", "autocast")
    for key in made:
        if key not in keys:
            hint = suggestion(str(key), keys) or f"; the keys are {', '.join(keys)}"
            raise ModelError(f'{reference} returns a dict with the unknown key "{key}"{hint}')
    if "module" not in made or "calls" not in made:
        raise ModelError(f'the dict that {reference} returns needs "module" and "calls"')
    return use_of(*map(made.get, keys))


def call_function(reference: str) -> Use:
    """Of a function that returns a module and its inputs or calls, or an exported program."""
    try:
        made = load_symbol(reference)()
    except SymbolError as error:
        raise ModelError(str(error)) from error
    except Exception as error:
        raise ModelError(f"calling {reference} raised {_first_line(error)}") from error
    if isinstance(made, ExportedProgram):
        return Use(made, [])
    if isinstance(made, Mapping):
        return _use_of_dict(reference, made)
    if not isinstance(made, (tuple, list)) or not 2 <= len(made) <= 4:
        raise ModelError(
            f"{reference} must return (module, inputs), not a {type(made).__name__}; keyword "
            'inputs and dynamic shapes may follow. Or else a dict with "module" and "calls"'
        )
    module, inputs, more, dynamic_shapes = (*made, None, None)[:4]
    args, kwargs = split_inputs(inputs)
    return Use(module, [(args, kwargs | (more or {}))], dynamic_shapes)


def with_inputs(use: Use, given: Given) -> Use:
    """A module's first call with the user's own tensors in place of its examples."""
    if not given or not isinstance(use.model, torch.nn.Module):
        return use
    (args, kwargs), *later = use.calls
    parameters = list(inspect.signature(use.model.forward).parameters)
    names = (parameters + [f"input_{i}" for i in range(len(args))])[: len(args)]
    own = placed(given, [*names, *kwargs])
    args = tuple(own.get(name, value) for name, value in zip(names, args, strict=True))
    kwargs = {name: own.get(name, value) for name, value in kwargs.items()}
    return dataclasses.replace(use, calls=[(args, kwargs), *later])


def load_language_model(path: str, decoding: dict[str, Any], weigh: Callable[[int], None]) -> Use:
    if importlib.util.find_spec("transformers") is None:
        raise ModelError(
            f"{path} needs transformers; run `{sys.executable} -m pip install transformers`"
        )
    from opcliff.capture.language import use_of_language_model

    return use_of_language_model(path, decoding, weigh)


def _read_graph(path: str) -> bytes:
    """The text of a .pt2 file's graph. Raises if the file is not whole."""
    if Path(path).suffix in (".onnx", ".pte", ".xml", ".mlpackage", ".tflite"):
        raise ModelError(
            f"{path} is a converted model, and MODEL is the PyTorch model that it was made from; "
            f"write `opcliff check MODEL --artifact {shlex.quote(path)}`"
        )
    if not Path(path).is_file():
        raise ModelError(
            f"there is no file {path}; for a function, write file:PATH::NAME, and for a Hugging "
            "Face model hf:NAME"
        )
    try:
        with zipfile.ZipFile(path) as archive:
            # In a file that is cut short, zipfile finds the end of an archive that is stored in it.
            if all(part.header_offset > 0 for part in archive.infolist()):
                raise zipfile.BadZipFile("its end is missing")
            if damaged := archive.testzip():
                raise ModelError(f"{path} is corrupt: its part {damaged} fails its checksum")
            graphs = [n for n in archive.namelist() if re.search(r"(models/.*|program)\.json$", n)]
            if not graphs:
                raise ModelError(
                    f"{path} holds no exported program; write one with torch.export.save, not "
                    "torch.save or torch.jit.save"
                )
            return archive.read(graphs[0])
    except (zipfile.BadZipFile, OSError, EOFError, NotImplementedError) as error:
        raise ModelError(f"{path} is truncated, corrupt, or not a .pt2 file: {error}") from error


def load_program(
    path: str, libraries: Mapping[str, str], weigh: Callable[[int], None]
) -> ExportedProgram:
    """`libraries` has the module that registers each namespace of operators that needs one."""
    graph = _read_graph(path).decode(errors="replace")
    weigh(Path(path).stat().st_size)
    try:
        import_all(module for name, module in libraries.items() if f"torch.ops.{name}." in graph)
    except SymbolError as error:
        raise ModelError(f"{path} is quantised: {error}") from error
    found = re.search(r'"torch_version": *"([^"]+)"', graph)
    written_by = found[1] if found else ""
    imported: set[str] = set()
    while True:
        # torch.export.load logs the real reason for a failure, and raises a vaguer one.
        log = logging.getLogger("torch.export")
        complaints = logging.handlers.BufferingHandler(capacity=sys.maxsize)
        log.addHandler(complaints)
        try:
            with open(path, "rb") as file:
                return torch.export.load(file)
        except Exception as error:
            logged = (record.exc_info[1] for record in complaints.buffer if record.exc_info)
            reason = _first_line(next(filter(None, logged), error))
        finally:
            log.removeHandler(complaints)
        # A library registers its result classes when their module is imported.
        missing = re.search(r"Deserializing ([\w.]+)\.\w+ in pytree", reason)
        if missing and missing[1] not in imported and missing[1] != "__main__":
            imported.add(missing[1])
            try:
                importlib.import_module(missing[1])
                continue
            except ImportError:
                reason += f"; install the package that has {missing[1]}"
        if written_by and written_by.partition("+")[0] != torch.__version__.partition("+")[0]:
            raise ModelError(
                f"{path} was written by torch {written_by}, and torch {torch.__version__} cannot "
                f"load it ({reason}); export it again with this version"
            )
        raise ModelError(f"cannot load {path}: {reason}")
