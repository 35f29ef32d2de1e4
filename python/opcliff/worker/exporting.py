"""Exports a case as a graph: to see the operators inside its modules, or to quantise it."""

from __future__ import annotations

from collections.abc import Iterable

import torch

from opcliff.capture.snapshot import Snapshot
from opcliff.torchkit import shared, symbolic_shapes
from opcliff.torchkit.errors import LimitError
from opcliff.worker import backend
from opcliff.worker.channel import Json
from opcliff.worker.graphs import Graph
from opcliff.worker.inputs import Precision
from opcliff.worker.program import Program, leaves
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
    return _reply(made, request)


def _require_finite(tensors: Iterable[torch.Tensor]) -> None:
    if not all(each.isfinite().all() for each in tensors if each.is_floating_point()):
        raise LimitError("opcliff has no scale for it, as it holds a NaN or an infinity")


def quantised(request: Request) -> Json:
    """The same, as the request's backend quantises the case. Its one sample calibrates that."""
    with backend.running(request) as (adapter, program):
        calls = [program.arguments(call) for call in range(len(program.calls))]
        _require_finite(each for call in calls for each in call)
        model = program.model()
        # Quantisers fold norms into weights, and take only parameters for those.
        for name, each in list(model.named_buffers(recurse=False)):
            delattr(model, name)
            model.register_parameter(name, torch.nn.Parameter(each, requires_grad=False))
        before = Snapshot({"": model})
        exported = symbolic_shapes.export(model, program.arguments())
        backend.enter(request, "convert")
        try:
            module = adapter.quantise(exported, calls)
        except Exception:
            _require_finite([*leaves(model(*program.arguments())), *model.parameters()])
            raise
        # Calibration has made the calls, and the case starts from before them.
        before.restore()
        symbolic_shapes.mark(module, symbolic_shapes.axes_of(model))
        made = Graph(symbolic_shapes.export(module, program.arguments()), program.calls[0], True)
        made.make_writes()
        return _reply(made, request)


def _reply(made: Graph, request: Request) -> Json:
    return {
        "steps": made.steps,
        "outputs": made.outputs,
        "weights": list(made.weights),
        "trained": [each.requires_grad for each in made.weights.values()],
        "tensors": shared.write([x.detach() for x in made.weights.values()], request.reply_files),
    }
