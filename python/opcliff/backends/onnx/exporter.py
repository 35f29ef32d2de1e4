"""From a torch module to an ONNX file."""

from __future__ import annotations

import contextlib
import copy
import io
import logging
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch.export import ExportedProgram

from opcliff.backends.base import fill_template
from opcliff.backends.common.arrays import flatten
from opcliff.backends.onnx import shortcuts
from opcliff.backends.onnx.export_options import EXPORT_OPTIONS, Settings
from opcliff.torchkit import symbolic_shapes
from opcliff.torchkit.fork_safety import cuda_hidden, forbid_progress_thread
from opcliff.torchkit.shortcut_switch import SWITCH
from opcliff.torchkit.shortcuts import Specimen

Tensors = Sequence[torch.Tensor]


@dataclass(frozen=True)
class OnnxFile:
    """A model on disk, which is removed with this object. Large weights lie beside it.

    A path in place of the folder is the user's own file, which stays.
    """

    folder: tempfile.TemporaryDirectory[str] | Path
    #: The name in the graph of each of the model's inputs; None if the exporter dropped it.
    input_names: Sequence[str | None]
    complex_outputs: Sequence[bool]
    #: The rank of each input, which for a Python integer is the exporter's choice.
    ranks: Mapping[str | None, int] = field(default_factory=dict)

    @property
    def path(self) -> Path:
        return (
            self.folder if isinstance(self.folder, Path) else Path(self.folder.name, "model.onnx")
        )

    @property
    def output_count(self) -> int:
        return len(self.complex_outputs)

    def feed(self, inputs: Tensors) -> dict[str, torch.Tensor]:
        """The graph's inputs, in its order. A complex one gains a last axis of 2."""
        pairs = zip(self.input_names, inputs, strict=True)
        return {name: self._as_input(name, value) for name, value in pairs if name is not None}

    def _as_input(self, name: str, value: Any) -> torch.Tensor:
        if not torch.is_tensor(value):
            return torch.tensor(value).view([1] * self.ranks[name])
        return torch.view_as_real(value.resolve_conj()) if value.is_complex() else value

    def results(self, outputs: Tensors) -> list[torch.Tensor]:
        """The model's outputs, given the graph's. One that is malformed is left as it is."""
        if len(outputs) != len(self.complex_outputs):
            return list(outputs)
        return [
            torch.view_as_complex(tensor) if is_complex and _holds_pairs(tensor) else tensor
            for tensor, is_complex in zip(outputs, self.complex_outputs, strict=True)
        ]


def _holds_pairs(tensor: torch.Tensor) -> bool:
    return tensor.shape[-1:] == (2,) and tensor.dtype in (torch.half, torch.float, torch.double)


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()), cuda_hidden():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(before)


def capture(model: torch.nn.Module, inputs: Tensors, settings: Settings) -> Any:
    """What `to_onnx` takes: an ExportedProgram, or for the TorchScript exporter the model."""
    if not settings.dynamo:
        if not all(map(torch.is_tensor, inputs)):
            raise NotImplementedError(
                "the TorchScript exporter fixes an integer at its first value"
            )
        return model
    unbounded = [
        [axis for axis in settings.dynamic_axes.get(f"in{index}", {}) if axis < tensor.dim()]
        for index, tensor in enumerate(inputs)
    ]
    with quietly(), shortcuts.taken():
        return symbolic_shapes.export(model, inputs, settings.strict, unbounded)


def to_onnx(program: Any, inputs: Tensors, settings: Settings) -> OnnxFile:
    """Converts what `capture` gave, and writes it to a temporary folder."""
    with quietly():
        if settings.dynamo:
            return to_onnx_with_program(program, settings)[0]
        return _from_module(program, inputs, settings)


def to_onnx_with_program(program: ExportedProgram, settings: Settings) -> tuple[OnnxFile, Any]:
    """The file; and the decomposed program, whose nodes have the names of the file's values."""
    with quietly(), shortcuts.taken():
        exported = torch.onnx.export(
            shortcuts.without_guards(program),
            dynamo=True,
            opset_version=settings.opset,
            optimize=settings.optimize,
            verbose=False,
        )
    assert exported is not None
    file = OnnxFile(
        tempfile.TemporaryDirectory(prefix="onnx-"),
        [value.name for value in exported.model.graph.inputs],
        _complex_outputs(program),
        {value.name: len(value.shape or ()) for value in exported.model.graph.inputs},
    )
    exported.save(file.path)
    return file, exported.exported_program


def _complex_outputs(program: ExportedProgram) -> list[bool]:
    values = {node.name: node.meta.get("val") for node in program.graph.nodes}
    outputs = [values.get(name) for name in program.graph_signature.user_outputs]
    return [isinstance(value, torch.Tensor) and value.is_complex() for value in outputs]


def _from_module(model: torch.nn.Module, inputs: Tensors, settings: Settings) -> OnnxFile:
    import onnx

    # This exporter runs the model, which may write to its inputs and its buffers.
    outputs = flatten(copy.deepcopy(model)(*(tensor.clone() for tensor in inputs)))
    if any(tensor.is_complex() for tensor in (*inputs, *outputs)):
        raise NotImplementedError("the TorchScript exporter has no complex inputs or outputs")
    names = [f"in{index}" for index in range(len(inputs))]
    symbolic = {
        name: list(axes) for name, axes in zip(names, symbolic_shapes.axes_of(model), strict=False)
    }
    folder = tempfile.TemporaryDirectory(prefix="onnx-")
    path = str(Path(folder.name, "model.onnx"))
    torch.onnx.export(
        model,
        tuple(tensor.clone() for tensor in inputs),
        path,
        dynamo=False,
        opset_version=settings.opset,
        do_constant_folding=settings.constant_folding,
        input_names=names,
        output_names=[f"out{index}" for index in range(len(outputs))],
        dynamic_axes=symbolic or settings.dynamic_axes or None,
    )
    kept = {value.name for value in onnx.load(path, load_external_data=False).graph.input}
    return OnnxFile(
        folder, [name if name in kept else None for name in names], [False] * len(outputs)
    )


def warm_up(model: torch.nn.Module, inputs: Tensors, settings: Settings) -> None:
    forbid_progress_thread()
    if not settings.dynamo:
        to_onnx(model, inputs, settings)
        if not SWITCH.on:
            return
        # Workers with dynamo=true are forked from this process too, so check their shortcuts.
        settings = Settings.parse({name: each.default for name, each in EXPORT_OPTIONS.items()})

    def convert() -> object:
        program = capture(Specimen().eval(), Specimen.inputs, settings)
        return _without_metadata(to_onnx(program, Specimen.inputs, settings))

    SWITCH.check(convert)


def _without_metadata(file: OnnxFile) -> Any:
    import onnx

    model = onnx.load(file.path)
    for node in model.graph.node:
        node.ClearField("metadata_props")
    return model


def repro_source(settings: Settings, symbolic: bool) -> str:
    """Python source that defines `export_onnx(model, inputs, path)`, and gives what that does."""
    name = "export.py.in" if settings.dynamo else "export_torchscript.py.in"
    axes = {name: list(axes) for name, axes in settings.dynamic_axes.items()}
    shapes = (
        "    shapes = torch.export.ShapesCollection()\n"
        "    for i, x in enumerate(inputs):\n"
        f'        axes = {axes!r}.get(f"in{{i}}", [])\n'
        "        shapes[x] = {axis: torch.export.Dim.AUTO for axis in axes if axis < x.dim()}\n"
    )
    values = {
        "opset": settings.opset,
        "optimize": settings.optimize,
        "strict": settings.strict,
        "constant_folding": settings.constant_folding,
        "dynamic_axes": repr(settings.dynamic_axes or None),
        "shapes": shapes if axes else "",
        "dynamic_shapes": ", dynamic_shapes=shapes" if axes else "",
    }
    return fill_template(Path(__file__).with_name(name), values, symbolic).rstrip("\n")
