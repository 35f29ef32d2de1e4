"""Planted faults, for tests only: rewrites that let two values share memory."""

from .core import (
    ADD,
    DIV,
    MUL,
    SUB,
    aten,
    both_orders,
    bound,
    dtype,
    fact,
    is_op,
    rewrite,
    shape,
    unit_alpha,
    val,
)
from .shared import zero_matters

OVERWRITES = (aten.copy_.default, aten.zero_.default, aten.fill_.Scalar)
SCATTERS = {
    aten.slice_scatter.default: aten.slice.Tensor,
    aten.select_scatter.default: aten.select.int,
    aten.diagonal_scatter.default: aten.diagonal.default,
}


def alike(a, b):
    return shape(a) == shape(b) and dtype(a) == dtype(b) and val(a).stride() == val(b).stride()


# pytorch 174938. Arithmetic with a neutral number is also a copy, which a later write needs.
@rewrite(ADD, SUB, MUL, DIV)
def neutral_op_before_write(ctx, n):
    if not ctx.static(n) or fact(n, "written") or fact(n, "escapes") or dtype(n).is_complex:
        return False
    neutral = 1 if is_op(n, MUL, DIV) else 0
    if not unit_alpha(n) or (neutral == 0 and zero_matters(n)):
        return False
    for x, c in both_orders(n)[: 2 if is_op(n, ADD, MUL) else 1]:
        if ctx.scalar(c) == neutral and alike(x, n):
            n.replace_all_uses_with(x)
            return ctx.erase(n)
    return False


# pytorch 198094. A scatter works in an input that is about to be overwritten, though its result
# is still read after that.
@rewrite(tuple(SCATTERS))
def scatter_into_doomed_input(ctx, n):
    x, source = n.args[:2]
    if x.op != "placeholder" or source is x or not ctx.static(n) or fact(n, "written"):
        return False
    if x.name in ctx.weights and ctx.trained(x):
        return False
    later = [u for u in x.users if u > n]
    if len(later) != 1 or not is_op(write := later[0], OVERWRITES) or not alike(x, n):
        return False
    if write.args[0] is not x or x in write.args[1:] or dtype(source) != dtype(x):
        return False
    memory = fact(x, "memory")
    if {m for m in ctx.graph.nodes if m.op != "output" and fact(m, "memory") == memory} != {
        x,
        write,
    }:
        return False
    if is_op(write, aten.copy_.default):
        value = write.args[1]
        if fact(value, "memory") == fact(n, "memory") and (value is not n or fact(n, "escapes")):
            return False
    region = ctx.emit(SCATTERS[n.target], x, *list(bound(n).values())[2:])
    ctx.emit(aten.copy_.default, region, source)
    n.replace_all_uses_with(x)
    return ctx.erase(n)
