"""Exported programs as pure functions of their inputs."""

from __future__ import annotations

from torch.export import ExportedProgram
from torch.export.graph_signature import OutputKind


def functional(program: ExportedProgram, decompose: bool) -> ExportedProgram:
    """A copy without in-place operators, whose outputs are the model's and no others.

    `decompose` also applies PyTorch's default table of decompositions.
    """
    program = program.run_decompositions(None if decompose else {})
    specs = program.graph_signature.output_specs
    for spec in specs:
        if spec.kind == OutputKind.BUFFER_MUTATION:
            raise NotImplementedError(f"the model keeps state between runs, in {spec.target}")
    # What is written to an input is among the model's outputs already; see Adapter.writes_inputs.
    kept = [i for i, spec in enumerate(specs) if spec.kind != OutputKind.USER_INPUT_MUTATION]
    if len(kept) < len(specs):
        output = program.graph.output_node()
        values = output.args[0]
        assert isinstance(values, (list, tuple))
        output.args = (tuple(values[i] for i in kept),)
        specs[:] = [specs[i] for i in kept]
        program.graph_module.recompile()
    return program
