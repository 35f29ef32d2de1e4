"""Planted faults, for tests only: rewrites that reorder reads and writes, or share memory."""

import torch

from .matching import bare, is_pointwise, made, orders, rank, rewrite
from .steps import Step, ancestors


def _uses(owner):
    """Every step that uses the owner's memory."""
    return [user for view in owner.views for user in view.users]


def _is_used_after(owner, step):
    return any(use.index > step.index for use in _uses(owner))


def _written_inputs(step):
    if torch.Tag.inplace_view in step.operator.tags:
        return []
    return [target.base for target in step.targets if target.base.op == "placeholder"]


def _is_in_an_input(step):
    address = step.value.untyped_storage().data_ptr()
    inputs = [item.value for item in ancestors(step) if item.op == "placeholder"]
    return any(torch.is_tensor(x) and x.untyped_storage().data_ptr() == address for x in inputs)


@rewrite("add", as_is=True)
def conv_sum_into_live_view(step):
    """A convolution adds into an operand with no other user, even a view of a tensor still needed.

    https://github.com/pytorch/pytorch/pull/100058
    """
    for result, other in orders(step):
        if not (made(result, "conv") and rank(other)) or other.base is other:
            continue
        if (
            other.users == [step]
            and _is_used_after(other.base, step)
            and (other.value.shape, other.value.dtype) == (step.value.shape, step.value.dtype)
            and 0 not in other.value.stride()
            and not _is_in_an_input(other)
        ):
            other.value.copy_(step.value)
            return step.value
    return None


@rewrite(as_is=True)
def dtype_view_read_late(step):
    """A write to an input waits for its readers, but not for those that view it as another dtype.

    https://github.com/pytorch/pytorch/issues/198101
    """
    late = [
        reader
        for x in _written_inputs(step)
        for view in x.views
        if view.op == "bitcast" and view.index < step.index and view.value.dtype != x.value.dtype
        for reader in view.users
        if reader.index < step.index and is_pointwise(reader) and not reader.writers
        if _is_used_after(reader, step)
    ]
    for reader in late:
        reader.value.copy_(reader.redo({}))
    return step.value if late else None


@rewrite(as_is=True)
def copy_after_source_write(step):
    """A copy of a full view of one input into another is made last, after writes to its source.

    https://github.com/pytorch/pytorch/issues/198131
    """
    late = [
        copy
        for x in _written_inputs(step)
        for copy in _uses(x)
        if copy.op == "copy_" and copy.base.op == "placeholder" and copy.base is not x
        if copy.index < step.index and copy is copy.base.writers[-1]
        if isinstance(source := copy[1], Step) and source.base is x and source is not x
        if source.op in ("slice", "alias") and source.value.shape == x.value.shape
    ]
    for copy in late:
        copy.value.copy_(copy[1].value.clone())
    return step.value if late else None


@rewrite("index_put_", as_is=True)
def update_reads_its_own_writes(step):
    """Reading, changing and writing rows become one loop, so a repeated row is changed repeatedly.

    https://github.com/pytorch/pytorch/issues/138908
    """
    update, indices = bare(step["values"]), step["indices"]
    if step["accumulate"] or len(indices) != 1 or not (is_pointwise(update) and update.intact):
        return None
    reads = {
        name: read.value
        for name, operand in update.given.items()
        if (read := made(operand, "index", shared=True))
        and (read[0], read["indices"]) == (step[0], indices)
    }
    if not (reads and rank(indices[0])) or indices[0].value.dtype in (torch.bool, torch.uint8):
        return None
    before, new = next(iter(reads.values())), update.value
    if (before.shape, before.dtype) != (new.shape, new.dtype) or not new.numel():
        return None
    rows = (indices[0].value.flatten() % len(step.value)).tolist()
    if len(set(rows)) == len(rows):
        return None
    read = before.reshape(len(rows), -1).clone()
    latest = {}
    for turn, row in enumerate(rows):
        if row in latest:
            read[turn] = new.reshape(read.shape)[latest[row]]
            new = update.redo(dict.fromkeys(reads, read.view(before.shape)))
        latest[row] = turn
    for row, turn in latest.items():
        step.value[row] = new.reshape(len(rows), *step.value.shape[1:])[turn]
    return step.value


@rewrite("as_strided")
def clone_that_resets_offset(step):
    """A clone with its source's sizes and strides is dropped, though a user counts on its offset.

    https://github.com/pytorch/pytorch/issues/197489
    """
    clone = step[0]
    if clone.op != "clone" or not clone.intact or step["storage_offset"] is None:
        return None
    source = clone[0].value
    if source.stride() != clone.value.stride() or not source.storage_offset():
        return None
    return step.redo({0: source})
