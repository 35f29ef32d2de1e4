"""Passes tensors to and from the engine, in nameless files that both processes map.

A message gives each tensor's "place": [[dtype, shape], index among the message's files, offset].
"""

from __future__ import annotations

import ctypes
import errno
import math
import mmap
import os
import sys
import tempfile
from collections.abc import Sequence
from typing import Any

import torch

_ALIGNMENT = 64
_LARGE = 1 << 20
# The most of a device's tensor that is copied at once, to compare it.
_COPIED_BYTES = 1 << 28
_MAP_FIXED = 0x10
_MAP_NORESERVE = 0x4000 if sys.platform == "linux" else 0x40

_c_mmap = ctypes.CDLL(None, use_errno=True).mmap
_c_mmap.restype = ctypes.c_void_p
_c_mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_int64]


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def type_of(tensor: torch.Tensor) -> list[Any]:
    return [dtype_name(tensor.dtype), list(tensor.shape)]


def reserve(size: int) -> mmap.mmap:
    """Reserves address space for `lay`. Freeing the object unmaps all that was mapped there."""
    return mmap.mmap(-1, size, mmap.MAP_PRIVATE | _MAP_NORESERVE)


def lay(region: mmap.mmap, start: int, size: int, file: int, offset: int, sharing: int) -> None:
    """Maps part of a file over part of a region. `sharing` is MAP_PRIVATE or MAP_SHARED.

    This calls the C library, because on macOS Python's `mmap` flushes the drive (F_FULLFSYNC)
    before it maps a file.
    """
    address = ctypes.addressof(ctypes.c_char.from_buffer(region, start))
    access, flags = mmap.PROT_READ | mmap.PROT_WRITE, sharing | _MAP_FIXED | _MAP_NORESERVE
    if _c_mmap(address, size, access, flags, file, offset) != address:
        code = ctypes.get_errno()
        reason = os.strerror(code)
        raise MemoryError(reason) if code == errno.ENOMEM else OSError(code, reason)


def _map(file: int, sharing: int) -> mmap.mmap:
    region = reserve(os.fstat(file).st_size)
    lay(region, 0, len(region), file, 0, sharing)
    return region


def read(place: Sequence[Any], files: Sequence[int]) -> torch.Tensor:
    """A private tensor: what is written to it is seen by nothing else."""
    (name, shape), file, offset = place
    dtype: torch.dtype = getattr(torch, name)
    count = math.prod(shape)
    size = count * dtype.itemsize
    if size == 0:
        return torch.empty(shape, dtype=dtype)
    if size < _LARGE:
        small = bytearray(os.pread(files[file], size, offset))
        return torch.frombuffer(small, dtype=dtype).view(shape).clone()
    mapping = _map(files[file], mmap.MAP_PRIVATE)
    return torch.frombuffer(mapping, dtype=dtype, count=count, offset=offset).view(shape).detach()


def write(tensors: Sequence[torch.Tensor], files: list[int]) -> list[Any]:
    """Copies tensors, row-major, into one new file, which it adds to `files`."""
    places: list[Any] = []
    size = 0
    for tensor in tensors:
        places.append([type_of(tensor), len(files), size])
        size += -(-tensor.numel() * tensor.element_size() // _ALIGNMENT) * _ALIGNMENT
    file = _nameless_file()
    files.append(file)
    os.ftruncate(file, max(size, 1))
    mapping = _map(file, mmap.MAP_SHARED)
    for tensor, (_, _, offset) in zip(tensors, places, strict=True):
        if tensor.numel() * tensor.element_size() >= _LARGE and _is_plain(tensor):
            _write_through(file, tensor, offset)
        elif tensor.numel() > 0:
            flat = torch.frombuffer(
                mapping, dtype=tensor.dtype, count=tensor.numel(), offset=offset
            )
            dense = tensor if tensor.layout == torch.strided else tensor.to_dense()
            flat.view(tensor.shape).copy_(dense.detach())
    return places


def _is_plain(tensor: torch.Tensor) -> bool:
    lazy = tensor.is_conj() or tensor.is_neg()
    return tensor.layout == torch.strided and tensor.is_cpu and tensor.is_contiguous() and not lazy


def _write_through(file: int, tensor: torch.Tensor, offset: int) -> None:
    """Writes with `pwrite`: twice as fast as through a mapping, which faults at every page."""
    data = memoryview((ctypes.c_char * tensor.nbytes).from_address(tensor.data_ptr()))
    done = 0
    while done < len(data):
        done += os.pwrite(file, data[done : done + (1 << 30)], offset + done)


def same_bits(a: torch.Tensor, b: torch.Tensor) -> bool:
    """Unlike `torch.equal`, this takes a NaN to equal itself, and tensors of two devices."""
    if a.shape != b.shape or a.dtype != b.dtype:
        return False
    if a.device != b.device and a.layout == torch.strided and a.nbytes > _COPIED_BYTES:
        axis = a.shape.index(max(a.shape))
        return all(map(same_bits, a.chunk(2, axis), b.chunk(2, axis)))
    return a.numel() == 0 or torch.equal(bits(a).to(b.device), bits(b))


def bits(tensor: torch.Tensor) -> torch.Tensor:
    widths = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
    tensor = tensor.detach().resolve_conj().resolve_neg()
    if tensor.layout != torch.strided:
        tensor = tensor.to_dense()
    real = torch.view_as_real(tensor) if tensor.is_complex() else tensor
    return real.view(widths[real.element_size()])


def _nameless_file() -> int:
    if sys.platform == "linux":
        return os.memfd_create("opcliff")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())
