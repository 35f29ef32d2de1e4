"""From torch's view of a model back to the engine's: graphs, and operators' schemas."""

from __future__ import annotations

import contextlib
import math
import operator
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import torch

from opcliff.worker import shared
from opcliff.worker.channel import Json
from opcliff.worker.program import Precision, Program, find_operator

if TYPE_CHECKING:
    from opcliff.worker.serve import Request

Refs = Mapping[torch.fx.Node, Sequence[Any]]


def operator_name(function: Any) -> str:
    return str(function).replace(".", "::", 1)


def encode(value: Any, refs: Refs) -> Any:
    """The inverse of `program.decode`. Raises on what a suite cannot express."""
    if isinstance(value, torch.fx.Node):
        return {"ref": refs[value]}
    if isinstance(value, (list, tuple)):
        return [encode(item, refs) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if isinstance(value, complex):
        return {"complex": [str(value.real), str(value.imag)]}
    if isinstance(value, (torch.dtype, torch.layout, torch.memory_format, torch.device)):
        return {type(value).__name__: str(value).removeprefix("torch.")}
    if value is None or isinstance(value, (bool, int, float, str)):
        return value
    raise TypeError(f"a suite cannot hold a {type(value).__name__}")


def describe_schema(op: str, args: Sequence[Any], kwargs: Json) -> Json:
    """The overload that these arguments select, and each parameter as [name] or [name, default]."""
    function: Any = find_operator(op)
    if isinstance(function, torch._ops.OpOverloadPacket):
        try:
            chosen = torch._C._jit_resolve_packet(function._qualified_op_name, *args, **kwargs)
        except RuntimeError:
            return {}
        function = getattr(function, chosen)
    parameters = []
    for parameter in function._schema.arguments:
        parameters.append([parameter.name])
        if parameter.has_default_value():
            with contextlib.suppress(TypeError):
                parameters[-1].append(encode(parameter.default_value, {}))
    return {"overload": operator_name(function), "parameters": parameters}


def _without_assertions(graph: torch.fx.Graph) -> None:
    for node in list(graph.nodes):
        if node.op == "call_function" and any(
            part in str(node.target) for part in ("._assert", ".sym_constrain_range")
        ):
            graph.erase_node(node)
    for node in reversed(list(graph.nodes)):
        is_operator = isinstance(node.target, torch._ops.OpOverload)
        if node.op == "call_function" and not node.users and not (is_operator and node.is_impure()):
            graph.erase_node(node)


@torch.no_grad()
def graph(request: Request) -> Json:
    """The case's steps and outputs as torch.export sees them, and its weights."""
    program = Program(request.body, request.files, Precision())
    inputs = tuple(program.tensor(name) for name in program.arguments)
    exported = torch.export.export(program.model(), inputs, strict=False)
    if request.body["decompose"]:
        exported = exported.run_decompositions()
    signature = exported.graph_signature
    if len(signature.user_outputs) != len(signature.output_specs):
        raise TypeError("the exported graph returns what it should write in place")
    _without_assertions(exported.graph)

    taken = set(program.arguments)

    def name_for(wanted: str) -> str:
        while wanted in taken:
            wanted += "_"
        taken.add(wanted)
        return wanted

    nodes = {node.name: node for node in exported.graph.nodes}
    refs: dict[torch.fx.Node, Sequence[Any]] = {}
    weights: dict[str, torch.Tensor] = {}
    given = iter(program.arguments)
    state = {**exported.state_dict, **exported.constants}
    for spec in signature.input_specs:
        if spec.target is None:
            name = next(given)
        else:
            last = spec.target.rpartition(".")[2].removeprefix("weight_")
            name = name_for(last if last.isidentifier() else "weight")
            weights[name] = state[spec.target]
        refs[nodes[spec.arg.name]] = [name, -1]

    steps = []
    for node in exported.graph.nodes:
        if node.target is operator.getitem:
            refs[node] = [refs[node.args[0]][0], node.args[1]]
        elif isinstance(node.target, torch._ops.OpOverload):
            refs[node] = [name_for(node.name), -1]
            step = {"name": refs[node][0], "op": operator_name(node.target)}
            kwargs = {key: encode(value, refs) for key, value in node.kwargs.items()}
            steps.append(step | {"args": encode(node.args, refs), "kwargs": kwargs})
        elif node.op not in ("placeholder", "output"):
            raise TypeError(f"a suite cannot hold a call of {node.target}")
    return {
        "steps": steps,
        "outputs": [refs[nodes[str(name)]] for name in signature.user_outputs],
        "weights": list(weights),
        "tensors": shared.write(list(weights.values()), request.reply_files),
    }
