"""Exports a case, so that the engine can see the operators inside its modules."""

from __future__ import annotations

import torch

from opcliff.torchkit import shared
from opcliff.worker.channel import Json
from opcliff.worker.graphs import Graph
from opcliff.worker.inputs import Precision
from opcliff.worker.program import Program
from opcliff.worker.request import Request


def graph(request: Request) -> Json:
    """The case's steps and outputs as torch.export sees them, and its weights."""
    program = Program(request.body, request.files, Precision())
    trained = [name for name, each in program.inputs.entries.items() if "differentiated" in each]
    trains = request.body["gradients"]
    # A name that no weight has is enough to make the modules' parameters trained.
    model = program.model(trained=[*trained, ""] if trains else (), exports=False)
    names = [name for name in program.calls[0] if "number" not in program.inputs.entries[name]]
    with torch.set_grad_enabled(trains):
        exported = torch.export.export(model, tuple(program.arguments()), strict=False)
        if request.body["decompose"]:
            exported = exported.run_decompositions()
    made = Graph(exported, names, regions=True)
    if made.returns_writes or any("op" not in step for step in made.steps):
        raise TypeError("the exported graph is not one of operators alone")
    return {
        "steps": made.steps,
        "outputs": made.outputs,
        "weights": list(made.weights),
        "trained": [each.requires_grad for each in made.weights.values()],
        "tensors": shared.write([x.detach() for x in made.weights.values()], request.reply_files),
    }
