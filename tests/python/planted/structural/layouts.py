"""Planted faults, for tests only: rewrites that lose track of axes or of the order of elements."""

import torch

from .matching import axes, bare, listed_axes, made, permutation, rank, rewrite
from .steps import Step


def _pieces(cat, op):
    """If `cat` joins every result of one `op` once, gives that step and the results' order."""
    items = [made(part, "getitem", shared=True) for part in cat[0]]
    source = all(items) and made(items[0][0], op, shared=True)
    if not source or any(item[0] is not source for item in items):
        return None, None
    order = [item[1] for item in items]
    return (source, order) if sorted(order) == list(range(len(source.value))) else (None, None)


@rewrite("cat")
def split_cat_order(step):
    """Joining all parts of a split along its axis gives back the whole, in whatever order they are.

    https://github.com/pytorch/pytorch/pull/99700
    """
    split, order = _pieces(step, "split")
    if split and order != sorted(order) and axes(split) == {step["dim"] % rank(step)}:
        return split[0].value
    return None


def _unbound(cat):
    """The tensor whose slices along one axis `cat` joins, in order."""
    unbind, order = _pieces(cat, "unbind")
    if unbind:
        return unbind[0] if order == sorted(order) else None
    rows = [made(part, "select", shared=True) for part in cat[0]]
    if not all(rows):
        return None
    whole, axis = bare(rows[0][0]), axes(rows[0])
    found = [(bare(row[0]), axes(row), row["index"]) for row in rows]
    return whole if found == [(whole, axis, i) for i in range(len(rows))] else None


@rewrite("reshape")
def unbind_cat_reshape(step):
    """Unbinding, joining and reshaping become one reshape, though the two axes reorder elements.

    https://github.com/tensorflow/tensorflow/issues/61886
    """
    cat = made(step[0], "cat")
    whole = cat and _unbound(cat)
    return whole.value.reshape(step.value.shape) if whole else None


@rewrite("sum", "mean", "amax", "amin", as_is=True)
def merged_reduction_axes(step):
    """Two reductions become one over both lists of axes, though the first renumbered the axes.

    https://github.com/openvinotoolkit/openvino/pull/31841
    """
    first = made(step[0], step.op)
    if not (first and rank(first)) or first["keepdim"] or step["keepdim"]:
        return None
    if step["dim"] in (None, []) or first["dtype"] or step["dtype"]:
        return None
    count = rank(first[0])
    left = [axis for axis in range(count) if axis not in axes(first)]
    merged = axes(first) | {axis % count for axis in listed_axes(step)}
    if merged == axes(first) | {left[axis] for axis in axes(step)}:
        return None
    return step.redo({0: first[0].value, "dim": sorted(merged)})


def _with_viewed_constants(item, there, back, moved):
    """Recomputes an elementwise region that starts at the permutation `there`.

    Adds to `moved` each constant for which a view is not a permutation.
    """
    if start := made(item, "permute", shared=True):
        return start.value if permutation(start) == there else None
    step = bare(item)
    if not made(item, step.op) or torch.Tag.pointwise not in step.operator.tags:
        return None
    changes = {}
    for name, operand in step.given.items():
        if not isinstance(operand, Step) or not isinstance(operand.value, torch.Tensor):
            continue
        if not operand.constant:
            changes[name] = _with_viewed_constants(operand, there, back, moved)
            if changes[name] is None:
                return None
        elif rank(operand) < len(back):
            wide = operand.value[(None,) * (len(back) - rank(operand))]
            long_axes = [axis for axis in back if wide.shape[axis] > 1]
            if long_axes != sorted(long_axes):
                changes[name] = wide.reshape(wide.permute(back).shape).permute(there)
                moved.append(operand)
    return step.redo(changes) if moved else step.value


@rewrite("permute")
def constant_viewed_not_permuted(step):
    """Permutations around elementwise steps cancel, and a view reorders a constant of lower rank.

    https://github.com/pytorch/executorch/pull/22165
    """
    if rank(step) < 3 or torch.Tag.pointwise not in bare(step[0]).operator.tags:
        return None
    back, moved = permutation(step), []
    there = [back.index(axis) for axis in range(len(back))]
    inner = _with_viewed_constants(step[0], there, back, moved)
    return inner.permute(back) if moved and inner is not None else None
