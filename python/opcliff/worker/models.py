"""Answers the `models.*` requests, with which `check` and `lint` read a user's model as a graph.

`load` comes first. The worker then holds that one model, and the other requests are about it.
"""

from __future__ import annotations

import os
import re
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import Node
from torch.utils._pytree import tree_leaves, tree_map_only

from opcliff.capture.export import Captured
from opcliff.capture.recording import Recording, record_module, record_program
from opcliff.capture.sizes import (
    SWEPT,
    call_with,
    examples_of,
    is_symbolic,
    shape_at,
    sizes_of,
    tensor_inputs,
)
from opcliff.errors import ModelError
from opcliff.torchkit import layouts, shared
from opcliff.torchkit.fork_safety import forbid_progress_thread
from opcliff.worker import model_files, splicing
from opcliff.worker.channel import Json
from opcliff.worker.encoding import parameters_of
from opcliff.worker.graphs import Graph, NotAGraphError
from opcliff.worker.request import Request

_FRAME = re.compile(r'File "(.+)", line (\d+), in \S+')
_TORCH = os.path.dirname(torch.__file__) + os.sep


class _Held:
    program: ExportedProgram
    #: For each input, in order; None for one that has no example.
    values: dict[str, torch.Tensor | None]
    #: Calls of the module that the program was exported from, if that module was at hand.
    recording: Recording | None


def _graph_of(program: ExportedProgram) -> Graph:
    try:
        return Graph(program)
    except NotAGraphError as error:
        raise ModelError(f"opcliff cannot follow this model: {error}") from error


def _values() -> list[torch.Tensor | None]:
    return list(_Held.values.values())


def _check_value(name: str, value: torch.Tensor, wanted: torch.Tensor) -> None:
    fits = value.dim() == wanted.dim() and all(
        not isinstance(size, int) or size == own
        for size, own in zip(wanted.shape, value.shape, strict=True)
    )
    if not fits or value.dtype != wanted.dtype:
        shape = ",".join(str(size) if isinstance(size, int) else "any" for size in wanted.shape)
        raise ModelError(
            f"the input {name} must be {shared.dtype_name(wanted.dtype)}[{shape}], and is "
            f"{shared.dtype_name(value.dtype)}[{','.join(map(str, value.shape))}]"
        )


def load(request: Request) -> Json:
    """Takes the model, with the user's own inputs in place of its examples."""
    forbid_progress_thread()
    body = request.body
    path, given = body["path"], model_files.read_inputs(body["inputs"])
    if path.startswith("file:"):
        made = model_files.export_function(path, given)
    else:
        made = model_files.load_program(path)
    program, given = (made.program, {}) if isinstance(made, Captured) else (made, given)
    graph = _graph_of(program)
    if not graph.outputs:
        raise ModelError("the model returns no tensor")
    _Held.program = program
    _Held.values = dict(zip(graph.inputs, examples_of(program), strict=True))
    for name, value in model_files.placed(given, graph.inputs).items():
        _check_value(name, value, graph.nodes[name].meta["val"])
        _Held.values[name] = value
    _Held.recording = None
    if body.get("recording"):
        if given:
            raise ModelError("--recording is of the example inputs, so --inputs cannot go with it")
        _Held.recording = torch.load(body["recording"], weights_only=True)
    elif "recording" in body and isinstance(made, Captured):
        _Held.recording = record_module(made)
    return {"symbolic": is_symbolic(program)}


def _send(recording: Recording, request: Request) -> Json:
    """A recording as a reply: names become the graph's, and tensors become indices in `tensors`."""
    names = _graph_of(_Held.program).names
    tensors: list[torch.Tensor] = []

    def place(tensor: torch.Tensor) -> int:
        tensors.append(tensor)
        return len(tensors) - 1

    calls = [
        call
        | {
            "outputs": [place(each) for each in call["outputs"]],
            "written": {names[n]: place(x) for n, x in call["written"].items() if n in names},
        }
        for call in recording["calls"]
    ]
    lost = [
        f"{_label(_Held.program, name)}, which the model writes to and its graph does not "
        "(write to it in place, with copy_)"
        for call in recording["calls"][:1]
        for name in call["written"]
        if name not in names
    ]
    return {
        "calls": calls,
        "paths": recording["paths"],
        "uncompared": recording["uncompared"] + lost,
        "tensors": shared.write(tensors, request.reply_files),
    }


def module_calls(request: Request) -> Json:
    """What the user's own module gave, if there is one."""
    return {} if _Held.recording is None else _send(_Held.recording, request)


def program_calls(request: Request) -> Json:
    """What the exported program gives, if each input has values."""
    tensors = [each for each in _values() if each is not None]
    if len(tensors) < len(_Held.values):
        return {}
    return _send(record_program(_Held.program, tensors), request)


def _at_example_sizes(program: ExportedProgram) -> ExportedProgram:
    """The program with no symbolic size, so that all its steps are operators on tensors."""
    sizes = sizes_of(program, _values(), "example")
    recorded = [node.meta["val"] for node in tensor_inputs(program)]
    tensors = [
        torch.empty(shape_at(each, sizes), dtype=each.dtype) if value is None else value
        for each, value in zip(recorded, _values(), strict=True)
    ]
    try:
        with torch.no_grad():
            return torch.export.export(program.module(), *call_with(program, tensors), strict=False)
    except Exception as error:
        raise ModelError(f"the model does not take inputs of these sizes: {error}") from error


def _label(program: ExportedProgram, own_name: str) -> str:
    """An input or a weight as a message names it, such as "the buffer bn.running_mean"."""
    kinds = {spec.target: spec.kind.name.lower() for spec in program.graph_signature.input_specs}
    return f"the {kinds.get(own_name, 'input').removeprefix('constant_')} {own_name}"


def _lost_on_the_way(value: torch.Tensor) -> str:
    """A property that the engine would drop, as it keeps only values and strides; or ""."""
    if value.layout != torch.strided:
        return f"the {str(value.layout).removeprefix('torch.')} layout"
    if value.is_conj() or value.is_neg():
        return "the lazy conjugation or negation"
    plain = type(value) in (torch.Tensor, torch.nn.Parameter)
    return "" if plain else f"the class {type(value).__name__}"


def _site(node: Node) -> Json:
    """Where a node comes from: the innermost module, and the innermost line outside torch."""
    modules = [each for each in (node.meta.get("nn_module_stack") or {}).values() if each[0]]
    frames = _FRAME.findall(node.meta.get("stack_trace") or "")
    own = [
        f for f in frames if not f[0].startswith((_TORCH, "<")) and "-packages/torch/" not in f[0]
    ]
    path, kind = modules[-1] if modules else ("", "")
    file, line = own[-1] if own else ("", 0)
    return {"module": path, "class": str(kind).rpartition(".")[2], "file": file, "line": int(line)}


def _trace(graph: Graph, sizes: dict[Any, int]) -> Json:
    """What `reference.shapes` gives, from the shapes that the program has recorded."""

    def tensors(value: Any) -> list[torch.Tensor]:
        values = tree_map_only(Node, lambda node: node.meta.get("val"), value)
        return [each for each in tree_leaves(values) if isinstance(each, torch.Tensor)]

    def types(value: Any) -> list[Any]:
        return [[shared.dtype_name(x.dtype), shape_at(x, sizes)] for x in tensors(value)]

    steps = {}
    for step in graph.steps:
        node = graph.nodes[step["name"]]
        lengths: list[Any] = [n for x in tensors(node) for n in x.shape]
        symbolic = [n.node.expr for n in lengths if not isinstance(n, int)]
        call = {
            "op": step.get("op", ""),
            "operands": types((list(node.args), dict(node.kwargs))),
            "results": types(node),
            "random": False,
            "data_dependent": any(size.free_symbols - sizes.keys() for size in symbolic),
        }
        several = isinstance(node.meta.get("val"), (list, tuple))
        steps[step["name"]] = {"calls": [call], "results": types(node), "several": several}
        if "op" in step:
            steps[step["name"]] |= {
                "overload": step["op"],
                "parameters": parameters_of(node.target),
            }
    return steps


def graph(request: Request) -> Json:
    """The model "as_is", "fixed_sizes" or "decomposed"; ready to be run if `values` is true."""
    body, program = request.body, _Held.program
    if body["form"] == "fixed_sizes" and is_symbolic(program):
        program = _at_example_sizes(program)
    elif body["form"] == "decomposed":
        program = program.run_decompositions()
    made = _graph_of(program)
    if body["values"]:
        made.make_writes()
    sizes = sizes_of(program, _values(), body.get("sizes", "example"))
    swept = [sizes_of(program, _values(), each) for each in SWEPT]
    labels = {name: _label(program, own) for own, name in reversed(made.names.items())}
    tensors: list[torch.Tensor] = []
    inputs, uncompared = [], []
    values = dict(zip(made.inputs, _values(), strict=True))
    for name, value in (values | made.weights).items():
        recorded = made.nodes[name].meta["val"]
        entry: Json = {"name": name, "constant": name in made.weights, "label": labels[name]}
        entry["type"] = [shared.dtype_name(recorded.dtype), shape_at(recorded, sizes)]
        if name in values:
            entry["sweep"] = [shape_at(recorded, each) for each in swept]
        if body["values"] and value is not None:
            # Drop a weight's offset: many share one storage, and each copy would get its full size.
            entry |= layouts.describe(value, with_offset=name in values)
            entry["tensor"] = len(tensors)
            tensors.append(value.detach().cpu())
            if lost := _lost_on_the_way(value):
                uncompared.append(
                    f"{lost} of {labels[name]}, which opcliff cannot keep (give a plain tensor)"
                )
        inputs.append(entry)
    return {
        "inputs": inputs,
        "steps": made.steps,
        "outputs": made.outputs,
        "uncompared": uncompared,
        "trace": _trace(made, sizes),
        "sites": {step["name"]: _site(made.nodes[step["name"]]) for step in made.steps},
        "tensors": shared.write(tensors, request.reply_files),
    }


def patch(request: Request) -> Json:
    """Rewrites the model held, after decomposing it if `decompose` is true."""
    if request.body["decompose"]:
        _Held.program = _Held.program.run_decompositions()
    splicing.splice(_Held.program, _graph_of(_Held.program), request.body["patches"])
    return {}


def save(request: Request) -> Json:
    with open(request.body["path"], "wb") as file:
        torch.export.save(_Held.program, file)
    return {}
