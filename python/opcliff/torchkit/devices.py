"""Describes torch's devices, copies inputs to them, and notices when one is full or broken."""

from __future__ import annotations

import contextlib
import platform
from collections.abc import Iterator, Sequence

import torch

from opcliff.torchkit import layouts
from opcliff.torchkit.errors import DeviceFaultError, LimitError, UnavailableError
from opcliff.torchkit.tiling import tiles_of


def describe(device: str) -> dict[str, str]:
    """What results on the device depend on. Raises UnavailableError if there is no such device."""
    if device == "cuda":
        if not torch.cuda.is_available():
            raise UnavailableError(
                "torch finds no CUDA device; check the driver and CUDA_VISIBLE_DEVICES"
                if torch.version.cuda or torch.version.hip
                else f"torch {torch.__version__} was built without CUDA; install a CUDA build"
            )
        # This makes the context, which a case would otherwise wait for with the device's memory.
        with contextlib.suppress(RuntimeError):  # Others may have filled the device for now.
            torch.cuda.synchronize()
        return {
            "gpu": torch.cuda.get_device_name(),
            "gpu_memory_gib": str(torch.cuda.get_device_properties().total_memory >> 30),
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


def move_inputs(inputs: Sequence[torch.Tensor], device: str) -> list[torch.Tensor]:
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


@contextlib.contextmanager
def limited(device: str, size: float) -> Iterator[None]:
    """Raises LimitError if torch takes more than so many bytes there. 0 sets no limit."""
    if device != "cuda" or size == 0 or not torch.cuda.is_available():
        yield
        return
    torch.cuda.set_per_process_memory_fraction(min(size / torch.cuda.mem_get_info()[1], 1.0))
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise LimitError(f"needs more than {size / 2**30:.1f} GiB on the device") from error
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


def _free_memory(device: str) -> int:
    getattr(torch, device).empty_cache()
    if device == "cuda":
        return torch.cuda.mem_get_info()[0]
    # Metal shares the system's memory, and says how much of it a process should use.
    return max(0, torch.mps.recommended_max_memory() - torch.mps.driver_allocated_memory())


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
