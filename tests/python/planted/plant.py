"""Test backends only: eager PyTorch with a hook at each operator, where a fault can be planted."""

import torch


def op_name(node):
    """'mul' for aten.mul.Tensor."""
    packet = getattr(node.target, "overloadpacket", None)
    return packet.__name__ if packet is not None else ""


def with_hook(program, hook):
    """`hook(node, args, kwargs, run)` gives an operator's result; `run()` gives the right one."""
    module = program.module()

    class Hooked(torch.fx.Interpreter):
        def run_node(self, node):
            if not op_name(node):
                return super().run_node(node)
            args, kwargs = self.fetch_args_kwargs_from_env(node)
            return hook(node, args, kwargs, lambda: node.target(*args, **kwargs))

    return lambda *inputs: Hooked(module, garbage_collect_values=False).run(*inputs)
