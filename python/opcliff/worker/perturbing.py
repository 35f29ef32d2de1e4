"""Runs operators in float64, disturbed as the engine says. See Perturbation in src/oracle."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from opcliff.torchkit.tiling import tiles_of
from opcliff.worker.accumulating import Loss, accumulation_loss
from opcliff.worker.channel import Json
from opcliff.worker.inputs import wide_dtype, widen
from opcliff.worker.program import find_operator
from opcliff.worker.traits import Traits

#: A larger tensor reuses its coins. This is a prime, so that no axis lines up with them.
_MOST_COINS = 1_048_573


def _inexact(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and (value.is_floating_point() or value.is_complex())


@functools.cache
def _is_in_place(packet: Any) -> bool:
    """Whether every overload of an operator writes to its first argument."""
    schemas = (getattr(packet, each)._schema for each in packet.overloads())
    return all(schema.arguments and schema.arguments[0].is_write for schema in schemas)


def _written(function: Callable[..., Any], args: Sequence[Any], kwargs: Json) -> list[Any]:
    """The arguments that the call writes to."""
    schemas = list(getattr(function, "_schemas", {}).values())
    schema = schemas[0] if len(schemas) == 1 else getattr(function, "_schema", None)
    if schema is None:
        return [kwargs["out"]] if "out" in kwargs else [*args[: _is_in_place(function)]]
    return [
        args[place] if place < len(args) else kwargs.get(each.name)
        for place, each in enumerate(schema.arguments)
        if each.alias_info is not None and each.alias_info.is_write
    ]


def _untracked(tensor: torch.Tensor) -> torch.Tensor:
    """The tensor itself where that will do, as a periodic one is known by its identity."""
    return tensor.detach() if tensor.requires_grad else tensor


def _holding(tensor: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
    """The tensor with other values, unknown to autograd. A backward pass reads those too."""
    tensor.data.copy_(values)
    return tensor


def _step_size(op: str, value: torch.Tensor, rest: Sequence[Any], kwargs: Json) -> Any:
    """For each element, the step of an operator that quantises. Its inverse has its arguments."""
    if "::fake_" in op:
        return rest[0]
    dtype = next(each for each in (*rest, *kwargs.values()) if isinstance(each, torch.dtype))
    inverse = find_operator(op.replace("::", "::de").partition(".")[0])
    schema = next(iter(inverse._schemas.values()))  # type: ignore[attr-defined]
    if schema.arguments[-1].name == "output_dtype" and not schema.arguments[-1].has_default_value():
        rest = [*rest, torch.float32]
    ones = torch.ones(value.shape, dtype=dtype)
    return (inverse(ones, *rest, **kwargs) - inverse(ones * 0, *rest, **kwargs)).double()


class Perturber:
    """Stands between a case and its operators."""

    def __init__(self, perturbation: Json, traits: Traits) -> None:
        self._perturbation = perturbation
        self._limits = perturbation["limits"]
        self._traits = traits
        self._narrow = perturbation["reach"] == "narrow"
        self._random = torch.Generator().manual_seed(perturbation["seed"])
        self._step: Json = {"ops": {}}
        self._dtype = torch.float64
        self._ulp = 0.0

    def enter_step(self, name: str) -> None:
        self._step = self._perturbation["steps"][name]
        self._dtype = getattr(torch, self._step["dtype"])
        self._ulp = torch.finfo(self._dtype).eps

    def __call__(
        self, op: str, function: Callable[..., Any], args: Sequence[Any], kwargs: Json
    ) -> Any:
        if op in self._traits.no_float64:
            return self._in_float32(op, function, args, kwargs)
        args, kwargs = tree_map_only(torch.dtype, wide_dtype, (args, kwargs))
        args, kwargs = tree_map_only(torch.Tensor, widen, (args, kwargs))
        # A module may take another path in float64, through operators that the engine never saw.
        how = self._step["ops"].get(op, self._perturbation["unseen"])
        is_view = op not in self._step["ops"] and getattr(function, "is_view", False)
        if self._perturbation["nudge"] and how["kinks"]:
            nudge = functools.partial(self._nudged, _written(function, args, kwargs))
            args, kwargs = tree_map_only(torch.Tensor, nudge, (args, kwargs))
        if self._perturbation["ulps"] == 0 or how["rounding"] == "exact" or is_view:
            return function(*args, **kwargs)
        written = _written(function, args, kwargs)
        # Batch norm writes to its running statistics, whether or not its schema says so.
        silent = args[1:] if op in self._traits.writes_silently else ()
        kept = {id(each) for each in tree_leaves((written, silent))}
        loss = Loss()
        if self._narrow and self._dtype.itemsize == 2 and how["length"] > 1:
            operands = list(filter(_inexact, tree_leaves((args, kwargs))))
            loss = accumulation_loss(how, operands, self._dtype, self._limits)
        bounded = self._narrow and how["inner"] == "nothing"
        needs_plain = (how["rounding"] == "rounded" or bounded) and not written
        plain = function(*args, **kwargs) if needs_plain else None

        def move(operand: Any) -> Any:
            if not _inexact(operand) or id(operand) in kept:
                return operand
            moved = self._operand(how, _untracked(operand), loss)
            return _holding(operand.clone(), moved) if operand.requires_grad else moved

        def disturb(value: Any, unmoved: Any) -> Any:
            if not _inexact(value):
                return value
            moved, unmoved = _untracked(value), _untracked(unmoved)
            moved = self._bounded(moved, unmoved) if bounded and needs_plain else moved
            moved = self._result(how, moved, unmoved, loss)
            if id(value) in kept:
                return _holding(value, moved)
            if value.requires_grad:
                return _holding(value.clone() if 0 in value.stride() else value, moved)
            return moved

        result = function(*tree_map(move, args), **tree_map(move, kwargs))
        return tree_map(disturb, result, result if plain is None else plain)

    def _in_float32(
        self, op: str, function: Callable[..., Any], args: Sequence[Any], kwargs: Json
    ) -> Any:
        """An operator of quantisation, whose first operand is the values."""
        value, *rest = args
        if op in self._traits.quantises and self._step["dither"]:
            shift = torch.rand(value.shape, dtype=torch.float64, generator=self._random)
            shift = (2 * shift - 1) * self._step["dither"] + self._step["lean"]
            shift *= _step_size(op, value, rest, kwargs)
            value = value - shift if self._perturbation["mirrored"] else value + shift
        result = function(value.float() if _inexact(value) else value, *rest, **kwargs)
        return tree_map_only(torch.Tensor, lambda x: self._rounded(widen(x)), result)

    def _rounded(self, value: torch.Tensor) -> torch.Tensor:
        moves = _inexact(value) and self._perturbation["ulps"]
        return self._move(value, self._ulp) if moves else value

    def _nudged(self, written: Sequence[Any], value: torch.Tensor) -> torch.Tensor:
        """Moves an operand off any kink. Only one that has a gradient need be."""
        if not value.requires_grad:
            return value
        kind, count = self._perturbation["nudge"], value.numel()
        sides = torch.ones(value.shape, dtype=value.dtype)
        if kind == "ramp":
            sides *= torch.arange(1, count + 1).view(value.shape) / max(count, 1)
        elif kind == "random":
            sides = torch.randn(value.shape, dtype=value.dtype, generator=self._random)
        size = value.detach().abs().nan_to_num(0, 0) * self._limits["nudge_share"]
        step = sides * size.clamp_min(self._limits["least_nudge"])
        moved = value - step if self._perturbation["mirrored"] else value + step
        # Inside a module, this is below autograd, which has saved the operand itself.
        in_place = not moved.requires_grad or any(each is value for each in tree_leaves(written))
        return _holding(value, moved.detach()) if in_place and 0 not in value.stride() else moved

    def _operand(self, how: Json, value: torch.Tensor, loss: Loss) -> torch.Tensor:
        if how["rounding"] == "quotient":
            # Round values are left alone: 6 // 2 is 3 on every backend.
            is_round = (value / self._limits["round_value_step"]).frac() == 0
            return torch.where(is_round, value, self._move(value, self._ulp))
        if self._narrow:
            return self._move(value, min(self._ulp + loss.operands, 1 / self._perturbation["ulps"]))
        if self._perturbation["reach"] == "results" or how["inner"] == "nothing":
            return value
        careful = self._step["careful_ulp"]
        return self._move(value, self._ulp if how["inner"] == "terms" else careful)

    def _bounded(self, moved: torch.Tensor, plain: torch.Tensor) -> torch.Tensor:
        bound = plain.abs().clamp_min(1) * (
            self._step["function_bound"] * self._perturbation["ulps"]
        )
        shift = moved - plain
        return torch.where(
            shift.isfinite(), plain + shift.sgn() * shift.abs().minimum(bound), plain
        )

    def _result(
        self, how: Json, value: torch.Tensor, plain: torch.Tensor, loss: Loss
    ) -> torch.Tensor:
        if how["rounding"] == "quotient":
            return value
        if loss.overflows and self._perturbation["mirrored"]:
            return value * torch.inf
        moved = self._move(value, self._ulp, self._perturbation["together"])
        if loss.each or loss.shared:
            # In a result of one element, the two might cancel in every run.
            each = 0 if self._perturbation["together"] else loss.each
            share = self._steps(value, each) + self._steps(value, loss.shared, together=True)
            moved = moved + share if how["terms"] == "logarithms" else moved * share.exp()
        if how["rounding"] == "saturating":
            # A tail may be flushed to 0, but a sigmoid is never negative.
            # Equal values lose the same, so in a narrow kernel that may look like a bias.
            alike = self._narrow and self._perturbation["together"]
            tail = moved + self._steps(value, self._ulp * self._limits["tail_ulps"], alike)
            return tail if value.is_complex() else torch.where(tail * value < 0, 0, tail)
        if how["rounding"] == "rounded" and not value.is_complex():
            return torch.where(plain.to(self._dtype) == plain, plain, moved)
        return moved

    def _steps(self, like: torch.Tensor, size: float, together: bool = False) -> torch.Tensor:
        size *= (
            -self._perturbation["ulps"]
            if self._perturbation["mirrored"]
            else self._perturbation["ulps"]
        )
        if self._perturbation["direction"] != 0:
            return torch.tensor(size * self._perturbation["direction"], dtype=torch.float64)
        count = 1 if together else like.numel()
        coins = torch.empty(min(count, _MOST_COINS), dtype=torch.int8)
        steps = coins.random_(0, 2, generator=self._random).double().mul_(2 * size).sub_(size)
        if count > _MOST_COINS:
            steps = steps.repeat(count // _MOST_COINS + 1)[:count]
        return steps.view(() if together else like.shape)

    def _move(self, value: torch.Tensor, size: float, together: bool = False) -> torch.Tensor:
        if tiles := tiles_of(value):
            return tiles.changed(lambda source: self._move(source, size)).mapped()
        if value.is_complex():
            return torch.complex(*(self._move(x, size, together) for x in (value.real, value.imag)))
        moved = value * self._steps(value, size, together).add_(1)
        if self._dtype != torch.float16:
            return moved
        # Below its smallest normal value, float16 has a fixed step.
        smallest = torch.finfo(torch.float16).smallest_normal
        tiny = (value.abs() < smallest) & (value != 0)
        stepped = value.abs() + smallest * self._steps(value, size)
        # Only a kernel that rounds twice loses the last step.
        stepped = stepped.clamp_min(0) if self._narrow else stepped.abs()
        return torch.where(tiny, stepped * value.sign(), moved)
