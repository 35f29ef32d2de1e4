"""Planted faults, for tests only: slices, pads and reductions."""

from .core import (
    CAT,
    REDUCE,
    RESHAPE,
    aten,
    bound,
    constant_pad,
    is_op,
    per_axis,
    precise,
    rank,
    reduced_axes,
    rewrite,
    shape,
    single,
    unary,
    window,
)

LANES = 4
POOL = (
    aten.max_pool1d.default,
    aten.max_pool2d.default,
    aten.avg_pool1d.default,
    aten.avg_pool2d.default,
)


def read_window(x, sizes, dim, start):
    for d, size in enumerate(sizes):
        x = x.narrow(d, start if d == dim else 0, size)
    return x


@rewrite(CAT)
def slice_offset_overwritten(c, n):
    """A cat reads through slices. An operand has one offset, which a second slice overwrites.

    https://github.com/facebookincubator/AITemplate/pull/799
    """
    parts, dim = bound(n).values()
    if not c.clean(n) or not any(window(p) for p in parts):
        return
    reads = []
    for part in parts:
        x, offset = part, None
        while found := window(x):
            x, offset = found[0], found[1:3]
        reads.append(c.emit(read_window, x, shape(part), *offset) if offset else part)
    return c.replace(n, c.emit(aten.cat.default, reads, dim), *parts)


@rewrite(POOL)
def unit_pool_loses_crop(c, n):
    """Pooling by single elements leaves only its pad, and that only if some amount is positive.

    https://github.com/openxla/xla/pull/48875
    """
    a = bound(n)
    pad = a["self"]
    if not (found := constant_pad(pad)) or not c.clean(n, pad) or a.get("divisor_override"):
        return
    if any(size != 1 for key in ("kernel_size", "stride") for size in per_axis(a[key], 1)):
        return
    amounts, value = found
    if max(amounts, default=0) > 0:
        return c.replace(n, c.emit(aten.constant_pad_nd.default, pad.args[0], amounts, value), pad)
    return c.replace(n, c.emit(aten.clone.default, pad.args[0]), pad)


@rewrite(aten.sum.dim_IntList)
def sum_over_padded_lanes(c, n):
    """The axis of a sum of f(x) is padded to whole vectors with zeros, though f(0) may not be 0.

    https://github.com/tinygrad/tinygrad/pull/2935
    """
    f = n.args[0]
    if not unary(f) or not single(f) or not c.clean(n, f) or not precise(n, f, f.args[0]):
        return
    if reduced_axes(n) != [rank(f) - 1] or not (extra := -shape(f)[-1] % LANES):
        return
    padded = c.emit(aten.constant_pad_nd.default, f.args[0], [0, extra])
    lanes = c.emit(f.target, padded, *f.args[1:], **f.kwargs)
    return c.replace(n, c.emit(n.target, lanes, *n.args[1:], **n.kwargs), f)


@rewrite(REDUCE)
def tile_read_as_interleave(c, n):
    """A reduction over groups of repeats is folded, as if a tile put equal elements side by side.

    https://github.com/halide/Halide/pull/9074
    """
    groups = n.args[0]
    if not is_op(groups, RESHAPE, aten.unflatten.int) or not c.clean(n, groups):
        return
    copies = groups.args[0]
    if not is_op(copies, aten.repeat.default, aten.tile.default, aten.repeat_interleave.self_int):
        return
    x = copies.args[0]
    if not c.clean(copies) or not precise(n, x) or not shape(x):
        return
    if shape(groups)[:-1] != shape(x) or shape(copies)[:-1] != shape(x)[:-1]:
        return
    if reduced_axes(n) == [rank(x)]:
        count = shape(groups)[-1] if is_op(n, aten.sum.dim_IntList) else 1
        folded = c.emit(aten.reshape.default, c.emit(aten.mul.Tensor, x, count), shape(n))
        return c.replace(n, folded, groups, copies)
