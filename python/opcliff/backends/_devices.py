"""Runs a torch module, eager or compiled, on a device, for callers that hold CPU tensors."""

from __future__ import annotations

import contextlib
import copy
import importlib
import platform
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode

from opcliff.backends.base import DeviceFaultError, LimitError, Loaded, UnavailableError
from opcliff.worker import layouts
from opcliff.worker.tiling import tiles_of

Tensors = Sequence[torch.Tensor]
Scope = Callable[[], contextlib.AbstractContextManager[object]]

# A larger input, or a periodic one, is copied back only if torch has counted a write to it.
_COMPARED_BYTES = 2 << 30


def describe(device: str) -> dict[str, str]:
    """What results on the device depend on. Raises UnavailableError if there is no such device."""
    if device == "cuda":
        if not torch.cuda.is_available():
            raise UnavailableError(
                "torch finds no CUDA device; check the driver and CUDA_VISIBLE_DEVICES"
                if torch.version.cuda or torch.version.hip
                else f"torch {torch.__version__} was built without CUDA; install a CUDA build"
            )
        return {
            "gpu": torch.cuda.get_device_name(),
            "compute_capability": "{}.{}".format(*torch.cuda.get_device_capability()),
            "cuda": str(torch.version.cuda or torch.version.hip),
            "cudnn": str(torch.backends.cudnn.version()),
        }
    if device == "mps":
        if problem := metal_problem():
            raise UnavailableError(problem)
        return {"gpu": torch.backends.mps.get_name(), "macos": platform.mac_ver()[0]}
    return {"cpu_capability": torch.backends.cpu.get_cpu_capability()}


def metal_problem() -> str:
    """Why torch cannot compute on a Metal device here, or "" if it can.

    It runs an operator, because a virtual Mac may list a device and then allocate nothing on it.
    """
    if not torch.backends.mps.is_available():
        return "torch finds no Metal device; many virtual machines have none"
    try:
        doubled = (torch.arange(3.0).to("mps") * 2).tolist()
    except RuntimeError as error:
        return f"the Metal device fails to double a vector, as in many virtual machines: {error}"
    return "" if doubled == [0, 2, 4] else f"the Metal device doubles [0, 1, 2] to {doubled}"


@contextlib.contextmanager
def cuda_hidden() -> Iterator[None]:
    """Keeps tracing away from CUDA, which it would otherwise start even for a CPU model.

    That costs seconds, and a process that has started CUDA cannot be forked.
    """
    with (
        mock.patch.object(torch.cuda, "is_available", lambda: False),
        mock.patch.object(torch._C, "_ensureCUDADeviceGuardSet", lambda: None, create=True),
    ):
        yield


def forbid_progress_thread() -> None:
    """Any tqdm bar, even a hidden one, would start a thread that lives as long as the process."""
    with contextlib.suppress(ImportError):
        importlib.import_module("tqdm").tqdm.monitor_interval = 0


@contextlib.contextmanager
def float32_precision(precision: str = "highest") -> Iterator[None]:
    """Sets the precision of matrix products and convolutions. "highest" turns TF32 off."""
    before = torch.get_float32_matmul_precision(), torch.backends.cudnn.allow_tf32
    torch.set_float32_matmul_precision(precision)
    torch.backends.cudnn.allow_tf32 = precision != "highest"
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(before[0])
        torch.backends.cudnn.allow_tf32 = before[1]


def takes_device(operator: Any) -> bool:
    """Whether this is one of `torch.ops` with a `device` keyword, which `torch.device` misses."""
    schemas = getattr(operator, "_schemas", None) or {"": getattr(operator, "_schema", None)}
    return all(
        schema and any(arg.name == "device" and arg.kwarg_only for arg in schema.arguments)
        for name, schema in schemas.items()
        if "out" not in name
    )


class OnDevice(TorchFunctionMode):
    """Sends to one device every tensor that is made from nothing, or for a named device."""

    def __init__(self, device: str) -> None:
        super().__init__()
        self.device = torch.device(device)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        args = [self.device if isinstance(arg, torch.device) else arg for arg in args]
        kwargs = kwargs or {}
        # Pinned memory is the host's. Inductor's autotuner asks for some while a model runs.
        if ("device" in kwargs or takes_device(func)) and not kwargs.get("pin_memory"):
            kwargs = {**kwargs, "device": self.device}
        return func(*args, **kwargs)


@contextlib.contextmanager
def factories_on(device: str) -> Iterator[None]:
    """Makes the tensors that a model creates land on the device."""
    if device == "cpu":
        yield
        return
    with torch.device(device), OnDevice(device):
        yield


def move_model(model: torch.nn.Module, device: str) -> torch.nn.Module:
    """The model with all its tensors on the device, plain attributes too. The original is kept."""
    if device == "cpu":
        return model
    moved: dict[int, Any] = {}
    for module in model.modules():
        for value in (*module.buffers(recurse=False), *vars(module).values()):
            if isinstance(value, torch.Tensor):
                moved[id(value)] = value.detach().to(device)
    for weight in model.parameters():
        moved[id(weight)] = torch.nn.Parameter(weight.detach().to(device), weight.requires_grad)
    return copy.deepcopy(model, moved)


def move_inputs(inputs: Tensors, device: str) -> list[torch.Tensor]:
    """The inputs on the device, in the layouts that they have."""
    return [
        tiles.on(device)
        if device != "cpu" and (tiles := tiles_of(tensor))
        else layouts.moved(tensor, device)
        for tensor in inputs
    ]


def require_memory(device: str, size: float) -> None:
    """Raises LimitError unless the device has that many bytes free."""
    if device not in ("cuda", "mps") or size == 0:
        return
    free = _free_memory(device)
    if size > free:
        raise LimitError(
            f"needs about {size / 2**30:.1f} GiB on the device, and {free / 2**30:.1f} GiB is free"
        )


def _free_memory(device: str) -> int:
    getattr(torch, device).empty_cache()
    if device == "cuda":
        return torch.cuda.mem_get_info()[0]
    # Metal shares the system's memory, and says how much of it a process should use.
    return max(0, torch.mps.recommended_max_memory() - torch.mps.driver_allocated_memory())


def flatten(result: Any) -> list[torch.Tensor]:
    return [result] if isinstance(result, torch.Tensor) else list(result)


def synchronize(device: str) -> None:
    if device != "cpu":
        getattr(torch, device).synchronize()


@contextlib.contextmanager
def watching(device: str) -> Iterator[None]:
    """Waits for the device at the end. An error that it then repeats is a DeviceFaultError."""
    try:
        yield
        synchronize(device)
    except Exception as error:
        try:
            synchronize(device)
        except RuntimeError:
            raise DeviceFaultError(str(error)) from error
        raise


def write_back(original: torch.Tensor, moved: torch.Tensor, version: int) -> None:
    """Gives a CPU input whatever the model wrote to its copy, whose `_version` was `version`."""
    counted = moved._version != version
    giant = tiles_of(original) or moved.nbytes > _COMPARED_BYTES
    if moved is original or (giant and not counted):
        return
    now = moved.cpu()
    if now.shape != original.shape:
        original.data = now
    elif counted or not torch.equal(_bits(now), _bits(original)):
        original.copy_(now)


def _bits(tensor: torch.Tensor) -> torch.Tensor:
    dense = torch.empty(tensor.shape, dtype=tensor.dtype).copy_(tensor)
    return dense.view(-1).view(torch.uint8)


def on_device(call: Callable[..., Any], device: str, scope: Scope) -> Loaded:
    """Wraps a model that is already on the device. It is called inside `scope()`.

    Where the outputs are is known only once they exist, so each run updates `Loaded.on_device`.
    """
    computed_there: list[bool] = []

    def run_there(moved: Tensors) -> Tensors:
        with watching(device), scope(), factories_on(device):
            outputs = flatten(call(*moved))
        computed_there[:] = [output.device.type == device for output in outputs]
        return outputs

    def run(inputs: Tensors) -> Tensors:
        with watching(device):
            moved = move_inputs(inputs, device)
            versions = [tensor._version for tensor in moved]
            outputs = run_there(moved)
            for original, tensor, version in zip(inputs, moved, versions, strict=True):
                write_back(original, tensor, version)
            return [output.cpu() for output in outputs]

    def stopwatch(inputs: Tensors) -> Callable[[], object]:
        with watching(device):
            moved = [tensor.to(device, copy=True) for tensor in inputs]

        def once() -> object:
            with watching(device), scope(), factories_on(device):
                return call(*moved)

        return once

    there = None if device == "cpu" else computed_there
    return Loaded(run, on_device=there, stopwatch=stopwatch, resident=(device, run_there))


def repro_values(device: str) -> dict[str, str]:
    """What the repro templates of eager and compiled torch share."""
    template = Path(__file__).parent / "repro" / "on_device.py.in"
    return {
        "device": repr(device),
        "device_mode": "" if device == "cpu" else template.read_text("utf-8") + "\n\n",
        "device_scope": "" if device == "cpu" else ", torch.device(DEVICE), OnDevice()",
    }
