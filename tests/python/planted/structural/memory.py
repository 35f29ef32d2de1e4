"""Planted faults, for tests only: rewrites that reuse memory which is still needed."""

import torch

from .matching import bare, made, rewrite, scalar
from .steps import Step, value


def _uses(owner):
    """Every step that uses the owner's memory, in order."""
    return sorted({user for view in owner.views for user in view.users}, key=lambda s: s.index)


def _offsets(tensor):
    """Where each element lies in its storage."""
    count = tensor.untyped_storage().nbytes() // tensor.element_size()
    return torch.arange(count).as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


@rewrite("slice_scatter", "select_scatter", "diagonal_scatter", "index_put", as_is=True)
def scatter_into_overwritten_input(step):
    """A scatter reuses the memory of an input that is written to, even if with other data.

    https://github.com/pytorch/pytorch/issues/198094
    """
    x = bare(step[0])
    if x.op != "placeholder" or step.writers or all(user.op != "output" for user in step.users):
        return None
    write = next((use for use in _uses(x) if use.index > step.index), None)
    # A write that reads the input, as add_ does, keeps the scatter out of it.
    if not write or write.op not in ("zero_", "fill_", "copy_") or write.targets != [x]:
        return None
    if any(operand.base in (x, step) for operand in write.operands[1:]):
        return None
    # Writes to inputs come last in a functional graph, so only the returned tensor shows them.
    step.returned = x.value
    return step.value


@rewrite("copy_", as_is=True)
def shifted_copy_without_clone(step):
    """The clone between two views of an input is dropped, so a copy reads what it has just written.

    https://github.com/pytorch/pytorch/pull/198010
    """
    clone, target = step[1], step.value
    if not (isinstance(clone, Step) and clone.op == "clone" and clone.intact):
        return None
    source = clone[0]
    if source.base is not step.base or step.base.op != "placeholder":
        return None
    if source.value.dtype != target.dtype:
        return None
    if source.value.untyped_storage().data_ptr() != target.untyped_storage().data_ptr():
        return None
    reads = _offsets(source.value).expand(target.shape).flatten()
    turns = torch.arange(len(reads))
    written_at = torch.full(
        (target.untyped_storage().nbytes() // target.element_size(),), len(reads)
    )
    written_at[_offsets(target).flatten()] = turns
    # An element that reads an earlier write gets that write's value, and so on back.
    origin = torch.minimum(written_at[reads], turns)
    if torch.equal(origin, turns):
        return None
    while not torch.equal(origin[origin], origin):
        origin = origin[origin]
    return target.copy_(target.flatten()[origin].view(target.shape))


def _is_filled_with(item, number):
    if full := made(item, "full", shared=True):
        return bool((full.value == number).all())
    return scalar(item) == number


@rewrite("add", "sub", "mul", "div", as_is=True)
def no_op_before_write(step):
    """Adding 0 or multiplying by 1 is dropped, though it made the copy that outlives a later write.

    https://github.com/pytorch/pytorch/pull/174938
    """
    if step.writers or step.private_write:
        return None
    for side in (0, 1) if step.op in ("add", "mul") else (0,):
        x = step[side]
        if not (isinstance(x, Step) and x.base.writers and step.users):
            continue
        last_use = _uses(step)[-1].index
        if (
            any(step.index < write.index < last_use for write in x.base.writers)
            and (x.value.shape, x.value.dtype) == (step.value.shape, step.value.dtype)
            and _is_filled_with(step[1 - side], 0 if step.op in ("add", "sub") else 1)
        ):
            return x.value
    return None


@rewrite()
def common_result_was_written(step):
    """A repeated step reuses the first result if its operands are unchanged, even if that is not.

    The later of two patches for this merging points out the gap in the earlier one:
    https://github.com/pytorch/pytorch/pull/183969
    """
    if not (step.operands and step.operator.defaults) or step.base is not step or step.targets:
        return None
    for twin in step.operands[0].users:
        if (
            twin.writers
            and twin.index < twin.writers[0].index < step.index
            and (twin.node.target, twin.given) == (step.node.target, step.given)
            and torch.Tag.nondeterministic_seeded not in step.operator.tags
            and all(operand.base.last_write < twin.index for operand in step.operands)
            and isinstance(step.value, torch.Tensor)
        ):
            return twin.memory
    return None


@rewrite("index_put")
def index_put_into_expanded(step):
    """An update is made in place in a dead intermediate, even one whose elements share memory.

    https://github.com/pytorch/pytorch/issues/188084
    """
    spread = made(step[0], "expand")
    if spread is not step[0] or spread.base.op == "placeholder" or len(spread[0].users) > 1:
        return None
    small = spread[0].value
    if small.numel() >= spread.value.numel():
        return None
    cells = torch.arange(small.numel()).view(small.shape).expand(spread.value.shape)
    hit = torch.ops.aten.index(cells, value(step["indices"]))
    return small.flatten().index_put((hit,), step["values"].value, step["accumulate"])[cells]
