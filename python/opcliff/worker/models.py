"""Answers the `models.*` requests, with which `check` and `lint` read a user's model as a graph.

`load` comes first. The worker then holds that one model, and the other requests are about it.
"""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import Node
from torch.utils._pytree import tree_leaves, tree_map_only

from opcliff.capture.calls import Use, lost_on_the_way
from opcliff.capture.export import capture_calls
from opcliff.capture.recording import Recording, record_program
from opcliff.capture.sizes import (
    SWEPT,
    call_with,
    examples_of,
    is_symbolic,
    shape_at,
    sizes_of,
    tensor_inputs,
)
from opcliff.capture.study import Study, describe_calls, study
from opcliff.capture.subclasses import weight_bytes, with_plain_weights
from opcliff.errors import ModelError
from opcliff.torchkit import layouts, shared
from opcliff.torchkit.fork_safety import forbid_progress_thread
from opcliff.torchkit.symbols import SymbolError, import_all, split_file_reference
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
    #: For `check`: how the model is called; and calls of its module, if that was at hand.
    study: Study
    gradients = False


def _graph_of(program: ExportedProgram, regions: bool = False) -> Graph:
    try:
        return Graph(program, regions=regions)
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


def _hold(program: ExportedProgram, given: model_files.Given, regions: bool) -> None:
    """Takes the program, with the user's own inputs in place of its examples."""
    program = with_plain_weights(program)
    graph = _graph_of(program, regions)
    if not graph.outputs:
        raise ModelError("the model returns no tensor")
    _Held.program = program
    _Held.values = dict(zip(graph.inputs, examples_of(program), strict=True))
    for name, value in model_files.placed(given, graph.inputs).items():
        _check_value(name, value, graph.nodes[name].meta["val"])
        _Held.values[name] = value


def _hold_for_checking(program: ExportedProgram | None, given: model_files.Given) -> None:
    """A module that other processes can call needs no graph."""
    calling = _Held.study.get("calling", {})
    if program is None:
        return
    program = with_plain_weights(program)
    if calling.get("module"):
        try:
            Graph(program, regions=True)
        except NotAGraphError as error:
            calling["no_graph"] = f"opcliff cannot follow this model: {error}"
            _Held.study["recording"]["calls"] = []
            return
    _hold(program, given, regions=True)


def _study_program(use: Use) -> None:
    """An exported program that has no calls of its own gets one, if its inputs have values."""
    tensors = [each for each in _values() if each is not None]
    if not use.calls and len(tensors) == len(_Held.values):
        use = Use(use.model, [call_with(use.model, tensors)])
    _Held.study = {"calling": describe_calls(use, use.model)[0]}


def load(request: Request) -> Json:
    """Takes the model. For `check`, it also calls it and saves it, unless the API has."""
    forbid_progress_thread()
    body, checking = request.body, request.body.get("checking")
    try:
        import_all(body["imports"])
    except SymbolError as error:
        raise ModelError(f"--import: {error}") from error
    path, given = body["path"], model_files.read_inputs(body["inputs"])
    _Held.study, _Held.gradients = {}, bool(checking and checking["gradients"])

    def weigh(size: int) -> None:
        if not request.channel.ask({"weight_bytes": size}):
            raise ModelError("the model is too large")

    def load_program() -> ExportedProgram:
        return model_files.load_program(path, body["libraries"], weigh)

    if checking and checking["recording"]:
        if given:
            raise ModelError("--recording is of the example inputs, so --inputs cannot go with it")
        _Held.study = torch.load(checking["recording"], weights_only=True)
        exported = not _Held.study["calling"]["cannot_export"]
        _hold_for_checking(load_program() if exported else None, {})
    elif "decoding" in body:
        use = model_files.load_language_model(path, body["decoding"], weigh)
        _load_use(use, given, checking)
    elif path.startswith("file:"):
        use = model_files.with_inputs(model_files.call_function(path), given)
        weigh(weight_bytes(use.model))
        _load_use(use, given, checking)
        if checking:
            _Held.study["calling"]["imports"] = [f"file:{split_file_reference(path)[0]}"]
    else:
        _load_program(Use(load_program(), []), given, checking)
    held = hasattr(_Held, "program")
    return {
        "symbolic": held and is_symbolic(_Held.program),
        "examples": held and all(each is not None for each in _values()),
    }


def _load_program(use: Use, given: model_files.Given, checking: Json | None) -> None:
    if use.calls:
        use.model.example_inputs = use.calls[0]
    _hold(use.model, given, regions=bool(checking))
    if checking:
        _study_program(use)


def _load_use(use: Use, given: model_files.Given, checking: Json | None) -> None:
    if isinstance(use.model, ExportedProgram):
        _load_program(use, given, checking)
    elif checking:
        program, _Held.study = study(use, checking["gradients"], Path(checking["module_file"]))
        _hold_for_checking(program, {})
    else:
        _hold(capture_calls(use).program, {}, regions=False)


def calling(request: Request) -> Json:
    """How the user calls the model. Tensors become indices in `tensors`."""
    known: Json = _Held.study["calling"]
    tensors = [entry["tensor"] for call in known["calls"] for entry in call]
    places = iter(range(len(tensors)))
    calls = [[entry | {"tensor": next(places)} for entry in call] for call in known["calls"]]
    return known | {"calls": calls, "tensors": shared.write(tensors, request.reply_files)}


def _send(recording: Recording, request: Request) -> Json:
    """A recording as a reply: names become the graph's, and tensors become indices in `tensors`."""
    names = _graph_of(_Held.program, True).names if recording["calls"] else {}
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
        "hidden_state": recording["hidden_state"],
        "tensors": shared.write(tensors, request.reply_files),
    }


def module_calls(request: Request) -> Json:
    """What the user's own module gave, if there is one."""
    return _send(_Held.study["recording"], request) if "recording" in _Held.study else {}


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
        with torch.set_grad_enabled(_Held.gradients):
            return torch.export.export(program.module(), *call_with(program, tensors), strict=False)
    except Exception as error:
        raise ModelError(f"the model does not take inputs of these sizes: {error}") from error


def _label(program: ExportedProgram, own_name: str) -> str:
    """An input or a weight as a message names it, such as "the buffer bn.running_mean"."""
    kinds = {spec.target: spec.kind.name.lower() for spec in program.graph_signature.input_specs}
    return f"the {kinds.get(own_name, 'input').removeprefix('constant_')} {own_name}"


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
        several = several and not ("bodies" in step and len(types(node)) == 1)
        steps[step["name"]] = {"calls": [call], "results": types(node), "several": several}
        if "op" in step and "bodies" not in step:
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
    made = _graph_of(program, body["regions"])
    whole = Graph(program, regions=True, whole=True) if body["regions"] else made
    if body["values"]:
        for each in {made, whole}:
            each.make_writes()
    sizes = sizes_of(program, _values(), body.get("sizes", "example"))
    swept = [sizes_of(program, _values(), each) for each in SWEPT]
    own_names = {name: own for own, name in reversed(made.names.items())}
    labels = {name: _label(program, own) for name, own in own_names.items()}
    tensors: list[torch.Tensor] = []
    inputs, uncompared = [], []
    values = dict(zip(made.inputs, _values(), strict=True))
    for name, value in (values | made.weights).items():
        recorded = made.nodes[name].meta["val"]
        entry: Json = {"name": name, "constant": name in made.weights, "label": labels[name]}
        entry["type"] = [shared.dtype_name(recorded.dtype), shape_at(recorded, sizes)]
        if name in values:
            entry["sweep"] = [shape_at(recorded, each) for each in swept]
        else:
            entry |= {"own_name": own_names[name], "trained": made.weights[name].requires_grad}
        if body["values"] and value is not None:
            # Drop a weight's offset: many share one storage, and each copy would get its full size.
            entry |= layouts.describe(value, with_offset=name in values)
            entry["tensor"] = len(tensors)
            tensors.append(value.detach().cpu())
            if name in made.weights and (lost := lost_on_the_way(value)):
                uncompared.append(
                    f"{lost} of {labels[name]}, which opcliff cannot keep (give a plain tensor)"
                )
        inputs.append(entry)
    for name, number in made.integers.items():
        inputs.append({"name": name, "label": f"the input {name}", "number": True})
        inputs[-1] |= {"type": ["int64", []], "tensor": len(tensors)}
        tensors.append(torch.tensor(number))
    return {
        "inputs": inputs,
        "steps": made.steps,
        "all_steps": whole.steps if whole.steps != made.steps else [],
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
