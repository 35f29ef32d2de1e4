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


def permutation(step):
    """The order of axes that any spelling of a permutation gives."""
    count = rank(step[0])
    if count > 8:
        raise ValueError("a copying permutation of the probe would be too large")
    probe = torch.zeros((), dtype=torch.bool).expand([axis + 1 for axis in range(count)])
    return [size - 1 for size in step.redo({0: probe}).shape]


def swaps_last_two(step):
    count = rank(step)
    return permutation(step) == [*range(count - 2), count - 1, count - 2]


def folded_batch_norm(step):
    """The scale and shift of a batch norm in evaluation mode whose parameters are constants."""
    parts = [step[name] for name in ("weight", "bias", "running_mean", "running_var")]
    weight, bias, mean, variance = value(parts)
    if step["training"] or mean is None or not is_constant(*parts):
        return None
    scale = (variance + step["eps"]).rsqrt() * (1 if weight is None else weight)
    return scale, (0 if bias is None else bias) - mean * scale
