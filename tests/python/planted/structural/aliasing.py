"""Planted faults, for tests only: rewrites that meet writes, or that work in place."""

from torch.fx.node import map_arg

from .core import (
    ADD,
    DIV,
    MATMUL,
    MUL,
    REDUCE,
    SUB,
    aten,
    both_orders,
    bound,
    fact,
    is_op,
    nodes_in,
    precise,
    rank,
    rewrite,
    shape,
    single,
    unit_alpha,
    val,
)

SCATTER = {
    aten.slice_scatter.default: aten.slice.Tensor,
    aten.select_scatter.default: aten.select.int,
    aten.diagonal_scatter.default: aten.diagonal.default,
}
PURE = (
    *REDUCE,
    *MATMUL,
    *ADD,
    *SUB,
    *MUL,
    *DIV,
    aten.sum.default,
    aten.clone.default,
    aten.abs.default,
    aten.neg.default,
    aten.exp.default,
    aten.sin.default,
    aten.cos.default,
    aten.tanh.default,
    aten.relu.default,
    aten.sigmoid.default,
)


@rewrite(ADD)
def product_moved_past_write(c, n):
    """A product is fused into a later addition, though its operands may be written in between.

    https://github.com/pytorch/pytorch/pull/101144
    """
    for product, bias in both_orders(n):
        if not is_op(product, MATMUL) or not single(product) or not c.static(n, product):
            continue
        a, b = product.args
        if not unit_alpha(n) or not precise(n, a, b, bias) or product is bias:
            continue
        if rank(a) == rank(b) == 2 and shape(n) == shape(product):
            return c.replace(n, c.emit(aten.addmm.default, bias, a, b), product)


def buffer_of(n):
    """The tensor that a chain of calls in place works in."""
    while getattr(n.target, "_opname", "").endswith("_") and n.target._schema.is_mutable:
        n = n.args[0]
    return n


def operands(n):
    """A call's arguments as text, in which 1 and 1.0 differ."""
    return repr(map_arg((n.args, n.kwargs), buffer_of))


@rewrite(PURE)
def common_call_across_write(c, n):
    """A repeated call takes the earlier result, though its operand may be written in between.

    https://github.com/hw-native-sys/PTOAS/issues/321
    """
    if not c.static(n):
        return
    for twin in c.graph.find_nodes(op="call_function", target=n.target):
        if not twin < n or shape(twin) != shape(n) or fact(twin, "written"):
            continue
        if operands(twin) == operands(n):
            return c.replace(n, c.emit(aten.clone.default, twin))


def shares(a, b):
    return fact(a, "memory") == fact(b, "memory")


def copied_back(c, scatter, result):
    """Whether the only later use of a scatter's input is that result is copied into it."""
    x, source = scatter.args[:2]
    if x.op != "placeholder" or x.name in c.weights or not c.static(scatter, result):
        return False
    if not val(x).is_contiguous() or val(x).stride() != val(result).stride():
        return False
    if shares(source, x) or fact(scatter, "written") or fact(result, "written"):
        return False
    later = [
        u
        for u in c.graph.nodes
        if scatter < u and u.op != "output" and any(shares(i, x) for i in u.all_input_nodes)
    ]
    return len(later) == 1 and is_op(later[0], aten.copy_.default) and later[0].args == (x, result)


def scatter_in_place(c, scatter):
    x, source, *where = bound(scatter).values()
    with c.graph.inserting_before(scatter):
        c.emit(aten.copy_.default, c.emit(SCATTER[scatter.target], x, *where), source)
        return c.replace(scatter, c.emit(aten.alias.default, x), view=True)


@rewrite(*SCATTER)
def scatter_result_is_input(c, n):
    """A scatter that is copied back into its input works there, though it may be returned too.

    https://github.com/pytorch/pytorch/pull/195484
    """
    return copied_back(c, n, n) and scatter_in_place(c, n)


@rewrite(aten.index_put.default)
def update_chain_in_place(c, n):
    """A scatter and an indexed update are both made in the input that they are copied back into.

    The scatter's own result may still be read afterwards.

    https://github.com/pytorch/pytorch/pull/195292
    """
    scatter = n.args[0]
    if not is_op(scatter, *SCATTER) or fact(n, "escapes") or not copied_back(c, scatter, n):
        return
    if any(shares(i, scatter) for i in nodes_in(n.args[1:])):
        return
    scatter_in_place(c, scatter)
    return c.replace(n, c.emit(aten.index_put_.default, *n.args, **n.kwargs), view=True)
