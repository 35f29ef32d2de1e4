"""Planted faults, for tests only: rewrites that merge slices, and misplace their elements."""

from itertools import pairwise

import torch

from .matching import axes, bare, joined_axis, made, rewrite
from .steps import Step, value

#: Export writes an open end as the largest integer.
_OPEN_END = 2**62


def _span(item, axis):
    """For a slice or one part of a split along `axis`, gives the whole and the indices taken."""
    if cut := made(item, "slice", shared=True):
        bounds = [cut[name] for name in ("start", "end", "step")]
        # A bound is still a step if its size is not computed yet.
        if axes(cut) == {axis} and not any(isinstance(bound, Step) for bound in bounds):
            return bare(cut[0]), range(cut[0].value.shape[axis])[slice(*bounds)]
    part = made(item, "getitem", shared=True)
    split = part and made(part[0], "split", shared=True)
    if split and axes(split) == {axis}:
        sizes = [piece.shape[axis] for piece in split.value]
        start = sum(sizes[: part[1]])
        if sum(sizes) == split[0].value.shape[axis]:
            return bare(split[0]), range(start, start + sizes[part[1]])
    return None, None


def _taken(whole, axis, indices):
    return whole.value.index_select(axis, torch.tensor(list(indices), dtype=torch.int64))


def _covers(whole, axis, spans):
    return [index for span in spans for index in span] == list(range(whole.value.shape[axis]))


@rewrite("cat")
def slices_joined_around_another(step):
    """All slices of a tensor in a join become that tensor, even with another part between them.

    https://github.com/ROCm/AMDMIGraphX/pull/3067
    """
    if (axis := joined_axis(step)) is None:
        return None
    spans = [_span(part, axis) for part in step[0]]
    for whole in dict.fromkeys(source for source, _ in spans if source):
        places = [place for place, (source, _) in enumerate(spans) if source is whole]
        apart = places[-1] - places[0] >= len(places)
        if apart and _covers(whole, axis, [spans[place][1] for place in places]):
            others = [part for place, part in enumerate(step[0]) if place not in places]
            others.insert(places[0], whole)
            return torch.cat(value(others), axis)
    return None


@rewrite("cat", as_is=True)
def strided_slices_merged(step):
    """Joined slices merge if one starts where the other ends, even in the middle of a stride.

    https://github.com/EnzymeAD/Enzyme-JAX/pull/3225
    """
    if (axis := joined_axis(step)) is None:
        return None
    spans = [_span(part, axis) for part in step[0]]
    for place, ((whole, first), (other, second)) in enumerate(pairwise(spans)):
        if not (first and second and whole is other):
            continue
        if (first.stop, first.step) == (second.start, second.step) and (
            first[-1] + first.step != second.start
        ):
            parts = value(step[0])
            merged = range(first.start, second.stop, first.step)
            parts[place : place + 2] = [_taken(whole, axis, merged)]
            return torch.cat(parts, axis)
    return None


@rewrite("slice", as_is=True)
def nested_slice_unclamped(step):
    """A slice of a slice adds its bounds to the inner start, and does not clamp them first.

    https://github.com/openxla/xla/issues/49121
    """
    (axis,) = axes(step)
    whole, inner = _span(step[0], axis) if made(step[0], "slice") else (None, None)
    if not inner or inner.step != 1 or step["step"] != 1:
        return None
    start = step["start"] or 0
    end = len(inner) if step["end"] is None or step["end"] >= _OPEN_END else step["end"]
    low, high = (
        max(bound + (inner.stop if bound < 0 else inner.start), 0) for bound in (start, end)
    )
    merged = range(whole.value.shape[axis])[low:high]
    return _taken(whole, axis, merged) if merged != inner[start:end] else None


@rewrite("select", as_is=True)
def select_among_slices_keeps_axis(step):
    """Slices and single indices that tile an axis become a split, whose parts all keep that axis.

    https://github.com/microsoft/onnxruntime/pull/19600
    """
    whole, (axis,) = step[0], axes(step)
    if all(user.op != "slice" for user in whole.users):
        return None
    spans = []
    for user in whole.users:
        if user.op == "select" and axes(user) == {axis} and isinstance(user["index"], int):
            spans.append([user["index"] % whole.value.shape[axis]])
        elif user.op == "slice" and (span := _span(user, axis)[1]):
            spans.append(list(span))
        else:
            return None
    return step.value.unsqueeze(axis) if _covers(whole, axis, sorted(spans)) else None
