"""For planted faults only: the list of rewrites, and the parts that their patterns share."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

from .steps import Step, value


@dataclass(frozen=True)
class Rewrite:
    function: Callable
    roots: tuple
    as_is: bool


REWRITES = {}


def rewrite(*roots, as_is=False):
    """Registers a fault under its function's name.

    The function gets each step whose operator is among `roots`, or every step if there are none,
    just after it ran. It gives the rewritten result, or None. That result is dropped unless it has
    eager's shape and dtype, and is copied into eager's layout. `as_is` turns both off.
    """

    def register(function):
        REWRITES[function.__name__] = Rewrite(function, roots, as_is)
        return function

    return register


def _does_nothing(step):
    if step.op == "cast":
        return step.value.dtype == step[0].value.dtype
    if step.op == "dropout":
        return not step["train"]
    return step.op in ("alias", "clone", "contiguous", "detach")


def bare(item):
    """Looks through the no-ops that an optimiser removes before it matches patterns."""
    while isinstance(item, Step) and _does_nothing(item) and item.intact:
        item = item[0]
    return item


def made(item, *ops, shared=False):
    """The step behind an operand, if it is one of `ops` and, unless `shared`, has one user."""
    step = bare(item)
    if not (isinstance(step, Step) and step.op in ops and step.intact):
        return None
    while not shared:
        if len(item.users) != 1:
            return None
        if item is step:
            break
        item = item[0]
    return step


def orders(step):
    """The operands of a commutative step, both ways round."""
    return [(step[0], step[1]), (step[1], step[0])] if step else []


def is_constant(*items):
    return all(item.constant for item in items if isinstance(item, Step))


def rank(item):
    return item.value.dim() if isinstance(item, Step) else 0


def is_pointwise(item):
    """Whether it is an elementwise step with one result, which nothing else sees it write."""
    if not (isinstance(item, Step) and torch.Tag.pointwise in item.operator.tags):
        return False
    return item.base is item and len(item.node.target._schema.returns) == 1


def broadcast(first, second):
    """The shape that two shapes broadcast to, or None."""
    pairs = zip(reversed(first), reversed(second), strict=False)
    fits = all(1 in pair or pair[0] == pair[1] for pair in pairs)
    return torch.broadcast_shapes(first, second) if fits else None


def scalar(item):
    """The number, if the operand is a real constant of one element."""
    if isinstance(item, Step) and item.constant and item.value.numel() == 1:
        item = item.value.item()
    return item if isinstance(item, int | float) else None


def listed_axes(step):
    """A reduction's axes as they are written, or all of them."""
    dim = step["dim"]
    return [dim] if isinstance(dim, int) else list(dim or range(rank(step[0])))


def axes(step):
    return {axis % max(rank(step[0]), 1) for axis in listed_axes(step)}


def joined_axis(cat):
    """The axis of a `cat`, or None if a part is the empty vector that stands for any shape."""
    if cat and all(rank(part) == rank(cat) for part in cat[0]) and isinstance(cat["dim"], int):
        return cat["dim"] % rank(cat)
    return None


def constant_pad(item, shared=False):
    """The step behind an operand, if it pads with a number."""
    pad = made(item, "pad", shared=shared)
    return pad if pad and pad["mode"] in (None, "constant") else None


def permutation(step):
    """The order of axes that any spelling of a permutation gives."""
    count = rank(step[0])
    if count > 8:
        # A copying permutation of the probe would be too large, so it counts as the identity.
        return list(range(count))
    probe = torch.zeros((), dtype=torch.bool).expand([axis + 1 for axis in range(count)])
    return [size - 1 for size in step.redo({0: probe}).shape]


def swaps_last_two(step):
    count = rank(step[0])
    return count > 1 and permutation(step) == [*range(count - 2), count - 1, count - 2]


def folded_batch_norm(step):
    """The scale and shift of a batch norm in evaluation mode whose parameters are constants."""
    parts = [step[name] for name in ("weight", "bias", "running_mean", "running_var")]
    weight, bias, mean, variance = value(parts)
    if step["training"] or mean is None or not is_constant(*parts):
        return None
    scale = (variance + step["eps"]).rsqrt() * (1 if weight is None else weight)
    return scale, (0 if bias is None else bias) - mean * scale
