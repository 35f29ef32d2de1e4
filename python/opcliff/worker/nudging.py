"""Runs operators in float64, disturbed as the engine says. See Nudge in src/oracle."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from opcliff.worker.channel import Json
from opcliff.worker.program import wide_dtype, widen
from opcliff.worker.tiling import tiles_of

#: A larger tensor reuses its coins. This is a prime, so that no axis lines up with them.
_MOST_COINS = 1_048_573


def _inexact(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and (value.is_floating_point() or value.is_complex())


def _written(function: Callable[..., Any], args: Sequence[Any], kwargs: Json) -> list[Any]:
    """The arguments that the call writes to."""
    schema = getattr(function, "_schema", None)
    if schema is None:
        return [kwargs["out"]] if "out" in kwargs else [*args[: function.__name__.endswith("_")]]
    return [
        args[place] if place < len(args) else kwargs.get(each.name)
        for place, each in enumerate(schema.arguments)
        if each.alias_info is not None and each.alias_info.is_write
    ]


class Nudger:
    """Stands between a case and its operators."""

    def __init__(self, nudge: Json) -> None:
        self._nudge = nudge
        self._random = torch.Generator().manual_seed(nudge["seed"])
        self._ops: dict[str, str] = {}
        self._dtype = torch.float64

    def enter_step(self, name: str) -> None:
        step = self._nudge["steps"][name]
        self._ops, self._dtype = step["ops"], getattr(torch, step["dtype"])

    def __call__(
        self, op: str, function: Callable[..., Any], args: Sequence[Any], kwargs: Json
    ) -> Any:
        args, kwargs = tree_map_only(torch.dtype, wide_dtype, (args, kwargs))
        args, kwargs = tree_map_only(torch.Tensor, widen, (args, kwargs))
        # A module may take another path in float64, through operators that the engine never saw.
        rounding = self._ops.get(op, "exact" if getattr(function, "is_view", False) else "smooth")
        if self._nudge["ulps"] == 0 or rounding == "exact":
            return function(*args, **kwargs)
        written = _written(function, args, kwargs)
        # Batch norm writes to its running statistics, whether or not its schema says so.
        silent = args[1:] if "batch_norm" in op or "instance_norm" in op else ()
        kept = {id(each) for each in tree_leaves((written, silent))}
        plain = function(*args, **kwargs) if rounding == "rounded" and not written else None
        if self._nudge["operands"] or rounding == "quotient":
            move = self._move_ragged if rounding == "quotient" else self._move
            args, kwargs = tree_map(
                lambda x: move(x) if _inexact(x) and id(x) not in kept else x, (args, kwargs)
            )

        def disturb(value: torch.Tensor) -> torch.Tensor:
            if id(value) in kept:
                return value.copy_(self._result(rounding, value, value))
            return self._result(rounding, value, value if plain is None else plain)

        return tree_map(lambda x: disturb(x) if _inexact(x) else x, function(*args, **kwargs))

    def _result(self, rounding: str, value: torch.Tensor, plain: Any) -> torch.Tensor:
        if rounding == "quotient":
            return value
        moved = self._move(value)
        if rounding == "saturating":
            return moved + self._steps(value) / 2
        if rounding == "rounded" and not value.is_complex():
            return torch.where(plain.to(self._dtype) == plain, plain, moved)
        return moved

    def _steps(self, like: torch.Tensor) -> torch.Tensor:
        size = self._nudge["ulps"] * torch.finfo(self._dtype).eps
        if self._nudge["direction"] != 0:
            return torch.tensor(size * self._nudge["direction"], dtype=torch.float64)
        count = like.numel()
        coins = torch.empty(min(count, _MOST_COINS), dtype=torch.int8)
        steps = coins.random_(0, 2, generator=self._random).double().mul_(2 * size).sub_(size)
        if count > _MOST_COINS:
            steps = steps.repeat(count // _MOST_COINS + 1)[:count]
        return steps.view(like.shape)

    def _move(self, value: torch.Tensor) -> torch.Tensor:
        if tiles := tiles_of(value):
            return tiles.changed(self._move).mapped()
        if value.is_complex():
            return torch.complex(self._move(value.real), self._move(value.imag))
        moved = value * self._steps(value).add_(1)
        if self._dtype != torch.float16:
            return moved
        # Below its smallest normal value, float16 has a fixed step.
        smallest = torch.finfo(torch.float16).smallest_normal
        tiny = (value.abs() < smallest) & (value != 0)
        return torch.where(
            tiny, (value.abs() + smallest * self._steps(value)).abs() * value.sign(), moved
        )

    def _move_ragged(self, value: torch.Tensor) -> torch.Tensor:
        """Leaves round values alone: 6 // 2 is 3 on every backend."""
        return torch.where((value * 16).frac() == 0, value, self._move(value))
