"""Exports a case, so that the engine can see the operators inside its modules."""

from __future__ import annotations

import torch

from opcliff.torchkit import shared
from opcliff.worker.channel import Json
from opcliff.worker.graphs import Graph
from opcliff.worker.program import Precision, Program
from opcliff.worker.request import Request


@torch.no_grad()
def graph(request: Request) -> Json:
    """The case's steps and outputs as torch.export sees them, and its weights."""
    program = Program(request.body, request.files, Precision())
    inputs = tuple(program.tensor(name) for name in program.arguments)
    exported = torch.export.export(program.model(), inputs, strict=False)
    if request.body["decompose"]:
        exported = exported.run_decompositions()
    made = Graph(exported, program.arguments)
    if made.returns_writes or any("op" not in step for step in made.steps):
        raise TypeError("the exported graph is not one of operators alone")
    return {
        "steps": made.steps,
        "outputs": made.outputs,
        "weights": list(made.weights),
        "tensors": shared.write(list(made.weights.values()), request.reply_files),
    }
