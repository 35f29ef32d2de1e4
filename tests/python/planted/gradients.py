"""Test backends only: right in the forward pass, with backward passes of their own.

`other_derivatives` has no fault. Each of the others has one that was planted.
"""

import torch
from plant import op_name, with_hook


def _with_backward(ops, backward, save=lambda x: x):
    """`backward(upstream, saved, result, args)` gives the gradient of the first operand."""

    def compile(program):
        def hook(node, args, kwargs, run):
            if op_name(node) not in ops or not args[0].requires_grad or args[0].is_complex():
                return run()

            class Planted(torch.autograd.Function):
                @staticmethod
                def forward(context, x):
                    y = node.target(x, *args[1:], **kwargs)
                    context.save_for_backward(save(x), y)
                    return y

                @staticmethod
                def backward(context, upstream):
                    return backward(upstream, *context.saved_tensors, (op_name(node), *args[1:]))

            return Planted.apply(args[0])

        return with_hook(program, hook)

    return compile


def _ties(upstream, x, y, args):
    """For amax: which elements are the largest, and the upstream gradient beside them."""
    axes = args[1] if len(args) > 1 and args[1] else list(range(x.dim()))
    largest = x.amax(axes, keepdim=True)
    return x == largest, upstream.reshape(largest.shape), axes


def _from_the_other_side(upstream, x, y, args):
    if args[0] != "amax":
        return upstream * {"relu": x >= 0, "abs": 1 - 2 * (x < 0)}[args[0]]
    tied, upstream, axes = _ties(upstream, x, y, args)
    places = torch.arange(x.numel()).view(x.shape) * tied
    return upstream * (tied & (places == places.amax(axes, keepdim=True)))


def _to_every_tie(upstream, x, y, args):
    tied, upstream, _ = _ties(upstream, x, y, args)
    return upstream * tied


def _as_if_row_major(upstream, x, y, args):
    stored = upstream.new_zeros(upstream.numel())
    count = min(len(stored), upstream.untyped_storage().nbytes() // upstream.element_size())
    stored[:count] = upstream.as_strided([count], [1], 0)
    return stored.view(x.shape) * y


#: relu and abs take the slope on the right of 0, and amax gives all to the last of its ties.
other_derivatives = _with_backward({"relu", "abs", "amax"}, _from_the_other_side)
#: amax gives the whole gradient to each of its ties.
doubles_ties = _with_backward({"amax"}, _to_every_tie)
#: tanh's derivative lacks its square.
wrong_formula = _with_backward({"tanh"}, lambda upstream, x, y, _: upstream * (1 - y))
#: sin saves its operand in float16.
rounds_saved = _with_backward(
    {"sin"}, lambda upstream, x, *_: upstream * x.cos(), lambda x: x.half().to(x.dtype)
)
#: exp reads its upstream gradient as if that were row-major.
ignores_upstream_strides = _with_backward({"exp"}, _as_if_row_major)


def outside_autograd(program):
    """As a runtime that cannot train."""
    module = program.module()
    return lambda *inputs: module(*inputs).detach()


def drops_ties(program):
    """At a tie, `maximum` gives neither operand its gradient."""

    def hook(node, args, _, run):
        if op_name(node) != "maximum":
            return run()
        return torch.where(args[0] == args[1], run().detach(), run())

    return with_hook(program, hook)


def takes_other_ties(program):
    """No fault: `maximum` gives all to its second operand, and `sort` shuffles its ties."""

    def hook(node, args, _, run):
        if op_name(node) == "maximum":
            return torch.where(args[0] > args[1], *args)
        if op_name(node) != "sort":
            return run()
        order = torch.randperm(args[0].shape[-1], generator=torch.Generator().manual_seed(0))
        values, indices = args[0][..., order].sort(stable=True)
        return values, order[indices]

    return with_hook(program, hook)


def keeps_detached(program):
    return with_hook(
        program, lambda node, args, _, run: args[0] if op_name(node) == "detach" else run()
    )


def _spoiling(upstream, x, y, args):
    gradient = upstream * y if args[0] == "exp" else upstream * x.cos()
    (y if args[0] == "exp" else upstream).data.zero_()
    return gradient


#: exp's backward pass overwrites its result, and sin's its upstream gradient.
spoils_in_backward = _with_backward({"exp", "sin"}, _spoiling)


def ignores_hooks(program):
    module = program.module()
    for weight in module.parameters():
        (weight._backward_hooks or {}).clear()
    return module
