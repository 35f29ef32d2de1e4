"""A planted fault, for the manual's walk-through and its test: a compiler with one rewrite."""

import torch

TRANSPOSE = torch.ops.aten.transpose.int


def compile(program):
    module = program.module()
    # Two transposes in a row cancel.
    for outer in module.graph.find_nodes(op="call_function", target=TRANSPOSE):
        inner = outer.args[0]
        if inner.target == TRANSPOSE:
            outer.replace_all_uses_with(inner.args[0])
    module.recompile()
    return module
