"""Loads and runs a Core AI program, whose API is asynchronous."""

from __future__ import annotations

import asyncio
import functools
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import coreai.runtime as runtime
import ml_dtypes  # noqa: F401 (It gives NumPy the name "bfloat16".)
import numpy as np
import torch

from opcliff.backends.common.arrays import narrowed, to_tensor
from opcliff.backends.coreai.program import Converted

_COMPLEX = {"cfloat32": "complex64"}


@functools.cache
def _loop() -> asyncio.AbstractEventLoop:
    """It also closes the models that nothing holds any more."""
    return asyncio.new_event_loop()


def specialization(device: str) -> Any:
    """Only macOS has these. A preferred device is permitted, and not forced."""
    options, kinds = runtime.SpecializationOptions, runtime.ComputeUnitKind
    if device == "oscpu":
        return options.cpu_only()
    kind = kinds.gpu() if device == "gpu" else kinds.neural_engine()
    return options.from_preferred_compute_unit_kind(kind)


def planned_devices(converted: Converted, options: Any) -> dict[str, int]:
    """How many operations macOS plans for each device."""
    from coreai_torch.debugging.compute_plan import ComputePlan

    plan = _loop().run_until_complete(ComputePlan.from_program(converted.program, options))
    return dict(plan.to_dict()["device_histogram"])


def _to_core_ai(tensor: torch.Tensor, descriptor: Any, own: bool = False) -> Any:
    """The runtime writes to the memory of state, which must then be its `own`."""
    array = narrowed(tensor, np.dtype(_COMPLEX.get(descriptor.dtype, descriptor.dtype)), "Core AI")
    return runtime.NDArray(array.copy("K") if own else array)


class _Model:
    def __init__(self, converted: Converted, options: Any) -> None:
        self._converted = converted
        self._folder = tempfile.TemporaryDirectory(prefix="coreai-")
        asset = converted.program.save_asset(Path(self._folder.name, "model.aimodel"))
        self._loading = asset.executable(options)

        async def load() -> Any:
            return (await self._loading.__aenter__()).load_function("main")

        self._function = _loop().run_until_complete(load())
        self._buffers = self._state(converted.buffers)

    def _state(self, tensors: dict[str, torch.Tensor]) -> dict[str, Any]:
        described = self._function.desc
        return {
            name: _to_core_ai(tensors[name], described.state_descriptor(name), own=True)
            for name in described.state_names
            if name in tensors
        }

    def run(self, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        described = self._function.desc
        given = dict(zip(self._converted.inputs, inputs, strict=True))
        # The converter may drop an input that nothing reads.
        arrays = {
            name: _to_core_ai(given[name], described.input_descriptor(name))
            for name in described.input_names
        }
        state = self._buffers | self._state(given)
        results = _loop().run_until_complete(self._function(arrays, state))
        return [
            to_tensor((state if is_state else results)[name].numpy().copy())
            for name, is_state in self._converted.outputs
        ]


def load(
    converted: Converted, options: Any
) -> Callable[[Sequence[torch.Tensor]], list[torch.Tensor]]:
    """`options` is None for the interpreter."""
    return _Model(converted, options).run
