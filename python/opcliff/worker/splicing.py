"""Applies a workaround's steps to an exported program, keeping its signature and its sizes."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch.export import ExportedProgram
from torch.fx import Node
from torch.utils._pytree import tree_leaves, tree_map_only

from opcliff.worker.channel import Json
from opcliff.worker.graphs import Graph
from opcliff.worker.program import arguments, find_operator


class _Builder:
    """Adds calls before one node. They come from the same line of the model as `origin`."""

    def __init__(self, nodes: dict[str, Node], before: Node, origin: Node) -> None:
        self._nodes, self._before, self._origin = nodes, before, origin

    def call(self, target: Any, args: Sequence[Any], kwargs: Json) -> Node:
        graph = self._before.graph
        with graph.inserting_before(self._before):
            node = graph.call_function(target, tuple(args), kwargs)
        kept = ("stack_trace", "nn_module_stack", "torch_fn")
        node.meta.update({key: self._origin.meta[key] for key in kept if key in self._origin.meta})
        values = tree_map_only(Node, lambda each: each.meta["val"], (list(args), kwargs))
        with next(x for x in tree_leaves(values) if isinstance(x, FakeTensor)).fake_mode:
            node.meta["val"] = target(*values[0], **values[1])
        return node

    def lookup(self, name: str, index: int) -> Node:
        node = self._nodes[name]
        return node if index < 0 else self.call(operator.getitem, (node, index), {})

    def add(self, steps: Sequence[Json]) -> list[Node]:
        added = []
        for step in steps:
            added.append(self.call(find_operator(step["op"]), *arguments(step, self.lookup)))
            self._nodes[step["name"]] = added[-1]
        return added


def _replace(old: Node, new: Node) -> None:
    old.replace_all_uses_with(new)
    old.graph.erase_node(old)


def splice(program: ExportedProgram, graph: Graph, patches: Sequence[Json]) -> None:
    """A patch has `steps`, and the `step` that they replace or the `output` that they follow."""
    nodes = dict(graph.nodes)
    output = program.graph.output_node()
    for patch in patches:
        if "output" in patch:
            results: Any = output.args[0]
            old = [each for each in results if isinstance(each, Node)][patch["output"]]
            new = _Builder(nodes, output, old).add(patch["steps"])[-1]
            place = results.index(old)
            output.args = ((*results[:place], new, *results[place + 1 :]),)
            continue
        old = nodes[patch["step"]]
        builder = _Builder(nodes, old, old)
        added = builder.add(patch["steps"])
        if not isinstance(old.meta["val"], (list, tuple)):
            _replace(old, added[-1])
            continue
        # The last step stands for the first result, and the one before it has the others.
        for user in list(old.users):
            index = user.args[1]
            others = (added[-2], index)
            _replace(user, added[-1] if index == 0 else builder.call(operator.getitem, others, {}))
        old.graph.erase_node(old)
        nodes[patch["step"]] = added[-2]
    final: Any = output.args[0]
    for spec, node in zip(program.graph_signature.output_specs, final, strict=True):
        if isinstance(node, Node):
            spec.arg = type(spec.arg)(name=node.name)
    for module in program.graph_module.modules():
        if isinstance(module, torch.fx.GraphModule):
            module.recompile()
