"""Test backends only: each has a planted fault that shows only if a whole program is compared."""

import copy

import torch
from plant import op_name, with_hook


def forgets_state(program):
    """Every call starts from the buffers as they were exported."""
    module = program.module()
    return lambda *inputs: copy.deepcopy(module)(*inputs)


def drops_writes(program):
    """`add_` does nothing."""
    return with_hook(
        program, lambda node, args, _, run: args[0] if op_name(node) == "add_" else run()
    )


def negates_exp(program):
    return with_hook(program, lambda node, _, __, run: -run() if op_name(node) == "exp" else run())


def ignores_strides(program):
    """`neg` reads its operand as if it were row-major."""

    def hook(node, args, _, run):
        if op_name(node) != "neg":
            return run()
        x = args[0]
        return -x.as_strided(x.shape, torch.empty(x.shape).stride(), 0)

    return with_hook(program, hook)


def negates_in_regions(program):
    """`exp` is `neg` in the body of a branch, a loop or a mode."""
    module = program.module()
    for body in module.children():
        if not isinstance(body, torch.fx.GraphModule):
            continue
        for node in body.graph.find_nodes(op="call_function", target=torch.ops.aten.exp.default):
            node.target = torch.ops.aten.neg.default
        body.recompile()
    return module


def drops_clones(program):
    return with_hook(
        program, lambda node, args, _, run: args[0] if op_name(node) == "clone" else run()
    )


def spoils_weights(program):
    """`mul` leaves its result in its second operand."""

    def hook(node, args, _, run):
        return args[1].copy_(run()).clone() if op_name(node) == "mul" else run()

    return with_hook(program, hook)


def reuses_results(program):
    """`exp` has one buffer for its result. Views stay views."""
    buffers = {}

    def hook(node, args, _, run):
        return buffers.setdefault(node, run()).copy_(run()) if op_name(node) == "exp" else run()

    return with_hook(program, hook)


def owns_its_buffers(program):
    """No fault: a runtime that copies every result into a buffer of its own."""
    module, buffers = program.module(), {}

    def call(*inputs):
        results = torch.utils._pytree.tree_leaves(module(*inputs))
        return [buffers.setdefault(i, y.clone()).copy_(y) for i, y in enumerate(results)]

    return call
