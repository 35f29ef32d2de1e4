"""Planted faults, for tests only: a graph optimiser with 30 structural faults.

PLANTED_ONLY=name,name or none limits them.
"""

import contextlib
import copy
import operator
import os

import torch
from structural import FORWARD_ONLY, PASSES
from structural.core import Context, analyse, aten, fact
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx.node import map_arg


class Failed(Exception):
    def __init__(self, part):
        self.part = part


def copied(program, tensors):
    graph = torch.fx.Graph()
    graph.output(graph.graph_copy(program.graph, seen := {}))
    for old, new in seen.items():
        if old.op == "placeholder":
            new.name = old.name
        elif old.target is aten._assert_tensor_metadata.default:
            graph.erase_node(new)
    analyse(graph, tensors)
    return graph


def laid_out(t, sizes, strides):
    if tuple(t.shape) != sizes or t.stride() == strides:
        return t
    return torch.empty_strided(sizes, strides, dtype=t.dtype, device=t.device).copy_(t)


def execute(graph, root, bindings, rewritten=()):
    env = {}
    for n in graph.nodes:
        if n.op == "placeholder":
            env[n] = bindings[n.name]
        elif n.op == "get_attr":
            env[n] = operator.attrgetter(n.target)(root)
        elif n.op == "output":
            return list(map_arg(n.args[0], env.__getitem__))
        else:
            args, kwargs = map_arg((n.args, n.kwargs), env.__getitem__)
            try:
                out = n.target(*args, **kwargs)
                env[n] = laid_out(out, *n.meta["layout"]) if "layout" in n.meta else out
            except Exception as error:
                if fact(n, "part") in rewritten:
                    raise Failed(fact(n, "part")) from error
                raise


class Optimised:
    """Runs the rewritten graph. A connected part that raises goes back to its unrewritten form."""

    def __init__(self, program, names):
        self.program, self.names, self.skip = program, names, set()
        specs, state = (
            program.graph_signature.input_specs,
            {**program.state_dict, **program.constants},
        )
        self.inputs = [s.arg.name for s in specs if s.kind == InputKind.USER_INPUT]
        self.weights = {
            s.arg.name: state[s.target] for s in specs if s.kind != InputKind.USER_INPUT
        }
        examples = torch.utils._pytree.tree_leaves(program.example_inputs or ())
        self.tensors = {**dict(zip(self.inputs, examples, strict=False)), **self.weights}
        self.build()
        self.written = [
            n.name for n in self.graph.nodes if n.op == "placeholder" and fact(n, "written")
        ]
        own = {k: t for k, t in self.weights.items() if k in self.written and not t.requires_grad}
        self.state = {**self.weights, **copy.deepcopy(own)}

    def build(self):
        while True:
            self.graph = copied(self.program, self.tensors)
            context = Context(self.graph, self.weights, self.skip)
            try:
                for name in self.names:
                    context.run(name, PASSES[name])
            except Exception:
                if context.root is None:
                    self.names = []
                else:
                    self.skip.add(fact(context.root, "part"))
                continue
            self.fired = context.fired
            return

    def __call__(self, *inputs):
        bindings = {**self.state, **dict(zip(self.inputs, inputs, strict=False))}
        if any(getattr(t, "requires_grad", False) for t in inputs):
            # Some rewrites keep values but not gradients.
            names = [name for name in self.names if PASSES[name] not in FORWARD_ONLY]
            if names != self.names:
                self.names = names
                self.build()
        if not self.fired:
            return execute(self.graph, self.program.graph_module, bindings)
        saved = [
            (
                t,
                t.untyped_storage(),
                t.untyped_storage().clone(),
                (t.storage_offset(), t.shape, t.stride()),
            )
            for t in map(bindings.get, self.written)
            if isinstance(t, torch.Tensor) and t.layout == torch.strided
        ]
        random = torch.get_rng_state()
        while True:
            try:
                return execute(
                    self.graph, self.program.graph_module, bindings, {p for _, p in self.fired}
                )
            except Failed as failure:
                self.skip.add(failure.part)
            with torch.no_grad():
                for t, storage, before, layout in saved:
                    if storage.nbytes() == before.nbytes():
                        storage.copy_(before)
                    else:
                        storage = before.clone()
                    if storage._cdata != t.untyped_storage()._cdata or layout != (
                        t.storage_offset(),
                        t.shape,
                        t.stride(),
                    ):
                        t.set_(storage, *layout)
            torch.set_rng_state(random)
            self.build()


def compile(program):
    only = {s.strip() for s in os.environ.get("PLANTED_ONLY", "").split(",") if s.strip()}
    names = [name for name in PASSES if not only or name in only]
    with contextlib.suppress(Exception):
        if all(s.kind == OutputKind.USER_OUTPUT for s in program.graph_signature.output_specs):
            return Optimised(program, names)
    return program.module()
