"""The samples with which PyTorch tests its own operators, as cases."""

from __future__ import annotations

import functools
import itertools
import random
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from opcliff.torchkit import shared
from opcliff.worker.channel import Json
from opcliff.worker.encoding import encode, operator_name
from opcliff.worker.request import Request

#: float32 comes up most, as it does in models.
_DTYPES = [torch.float32] * 6 + [torch.int64, torch.int32, torch.float16, torch.bool, torch.uint8]
_MOST_SAMPLES = 64
_MOST_STEPS = 12
_MOST_ELEMENTS = 1 << 15


@functools.cache
def _database() -> dict[str, Any]:
    warnings.simplefilter("ignore")
    from torch.testing._internal.common_methods_invocations import op_db

    return {info.full_name: info for info in op_db}


def entries(request: Request) -> Json:
    """Each entry's name, the operator that it is about, and whether its results vary."""
    return {
        "entries": [
            {
                "name": name,
                "ops": [f"aten::{info.aten_name.rpartition('.')[2]}.default"],
                "nondeterministic": getattr(info, "has_nondeterministic_output", False),
            }
            for name, info in _database().items()
        ]
    }


class _Tracer(TorchDispatchMode):
    """Records calls as a case's steps. In inference mode, it sees composite operators whole."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.steps: list[Json] = []
        self.inputs: list[Json] = []
        self.values: list[torch.Tensor] = []
        self._refs: dict[int, Sequence[Any]] = {}
        self._alive: list[torch.Tensor] = []

    def ref(self, tensor: torch.Tensor, constant: bool = True) -> Sequence[Any]:
        if id(tensor) not in self._refs:
            if tensor.layout != torch.strided or tensor.numel() > _MOST_ELEMENTS:
                raise TypeError("a case cannot hold this tensor")
            name = f"x{len(self.inputs)}"
            self.inputs.append({"name": name, "constant": constant, "channels_last": False})
            self.values.append(tensor.resolve_conj().clone())
            self._name(tensor, [name, -1])
        return self._refs[id(tensor)]

    def _name(self, tensor: torch.Tensor, ref: Sequence[Any]) -> None:
        self._alive.append(tensor)
        self._refs[id(tensor)] = ref

    def _encode(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return {"ref": self.ref(value)}
        if isinstance(value, (list, tuple)):
            return [self._encode(item) for item in value]
        return encode(value, {})

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Json | None = None
    ) -> Any:
        kwargs = kwargs or {}
        step = {
            "name": f"t{len(self.steps) + 1}",
            "op": operator_name(func),
            "args": self._encode(args),
            "kwargs": {key: self._encode(value) for key, value in kwargs.items()},
        }
        result = func(*args, **kwargs)
        several = isinstance(result, (list, tuple))
        made = [each for each in (result if several else [result]) if torch.is_tensor(each)]
        for index, tensor in enumerate(made):
            self._name(tensor, [step["name"], index if several else -1])
        if made:
            self.steps.append(step)
        return result


def _trace(info: Any, sample: Any) -> tuple[Json, list[torch.Tensor]]:
    """An OpInfo sample as a case and its input values. Raises if a case cannot express it."""
    tracer = _Tracer()
    with torch.inference_mode():
        args, kwargs = tree_map_only(
            torch.Tensor,
            lambda tensor: tensor.clone(memory_format=torch.contiguous_format),
            ((sample.input, *sample.args), sample.kwargs),
        )
        for tensor in filter(torch.is_tensor, tree_leaves((args, kwargs))):
            tracer.ref(tensor, constant=False)
        with tracer:
            result = info.op(*args, **kwargs)
        outputs = [tracer.ref(each) for each in tree_leaves(result) if torch.is_tensor(each)]
    if not outputs or not 0 < len(tracer.steps) <= _MOST_STEPS:
        raise TypeError("the sample is no small graph")
    return {"inputs": tracer.inputs, "steps": tracer.steps, "outputs": outputs}, tracer.values


def samples(request: Request) -> Json:
    """Up to `count` of an entry's samples. The seed picks the dtype, the samples and the values."""
    info, seed = _database()[request.body["name"]], request.body["seed"]
    chance = random.Random(seed)
    supported = info.supported_dtypes("cpu")
    dtype = chance.choice([d for d in _DTYPES if d in supported] or sorted(supported, key=str))
    torch.manual_seed(seed)
    random.seed(seed)
    drawn = info.sample_inputs("cpu", dtype, set_seed=False)
    numbered = list(enumerate(itertools.islice(drawn, _MOST_SAMPLES)))
    chance.shuffle(numbered)
    cases: list[Json] = []
    tensors: list[torch.Tensor] = []
    for index, sample in numbered:
        if len(cases) == request.body["count"]:
            break
        try:
            case, values = _trace(info, sample)
        except Exception:
            continue
        cases.append(case | {"index": index})
        tensors += values
    places = shared.write(tensors, request.reply_files)
    return {"dtype": shared.dtype_name(dtype), "cases": cases, "tensors": places}
