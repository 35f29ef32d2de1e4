"""Rewrites an exported program without in-place operators, for runtimes that have none."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from torch._decomp import get_decompositions
from torch.export import ExportedProgram, default_decompositions
from torch.export.graph_signature import OutputKind

from opcliff.torchkit.errors import LimitError
from opcliff.torchkit.fork_safety import forbid_progress_thread


def functional(
    program: ExportedProgram, decompose: bool, also: Sequence[Any] = (), *, state: bool = False
) -> ExportedProgram:
    """A copy without in-place operators, whose outputs are the model's and no others.

    `decompose` also applies PyTorch's default table of decompositions, and those of the
    operators in `also`. Writes to weights are kept if the caller can handle `state`.
    """
    forbid_progress_thread()
    table: Any = {}
    if decompose:
        table = default_decompositions()
        table.update(get_decompositions(also))
    program = program.run_decompositions(table)
    specs = program.graph_signature.output_specs
    for spec in specs:
        if spec.kind in (OutputKind.BUFFER_MUTATION, OutputKind.PARAMETER_MUTATION) and not state:
            raise LimitError(
                "opcliff's adapter for this backend cannot keep state between calls, and the model "
                f"writes to {spec.target}; make that an input"
            )
    # The worker has already made each written input an output; see Adapter.writes_inputs.
    kept = [i for i, spec in enumerate(specs) if spec.kind != OutputKind.USER_INPUT_MUTATION]
    _keep_outputs(program, kept)
    return program


def output_nodes(program: ExportedProgram) -> list[Any]:
    """The node that gives each output."""
    nodes = program.graph.output_node().args[0]
    assert isinstance(nodes, (list, tuple))
    return list(nodes)


def drop_repeated_outputs(program: ExportedProgram) -> list[int]:
    """Changes the program to give each tensor once. Returns where each former output now is."""
    nodes = output_nodes(program)
    distinct = list(dict.fromkeys(nodes))
    _keep_outputs(program, [nodes.index(node) for node in distinct])
    return [distinct.index(node) for node in nodes]


def _keep_outputs(program: ExportedProgram, kept: Sequence[int]) -> None:
    nodes, specs = output_nodes(program), program.graph_signature.output_specs
    if len(kept) < len(specs):
        program.graph.output_node().args = (tuple(nodes[i] for i in kept),)
        specs[:] = [specs[i] for i in kept]
        program.graph_module.recompile()
