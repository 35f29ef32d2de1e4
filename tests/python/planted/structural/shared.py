"""Planted faults, for tests only: sound helpers that several groups of passes use."""

from .core import CAT, MATMUL, aten, bound, dtype, fact, is_op, rank, shape


def again(ctx, n, **changes):
    """Emits n's call with some arguments changed."""
    given, schema = {**bound(n), **changes}, n.target._schema.arguments
    args = [given[a.name] for a in schema if not a.kwarg_only]
    return ctx.emit(n.target, *args, **{a.name: given[a.name] for a in schema if a.kwarg_only})


def fresh(ctx, x):
    return ctx.emit(aten.clone.default, x)


def zero_matters(n):
    return "zero" in fact(n, "notes")


def dense(ctx, n):
    """(input, weight, bias, whether the weight's rows are inputs) of a constant matrix product."""
    if is_op(n, aten.linear.default):
        a = bound(n)
        found = a["input"], a["weight"], a["bias"], False
    elif is_op(n, MATMUL):
        found = *n.args[:2], None, True
    else:
        return None
    x, w, b, _ = found
    if not ctx.clean(n) or rank(w) != 2 or not shape(x) or not ctx.consts(w, b):
        return None
    return found if b is None or shape(b) == shape(n)[-1:] else None


def joined(ctx, n):
    """(operands, axis) of a concatenation that promotes nothing."""
    if not is_op(n, CAT) or not ctx.clean(n):
        return None
    a = bound(n)
    if any(dtype(t) != dtype(n) or rank(t) != rank(n) for t in a["tensors"]):
        return None
    return list(a["tensors"]), a["dim"] % rank(n)
