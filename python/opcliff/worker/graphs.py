"""Reads an ExportedProgram as the steps, outputs and weights of a case."""

from __future__ import annotations

import keyword
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import OutputKind
from torch.fx import Node
from torch.utils._pytree import tree_leaves

from opcliff.worker.channel import Json
from opcliff.worker.encoding import encode, operator_name

#: Operators that only run a subgraph under some mode, and how many arguments come before it.
_WRAPPERS = {"wrap_with_set_grad_enabled": 1, "wrap_with_autocast": 4}
_CONTROL_FLOW = ("cond", "while_loop", "scan", "map_impl")
_ASSERTIONS = (
    torch.ops.aten._assert_async,
    torch.ops.aten._assert_scalar,
    torch.ops.aten._assert_tensor_metadata,
    torch.ops.aten.sym_constrain_range,
    torch.ops.aten.sym_constrain_range_for_size,
)


class NotAGraphError(TypeError):
    """The program holds something that a case cannot."""


def _is_assertion(node: Node) -> bool:
    return getattr(node.target, "overloadpacket", node.target) in _ASSERTIONS


def _live_nodes(graph: torch.fx.Graph) -> list[Node]:
    """The graph's nodes, less its assertions and the nodes that only those use."""
    live: set[Node] = set()
    for node in reversed(graph.nodes):
        writes = isinstance(node.target, torch._ops.OpOverload) and node.target._schema.is_mutable
        writes = writes or isinstance(node.target, torch._ops.HigherOrderOperator)
        needed = node.op == "output" or writes or any(user in live for user in node.users)
        if needed and not _is_assertion(node):
            live.add(node)
    return [node for node in graph.nodes if node in live]


def _identity(weight: torch.Tensor) -> Any:
    """A key that is equal for tied weights, which are one tensor under several names."""
    if weight.layout != torch.strided or not weight.data_ptr():
        return id(weight)
    return weight.data_ptr(), weight.dtype, weight.shape, weight.stride()


class Graph:
    """The steps, outputs and weights of a program, and the node behind each name."""

    def __init__(
        self,
        program: ExportedProgram,
        input_names: Sequence[str] | None = None,
        regions: bool = False,
        whole: bool = False,
    ) -> None:
        """Without `regions`, a mode is left out if it changes no value, and anything else that
        holds a graph raises. Unless it is to be `whole`, it has only the steps that a result or a
        write depends on.
        """
        self._regions, self._whole = regions, whole
        self.steps: list[Json] = []
        #: The inputs that are integers, and their values in the example.
        self.integers: dict[str, int] = {}
        self.weights: dict[str, torch.Tensor] = {}
        self.inputs: list[str] = []
        self.nodes: dict[str, Node] = {}
        #: The name here of each input and weight, by the program's name for it.
        self.names: dict[str, str] = {}
        self._refs: dict[Node, Sequence[Any]] = {}
        #: For a wrapper, the results of its subgraph.
        self._bundles: dict[Node, list[Any]] = {}
        self._taken = set(input_names or ())
        specs = program.graph_signature.output_specs
        self._name_inputs(program, input_names, {spec.target for spec in specs})
        results = self._add(program.graph_module)
        self._writes = [
            (self.names[spec.target], ref)
            for ref, spec in zip(results, specs, strict=True)
            if spec.kind.name.endswith("_MUTATION") and spec.target in self.names
        ]
        #: Whether the program returns what it should write in place.
        self.returns_writes = any(spec.kind != OutputKind.USER_OUTPUT for spec in specs)
        self.outputs = [
            ref
            for ref, spec in zip(results, specs, strict=True)
            if ref is not None and spec.kind == OutputKind.USER_OUTPUT
        ]

    def make_writes(self) -> None:
        """Adds a step for each write that a functional program returns and leaves to its caller."""
        copy = torch.ops.aten.copy_.default
        for name, ref in self._writes:
            # The program is left as it is, so the node that describes the step is in no program.
            spare = torch.fx.Graph()
            target = spare.placeholder(name)
            node = spare.call_function(copy, (target, target))
            target.meta["val"] = node.meta["val"] = self.nodes[name].meta["val"]
            step = {"op": operator_name(copy), "args": [{"ref": [name, -1]}, {"ref": ref}]}
            self.steps.append(step | {"kwargs": {}, "name": self._name(node, f"write_{name}")})

    def _name(self, node: Node, wanted: str) -> str:
        while wanted in self._taken or keyword.iskeyword(wanted):
            wanted += "_"
        self._taken.add(wanted)
        self.nodes[wanted] = node
        self._refs[node] = [wanted, -1]
        return wanted

    def _name_inputs(
        self, program: ExportedProgram, names: Iterable[str] | None, written: set[str | None]
    ) -> None:
        state = {**program.state_dict, **program.constants}
        given = iter(names or ())
        tied: dict[Any, Node] = {}
        keys: dict[str, Any] = {}
        placeholders = program.graph.find_nodes(op="placeholder")
        for spec, node in zip(program.graph_signature.input_specs, placeholders, strict=True):
            value = node.meta.get("val") if spec.target is None else state.get(spec.target)
            if isinstance(value, torch.SymInt) and self._regions and value.node.hint is not None:
                self.integers[self._name(node, node.name)] = int(value.node.hint)
            elif not isinstance(value, torch.Tensor):
                if node.users:
                    raise NotAGraphError(f"its input {node.name} is not a tensor")
            elif spec.target is None:
                wanted = next(given, node.name)
                self._taken.discard(wanted)
                self.inputs.append(self._name(node, wanted))
                self.names[node.name] = self.inputs[-1]
            else:
                key = _identity(value)
                keys[spec.target] = key
                if not node.users and spec.target not in written:
                    continue
                if tied.setdefault(key, node) is not node:
                    self._refs[node] = self._refs[tied[key]]
                    continue
                last = spec.target.rpartition(".")[2].removeprefix("weight_")
                short = last if last.isidentifier() else "weight"
                self.weights[self._name(node, node.name if names is None else short)] = value
        # A weight that no step reads may be another name for one that is read.
        self.names |= {own: self._refs[tied[key]][0] for own, key in keys.items() if key in tied}

    def _add(self, module: torch.fx.GraphModule) -> list[Any]:
        """Adds the module's steps, and gives the reference to each of its results, or None."""
        for node in module.graph.nodes if self._whole else _live_nodes(module.graph):
            if node.op == "output":
                results = tree_leaves(node.args[0])
                return [self._refs[each] if isinstance(each, Node) else None for each in results]
            if node.op == "call_function":
                self._add_call(module, node)
        return []

    def _add_call(self, module: torch.fx.GraphModule, node: Node) -> None:
        args: Any = node.args
        name = getattr(node.target, "__name__", str(node.target))
        if node.target is operator.getitem:
            bundle = self._bundles.get(args[0])
            self._refs[node] = bundle[args[1]] if bundle else [self._refs[args[0]][0], args[1]]
        elif self._regions and (name in _WRAPPERS or name in _CONTROL_FLOW):
            self._add_region(module, node, name)
        elif name in _WRAPPERS and not (name == "wrap_with_autocast" and args[2]):
            body, *operands = args[_WRAPPERS[name] :]
            self._bundles[node] = self._add(self._bound(module, body, operands)[0])
        elif isinstance(node.target, torch._ops.HigherOrderOperator):
            raise NotAGraphError(f"it calls {name}, which holds a graph of its own")
        else:
            kwargs = {key: encode(value, self._refs) for key, value in node.kwargs.items()}
            step = {"args": encode(args, self._refs), "kwargs": kwargs}
            if isinstance(node.target, torch._ops.OpOverload):
                step["op"] = operator_name(node.target)
            else:
                # Arithmetic on symbolic sizes.
                step["function"] = f"{node.target.__module__.lstrip('_')}.{name}"
            self.steps.append(step | {"name": self._name(node, node.name)})

    def _bound(
        self, module: torch.fx.GraphModule, body: Node, operands: Sequence[Any], own: int = 0
    ) -> tuple[Any, list[str]]:
        """A subgraph, and names for its first `own` inputs. The others stand for the operands."""
        inner: Any = module.get_submodule(str(body.target))
        places = inner.graph.find_nodes(op="placeholder")
        for place, operand in zip(places[own:], operands, strict=True):
            if not isinstance(operand, Node):
                raise NotAGraphError("it passes a constant into a subgraph")
            self._refs[place] = self._refs[operand]
        return inner, [self._name(place, place.name) for place in places[:own]]

    def _body(self, inner: torch.fx.GraphModule, parameters: list[str]) -> Json:
        outer, self.steps = self.steps, []
        results = self._add(inner)
        steps, self.steps = self.steps, outer
        if None in results:
            raise NotAGraphError("a subgraph returns a constant")
        return {"parameters": parameters, "steps": steps, "outputs": [{"ref": r} for r in results]}

    def _add_region(self, module: torch.fx.GraphModule, node: Node, kind: str) -> None:
        """See src/graph/regions.h for the arguments and bodies of each kind."""
        given: Any = node.args
        if kind == "cond":
            op, args, bodies, outer, own = kind, given[:1], given[1:3], given[3], 0
        elif kind == "while_loop":
            op, args, bodies, outer, own = kind, given[2], given[:2], given[3], len(given[2])
        elif kind == "scan":
            outer = given[3] if len(given) > 3 else node.kwargs["additional_inputs"]
            op, args, bodies, own = kind, given[1:3], given[:1], len(given[1]) + len(given[2])
        elif kind == "map_impl":
            op, args, bodies, outer, own = "map", given[1], given[:1], given[2], len(given[1])
        elif kind == "wrap_with_autocast":
            args = [given[1] if given[2] else False, *([given[0]] if given[0] != "cpu" else [])]
            op, bodies, outer, own = "autocast", given[4:5], given[5:], 0
        else:
            op = "enable_grad" if given[0] else "no_grad"
            args, bodies, outer, own = [], given[1:2], given[2:], 0
        made = [self._body(*self._bound(module, body, outer, own)) for body in bodies]
        name = self._name(node, node.name)
        step = {"name": name, "op": op, "args": encode(args, self._refs), "kwargs": {}}
        self.steps.append(step | {"bodies": made})
        # A region of one result gives that, and not a sequence of it.
        if len(made[-1]["outputs"]) == 1:
            self._bundles[node] = [[name, -1]]
