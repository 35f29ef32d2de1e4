"""From an exported program to one of Core AI's, and how its names stand for the model's."""

from __future__ import annotations

import contextlib
import io
from dataclasses import dataclass
from typing import Any

import coreai.runtime  # noqa: F401
import coreai_torch
import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import OutputKind

from opcliff.backends.common.blame import Blame
from opcliff.backends.common.functional import output_nodes
from opcliff.torchkit.fork_safety import forbid_progress_thread


@dataclass(frozen=True)
class Converted:
    """An `AIProgram`. It takes a written input as state, as it does a written buffer."""

    program: Any
    #: The name of each of the model's inputs.
    inputs: list[str]
    #: The name of each result, and whether that is the name of state. The converter gives a value
    #: only once, however often the model returns it.
    outputs: list[tuple[str, bool]]
    #: The first value of each buffer that is state.
    buffers: dict[str, torch.Tensor]


def decompose(program: ExportedProgram) -> ExportedProgram:
    forbid_progress_thread()
    decomposed: ExportedProgram = program.run_decompositions(coreai_torch.get_decomp_table())
    return decomposed


def convert(program: ExportedProgram) -> Converted:
    program = decompose(program)
    signature = program.graph_signature
    names = {target: name for name, target in signature.inputs_to_buffers.items()}
    state = {node: names[target] for node, target in signature.buffers_to_mutate.items()}
    buffers = {
        names[path]: each
        for path, each in program.named_buffers()
        if names.get(path) in state.values()
    }
    state |= signature.user_inputs_to_mutate
    pairs = zip(signature.output_specs, output_nodes(program), strict=True)
    results = [node.name for spec, node in pairs if spec.kind == OutputKind.USER_OUTPUT]
    outputs = [(state.get(name, name), name in state) for name in results]
    inputs = [str(name) for name in signature.user_inputs]
    with Blame(program).noting(), contextlib.redirect_stdout(io.StringIO()):
        converted = coreai_torch.TorchConverter().add_exported_program(program).to_coreai()
    return Converted(converted, inputs, outputs, buffers)
