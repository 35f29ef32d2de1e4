"""Stands between the reference and its operators, and records each call."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from opcliff.torchkit import layouts, shared
from opcliff.torchkit.errors import LimitError
from opcliff.worker.channel import Json
from opcliff.worker.encoding import operator_name
from opcliff.worker.preconditions import check_sizes
from opcliff.worker.traits import Traits
from opcliff.worker.unaliasing import call_written_out

#: Makes one call, given the operator's name, the operator, and its arguments.
Caller = Callable[[str, Callable[..., Any], Sequence[Any], Json], Any]


def tensor_types(value: Any) -> list[Any]:
    if isinstance(value, torch.Tensor):
        return [] if value.is_nested else [shared.type_of(value)]
    if isinstance(value, (list, tuple)):
        return [each for item in value for each in tensor_types(item)]
    return []


def _integers(value: Any) -> list[int]:
    if isinstance(value, (list, tuple)):
        return [each for item in value for each in _integers(item)]
    return [value] if type(value) is int and abs(value) < 1 << 63 else []


@functools.cache
def _tags(function: Any) -> frozenset[torch.Tag]:
    if isinstance(function, torch._ops.OpOverloadPacket):
        return frozenset().union(*(_tags(getattr(function, o)) for o in function.overloads()))
    return frozenset(function.tags)


@functools.cache
def _promises_alias(function: Any) -> bool:
    if isinstance(function, torch._ops.OpOverloadPacket):
        own = (getattr(function, each) for each in function.overloads())
        return any(_promises_alias(each) for each in own if not _has_out(each))
    return any(each.alias_info is not None for each in function._schema.returns)


def _has_out(function: Any) -> bool:
    return any(each.is_out for each in function._schema.arguments)


class Recorder:
    """Makes each operator call, and records it in the form of the engine's `Call`."""

    def __init__(self, traits: Traits) -> None:
        self._traits = traits
        self.calls: list[Json] = []
        #: A call's schema promises a view; a call has given one though its schema does not.
        self.makes_views = self.happens_to_alias = False

    def __call__(
        self, op: str, function: Callable[..., Any], args: Sequence[Any], kwargs: Json
    ) -> Any:
        check_sizes(op, function, args, kwargs, self._traits)
        if op in self._traits.quantises and not args[0].is_meta and args[0].isnan().any():
            raise LimitError("opcliff has no right result for it, as it quantises a NaN")
        tags = _tags(function)
        call: Json = {"op": op, "operands": tensor_types([args, list(kwargs.values())])}
        # Attention and dropout are tagged as random, but are not when their rate is 0.
        state = torch.get_rng_state() if torch.Tag.nondeterministic_seeded in tags else None
        result = function(*args, **kwargs)
        call["results"] = tensor_types(result)
        call["random"] = state is not None and not torch.equal(state, torch.get_rng_state())
        call["data_dependent"] = not tags.isdisjoint(
            (torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output)
        )
        call["pointwise"] = torch.Tag.pointwise in tags
        call["integers"] = _integers([args, list(kwargs.values())])
        reals = [each for each in (*args, *kwargs.values()) if type(each) is float]
        call["reals"] = list(filter(math.isfinite, reals))
        if len(args) > 1 and type(args[1]) in (int, float) and math.isfinite(args[1]):
            call["number"] = float(args[1])
        if _promises_alias(function):
            self.makes_views = True
        elif layouts.shares_storage(result, args):
            self.happens_to_alias = True
        self.calls.append(call)
        return result


class Intercept(TorchDispatchMode):
    """Sends the operators of a module, or of a backward pass, through a Caller."""

    supports_higher_order_operators = True

    def __init__(self, caller: Caller, traits: Traits) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._caller = caller
        self._traits = traits

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Hiding from TorchDynamo imports it, which takes a second. Nothing here is compiled."""
        return False

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Json | None = None
    ) -> Any:
        if isinstance(func, torch._ops.HigherOrderOperator):
            raise LimitError(f"opcliff's reference cannot follow {func.name()} in a module")
        call = functools.partial(self._caller, operator_name(func), func)
        return call_written_out(call, func, args, kwargs or {}, self._traits)
