"""A user's model as the engine's graph. A worker that answers these holds one model."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING, Any

import torch
from torch.export import ExportedProgram
from torch.fx import Node
from torch.utils._pytree import tree_leaves, tree_map_only

from opcliff.backends._devices import forbid_progress_thread
from opcliff.errors import ModelError
from opcliff.worker import model_files, shared, splicing
from opcliff.worker.channel import Json
from opcliff.worker.exporting import parameters_of
from opcliff.worker.graphs import Graph, NotAGraphError

if TYPE_CHECKING:
    from opcliff.worker.serve import Request

#: An example input with more elements is replaced by a recipe.
_MOST_ELEMENTS = 1 << 27
_FRAME = re.compile(r'File "(.+)", line (\d+), in \S+')
_TORCH = os.path.dirname(torch.__file__) + os.sep


class _Held:
    program: ExportedProgram
    #: A value for each input that has one.
    values: dict[str, torch.Tensor]


def _graph_of(program: ExportedProgram) -> Graph:
    try:
        return Graph(program)
    except NotAGraphError as error:
        raise ModelError(f"opcliff cannot follow this model: {error}") from error


def _is_symbolic(graph: Graph) -> bool:
    shapes = (graph.nodes[name].meta["val"].shape for name in graph.inputs)
    return any(not isinstance(size, int) for shape in shapes for size in shape)


def _sizes(program: ExportedProgram, pick: str) -> dict[Any, int]:
    """For each symbol of the inputs: its size in the "example", or one that is allowed:

    the "least", a "larger" one, or the "most".
    """
    graph = _graph_of(program)
    sizes: dict[Any, int] = {}
    for name in graph.inputs:
        for axis, size in enumerate(graph.nodes[name].meta["val"].shape):
            if not isinstance(size, int) and size.node.expr.is_Symbol:
                known = _Held.values[name].shape[axis] if name in _Held.values else size.node.hint
                sizes[size.node.expr] = known or 2
    for symbol, own in sizes.items() if pick != "example" else ():
        bounds = program.range_constraints.get(symbol)
        lower = int(bounds.lower) if bounds is not None else 2
        upper = int(bounds.upper) if bounds is not None and bounds.upper.is_Integer else None
        sizes[symbol] = {
            "least": max(lower, 1),
            "larger": min(2 * own + 1, upper or 2 * own + 1),
            "most": upper or own,
        }[pick]
    return sizes


def _shape(value: torch.Tensor, sizes: dict[Any, int]) -> list[int]:
    """A size that depends on values counts as 2."""
    shape = [size if isinstance(size, int) else size.node.expr.subs(sizes) for size in value.shape]
    return [int(size) if getattr(size, "is_Integer", True) else 2 for size in shape]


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
    path, given = request.body["path"], model_files.read_inputs(request.body["inputs"])
    if path.startswith("file:"):
        program, given = model_files.export_function(path, given), {}
    else:
        program = model_files.load_program(path)
    graph = _graph_of(program)
    if not graph.outputs:
        raise ModelError("the model returns no tensor")
    examples = [x for x in tree_leaves(program.example_inputs) if isinstance(x, torch.Tensor)]
    _Held.program = program
    _Held.values = {
        name: value
        for name, value in zip(graph.inputs, examples, strict=False)
        if not value.is_meta and value.numel() < _MOST_ELEMENTS
    }
    for name, value in model_files.placed(given, graph.inputs).items():
        _check_value(name, value, graph.nodes[name].meta["val"])
        _Held.values[name] = value
    return {"symbolic": _is_symbolic(graph)}


def _at_example_sizes(program: ExportedProgram) -> ExportedProgram:
    """The program with no symbolic size, so that all its steps are operators on tensors."""
    sizes = _sizes(program, "example")
    flat = []
    for node in program.graph.find_nodes(op="placeholder"):
        spec = next(s for s in program.graph_signature.input_specs if s.arg.name == node.name)
        value = node.meta.get("val")
        if spec.target is None:
            is_tensor = isinstance(value, torch.Tensor)
            flat.append(
                torch.empty(_shape(value, sizes), dtype=value.dtype) if is_tensor else value
            )
    args, kwargs = program.call_spec.in_spec.unflatten(flat)
    try:
        with torch.no_grad():
            return torch.export.export(program.module(), args, kwargs, strict=False)
    except Exception as error:
        raise ModelError(f"the model does not take inputs of these sizes: {error}") from error


def _site(node: Node) -> Json:
    """The innermost module, and the innermost line outside torch."""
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
        return [[shared.dtype_name(x.dtype), _shape(x, sizes)] for x in tensors(value)]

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
    """The model "as_is", "fixed_sizes" or "decomposed"; with its tensors if `values` is true."""
    body, program = request.body, _Held.program
    own = _graph_of(program)
    if body["form"] == "fixed_sizes" and _is_symbolic(own):
        program = _at_example_sizes(program)
    elif body["form"] == "decomposed":
        program = program.run_decompositions()
    made = _graph_of(program)
    sizes = _sizes(program, body.get("sizes", "example"))
    swept = [_sizes(program, each) for each in ("least", "larger")]
    tensors: list[torch.Tensor] = []
    inputs = []
    values = {new: _Held.values.get(old) for new, old in zip(made.inputs, own.inputs, strict=True)}
    for name, value in (values | made.weights).items():
        recorded = made.nodes[name].meta["val"]
        entry: Json = {"name": name, "constant": name in made.weights}
        entry["type"] = [shared.dtype_name(recorded.dtype), _shape(recorded, sizes)]
        if name in values:
            entry["sweep"] = [_shape(recorded, each) for each in swept]
        if body["values"] and value is not None:
            entry["tensor"] = len(tensors)
            tensors.append(value.detach().cpu())
        inputs.append(entry)
    return {
        "inputs": inputs,
        "steps": made.steps,
        "outputs": made.outputs,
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
