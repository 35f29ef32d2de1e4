"""A reference whose operators cannot be followed, as one written in NumPy or as another kernel.

It counts as one operator, so that its noise is measured from outside: by moving its inputs.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map_only, tree_unflatten

from opcliff.torchkit import devices, gradients, shared
from opcliff.torchkit.kernel_pair import Side
from opcliff.worker.inputs import wide_dtype
from opcliff.worker.program import leaves
from opcliff.worker.tracing import Caller

Tensors = Sequence[torch.Tensor]
#: It has a row in src/ops/rows_internal.cpp.
_NAME = "opcliff::opaque"


class _Tape(TorchDispatchMode):
    """Records operator calls, and makes them again on other tensors."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._calls: list[Any] = []

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        self._calls.append((func, args, kwargs or {}, result))
        return result

    def replay(self, old: Tensors, new: Tensors, wanted: Tensors) -> list[torch.Tensor]:
        now = {id(before): after for before, after in zip(old, new, strict=True)}
        for func, args, kwargs, result in self._calls:
            args, kwargs = tree_map_only(torch.Tensor, lambda x: now.get(id(x), x), (args, kwargs))
            again = tree_leaves(func(*args, **kwargs))
            now.update(zip(map(id, tree_leaves(result)), again, strict=True))
        return [now.get(id(each), each) for each in wanted]


@torch.no_grad()
def can_be_followed(make: Callable[[], Side], args: Sequence[Any]) -> bool:
    """Whether the operators that a reference calls on the CPU give its results on other values."""

    def copies(factor: float) -> Any:
        def scaled(x: torch.Tensor) -> torch.Tensor:
            return (x * factor if x.is_floating_point() else x).to("cpu", copy=True)

        return tree_map_only(torch.Tensor, scaled, list(args))

    def tensors(value: Any) -> list[torch.Tensor]:
        return [each for each in tree_leaves(value) if isinstance(each, torch.Tensor)]

    first, second, third = copies(1), copies(0.75), copies(0.75)
    taped, plain = make().cpu(), make().cpu()
    with _Tape() as tape:
        results = taped(*first)
    for weight, unused in zip(taped.buffers(), plain.buffers(), strict=True):
        weight.copy_(unused)
    torch.manual_seed(0)
    replayed = tape.replay(tensors(first), tensors(second), tensors([results, first]))
    torch.manual_seed(0)
    with _Tape():
        expected = tensors([plain(*third), third])
    return all(each.is_cpu for each in expected) and all(map(shared.same_bits, replayed, expected))


class _Operator:
    """What a Caller needs of an operator."""

    tags = (torch.Tag.nondeterministic_seeded,)
    _schema = torch._C.parse_schema(f"{_NAME}(Tensor[] operands) -> Tensor[]")

    def __call__(self, *operands: torch.Tensor, function: Callable[[Tensors], Tensors]) -> Tensors:
        return function(operands)


_OPERATOR = _Operator()


class _Box:
    """One call of the reference. It gives its results, and then the operands that it wrote to."""

    def __init__(self, side: Side, args: Sequence[Any], dtypes: Sequence[torch.dtype]) -> None:
        self._side, self._dtypes = side, dtypes
        self._items, self._tree = tree_flatten(list(args))
        self.operands = [each for each in self._items if isinstance(each, torch.Tensor)]
        self._widens = torch.get_default_dtype() == torch.float64
        self.written: list[int] = []

    def _given(self, operands: Tensors) -> list[torch.Tensor]:
        keeps = not self._widens or self._side.settings.get("float64")
        return [
            each.to(self._side.settings["opaque"], each.dtype if keeps else own).clone(
                memory_format=torch.contiguous_format
            )
            for each, own in zip(operands, self._dtypes, strict=True)
        ]

    def _run(self, given: Tensors) -> list[torch.Tensor]:
        remaining = iter(given)
        items = [next(remaining) if torch.is_tensor(each) else each for each in self._items]
        with devices.watching(self._side.settings["opaque"]), devices.float32_precision():
            return leaves(self._side(*tree_unflatten(items, self._tree)))

    def _returned(self, tensors: Tensors) -> list[torch.Tensor]:
        return [
            each.detach().to("cpu", wide_dtype(each.dtype) if self._widens else None, copy=True)
            for each in tensors
        ]

    def forward(self, operands: Tensors) -> Tensors:
        given, before = self._given(operands), self._given(operands)
        results = self._run(given)
        self.written = [i for i, each in enumerate(given) if not shared.same_bits(each, before[i])]
        return self._returned([*results, *(given[i] for i in self.written)])

    def backward(self, operands: Tensors) -> Tensors:
        """Takes the operands and then an upstream gradient for each result."""
        count = len(self.operands)
        wanted = [each.requires_grad for each in self.operands]
        with torch.enable_grad():
            own = [x.detach().requires_grad_(w) for x, w in zip(operands, wanted, strict=False)]
            pairs = zip(self._run(self._given(own)), operands[count:], strict=False)
            tracked = {result: sent.to(result) for result, sent in pairs if result.requires_grad}
        if not tracked:
            raise RuntimeError("the reference's results are outside autograd, so have no gradients")
        sources = [each for each in own if each.requires_grad]
        return self._returned(gradients.gradients(list(tracked), list(tracked.values()), sources))


class _Call(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, box: _Box, caller: Caller, *operands: torch.Tensor) -> Any:
        ctx.held = box, caller, [each.detach().clone() for each in operands]
        return tuple(caller(_NAME, _OPERATOR, ctx.held[2], {"function": box.forward}))

    @staticmethod
    def backward(ctx: Any, *upstreams: torch.Tensor) -> Any:
        box, caller, operands = ctx.held
        with _disable_current_modes():
            found = iter(
                caller(_NAME, _OPERATOR, [*operands, *upstreams], {"function": box.backward})
            )
        return None, None, *(next(found) if each.requires_grad else None for each in box.operands)


def call(side: Side, args: Sequence[Any], dtypes: Sequence[torch.dtype], caller: Caller) -> Any:
    """Calls the reference as one operator. `dtypes` are the tensors' before any widening."""
    box = _Box(side, args, dtypes)
    results = list(_Call.apply(box, caller, *box.operands))  # type: ignore[no-untyped-call]
    for place in reversed(box.written):
        box.operands[place].copy_(results.pop())
    return results[0] if len(results) == 1 else tuple(results)
