"""Planted faults, for tests only: rewrites of splits, joins, views and the axes of reductions."""

import operator

from .core import (
    CAT,
    PERMUTE,
    REDUCE,
    aten,
    bound,
    dtype,
    is_op,
    permutation,
    precise,
    rank,
    real,
    reduced_axes,
    rewrite,
    shape,
    single,
    window,
)
from .shared import fresh, joined, zero_matters


def split_pieces(ctx, n):
    """A concatenation's operands and their windows, if all come from splits on its axis."""
    pieces, axis = joined(ctx, n) or ((), None)
    spans = [window(p) if is_op(p, operator.getitem) else None for p in pieces]
    if len(spans) < 2 or any(s is None or s[1] != axis for s in spans):
        return None, None
    return pieces, spans


# pytorch 99700. Every piece is there, but their order is not looked at.
@rewrite(CAT)
def rejoined_split_order(ctx, n):
    pieces, spans = split_pieces(ctx, n)
    if not pieces or len({p.args[0] for p in pieces}) != 1:
        return False
    split = pieces[0].args[0]
    if sorted(p.args[1] for p in pieces) != list(range(len(split.meta["val"]))):
        return False
    return ctx.replace(n, fresh(ctx, spans[0][0]), *pieces)


# pytorch 147784. Neighbouring pieces become one slice, though they are of different splits.
@rewrite(CAT)
def run_of_pieces_two_sources(ctx, n):
    pieces, spans = split_pieces(ctx, n)
    if not pieces:
        return False
    x, axis, start, end = spans[0]
    for source, _, first, last in spans[1:]:
        if first != end or shape(source) != shape(x):
            return False
        end = last
    return ctx.replace(n, fresh(ctx, ctx.emit(aten.slice.Tensor, x, axis, start, end)), *pieces)


# onnx 2436. The inner operands go to the end of the list, and not where their join stood.
@rewrite(CAT)
def nested_cat_appended(ctx, n):
    outer, axis = joined(ctx, n) or ((), None)
    for i, t in enumerate(outer):
        inner, own = joined(ctx, t) or ((), None)
        if own == axis and single(t):
            new = ctx.emit(aten.cat.default, [*outer[:i], *outer[i + 1 :], *inner], axis)
            return ctx.replace(n, new, t)
    return False


# openvino 31841. The second reduction's axes are not renumbered for those that the first dropped.
@rewrite(REDUCE)
def merged_reductions_axes(ctx, n):
    first = n.args[0]
    if not is_op(first, n.target) or not ctx.clean(n, first) or not single(first):
        return False
    x, early, late = first.args[0], reduced_axes(first), reduced_axes(n)
    keep = bound(n)["keepdim"]
    if not early or not late or keep != bound(first)["keepdim"] or zero_matters(n):
        return False
    if dtype(x).is_complex or (real(x) and not precise(x)):
        return False
    return ctx.replace(n, ctx.emit(n.target, x, sorted({*early, *late}), keep), first)


# openvino 33792. The extreme over a join of two becomes elementwise, whatever their lengths.
@rewrite(aten.amax.default, aten.amin.default)
def extreme_of_cat_lengths(ctx, n):
    cat = n.args[0]
    pair, axis = joined(ctx, cat) or ((), None)
    if len(pair) != 2 or reduced_axes(n) != [axis] or not ctx.clean(n) or zero_matters(n):
        return False
    op = aten.maximum.default if n.target is aten.amax.default else aten.minimum.default
    new = ctx.emit(op, *pair)
    if not bound(n)["keepdim"]:
        new = ctx.emit(aten.squeeze.dim, new, axis)
    return ctx.replace(n, new, cat)


def squeezed(n):
    """The axes as written, of a squeeze that removes all that it names."""
    if not is_op(n, aten.squeeze.dim, aten.squeeze.dims):
        return None
    axes = [n.args[1]] if n.target is aten.squeeze.dim else list(n.args[1])
    return axes if rank(n) == rank(n.args[0]) - len(axes) else None


# onnx/optimizer 35. Two squeezes are composed by arithmetic that assumes no negative axis.
@rewrite(aten.squeeze.dim, aten.squeeze.dims)
def squeezes_negative_axes(ctx, n):
    first = n.args[0]
    if not is_op(first, aten.squeeze.dim, aten.squeeze.dims) or not ctx.clean(n, first):
        return False
    early, late = squeezed(first), squeezed(n)
    if not early or not late:
        return False
    for gone in sorted(early):
        late = [d + (d >= gone) for d in late]
    return ctx.replace(n, ctx.emit(aten.squeeze.dims, first.args[0], early + late), view=True)


# executorch 21551. The new axis is placed by its permuted number, and tracked by its position.
@rewrite(PERMUTE)
def unsqueeze_between_permutes(ctx, n):
    middle = n.args[0]
    if not is_op(middle, aten.unsqueeze.default):
        return False
    first = middle.args[0]
    early, late = permutation(first), permutation(n)
    if not early or not late or not ctx.clean(n, middle, first):
        return False
    at = middle.args[1] % rank(middle)
    order = [d + (d >= at) for d in early]
    order.insert(at, at)
    new = ctx.emit(aten.unsqueeze.default, first.args[0], early[at] if at < len(early) else at)
    new = ctx.emit(aten.permute.default, new, [order[d] for d in late])
    return ctx.replace(n, new, middle, first, view=True)


# xla 49121. A slice of a slice is merged without clamping its bounds to the inner one's length.
@rewrite(aten.slice.Tensor)
def nested_slice_unclamped(ctx, n):
    inner = n.args[0]
    if not is_op(inner, aten.slice.Tensor, aten.narrow.default) or not ctx.clean(n, inner):
        return False
    early, late = window(inner), window(n)
    if not early or not late or early[1] != late[1]:
        return False
    (x, axis, offset, _), (_, _, start, end) = early, late
    written = bound(n)["end"]
    if written is not None and 0 <= written < 2**62:
        end = written
    new = ctx.emit(aten.slice.Tensor, x, axis, offset + start, offset + end)
    return ctx.replace(n, new, inner, view=True)
