"""Planted faults, for tests only: permutations, reshapes and broadcasts."""

import itertools

from .core import (
    CAT,
    PERMUTE,
    RESHAPE,
    aten,
    bound,
    fact,
    is_op,
    permutation,
    rank,
    real,
    reduced_axes,
    rewrite,
    shape,
    unary,
)

COPY = (aten.contiguous.default, aten.clone.default)
TILE = (aten.repeat.default, aten.tile.default, aten.expand.default, aten.expand_as.default)


@rewrite(PERMUTE)
def unit_permute_after_reduction(c, n):
    """After a reduction, a permutation that moves no data goes, though it may change the shape.

    https://github.com/openvinotoolkit/openvino/issues/37959
    """
    x, order = n.args[0], permutation(n)
    if not order or not reduced_axes(x) or bound(x)["keepdim"] or not c.clean(n):
        return
    moved = [d for d in order if shape(x)[d] != 1]
    if moved == sorted(moved):
        return c.replace(n, c.emit(aten.alias.default, x), view=True)


@rewrite(RESHAPE, aten.flatten.using_ints)
def unit_axis_hides_swap(c, n):
    """A permutation before a reshape goes if neighbours keep their order, unit axes excepted.

    Two axes with a unit axis between them are thus never compared.

    https://github.com/openxla/xla/pull/18441
    """
    copy = n.args[0]
    turned = copy.args[0] if is_op(copy, COPY) else copy
    order = permutation(turned)
    if not order or not c.clean(n, copy, turned) or fact(n, "written"):
        return
    if fact(n, "input") and fact(n, "escapes"):
        return
    x = turned.args[0]
    if all(a < b or 1 in (shape(x)[a], shape(x)[b]) for a, b in itertools.pairwise(order)):
        reshaped = c.emit(aten.reshape.default, c.emit(aten.clone.default, x), shape(n))
        return c.replace(n, reshaped, copy, turned)


@rewrite(RESHAPE)
def reshape_pair_second_user(c, n):
    """Reshapes there and back around a function cancel, though others may read it in between.

    https://github.com/enpasos/jax2onnx/pull/179
    """
    middle = n.args[0]
    if not unary(middle) or not is_op(first := middle.args[0], RESHAPE, aten.flatten.using_ints):
        return
    if not c.clean(n, middle, first) or shape(first.args[0]) != shape(n):
        return
    with c.graph.inserting_before(middle):
        moved = c.emit(middle.target, first.args[0], *middle.args[1:], **middle.kwargs)
    c.replace(n, c.emit(aten.alias.default, moved))
    middle.replace_all_uses_with(moved)
    return c.erase(middle, first)


@rewrite(CAT)
def cat_assumed_on_channels(c, n):
    """Permutations to channels last sink below a cat, which is taken to join the channels.

    https://github.com/onnx/tensorflow-onnx/issues/600
    """
    parts = n.args[0]
    if not c.clean(n) or rank(n) < 3:
        return
    order = [0, *range(2, rank(n)), 1]
    if all(permutation(p) == order for p in parts) and c.clean(*parts):
        joined = c.emit(aten.cat.default, [p.args[0] for p in parts], 1)
        return c.replace(n, c.emit(aten.permute.default, joined, order), *parts)


@rewrite(aten.add.Tensor, aten.sub.Tensor, aten.mul.Tensor, aten.div.Tensor)
def tile_sets_result_shape(c, n):
    """A tile of unit axes is left to broadcasting, though the other operand may lack them too.

    https://github.com/kasper0406/stablehlo-coreml/pull/78
    """
    for i, tile in enumerate(n.args[:2]):
        if not is_op(tile, TILE) or not c.clean(n, tile) or not real(n, *n.args[:2]):
            continue
        x = tile.args[0]
        if all(a in (1, b) for a, b in zip(shape(x)[::-1], shape(tile)[::-1], strict=False)):
            direct = c.emit(n.target, *n.args[:i], x, *n.args[i + 1 :], **n.kwargs)
            return c.replace(n, direct, tile)
