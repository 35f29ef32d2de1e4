"""Tensors in shared memory. Each is described as [[dtype, shape], file number, offset]."""

from __future__ import annotations

import ctypes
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


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def type_of(tensor: torch.Tensor) -> list[Any]:
    return [dtype_name(tensor.dtype), list(tensor.shape)]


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
    mapping = mmap.mmap(files[file], 0, access=mmap.ACCESS_COPY)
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
    mapping = mmap.mmap(file, 0)
    for tensor, (_, _, offset) in zip(tensors, places, strict=True):
        if tensor.numel() * tensor.element_size() >= _LARGE and _is_plain(tensor):
            _write_through(file, tensor, offset)
        elif tensor.numel() > 0:
            flat = torch.frombuffer(
                mapping, dtype=tensor.dtype, count=tensor.numel(), offset=offset
            )
            dense = tensor if tensor.layout == torch.strided else tensor.to_dense()
            flat.view(tensor.shape).copy_(dense)
    return places


def _is_plain(tensor: torch.Tensor) -> bool:
    lazy = tensor.is_conj() or tensor.is_neg()
    return tensor.layout == torch.strided and tensor.is_cpu and tensor.is_contiguous() and not lazy


def _write_through(file: int, tensor: torch.Tensor, offset: int) -> None:
    """Twice as fast as writing to a mapping, which faults at every page."""
    data = memoryview((ctypes.c_char * tensor.nbytes).from_address(tensor.data_ptr()))
    done = 0
    while done < len(data):
        done += os.pwrite(file, data[done : done + (1 << 30)], offset + done)


def same_bits(a: torch.Tensor, b: torch.Tensor) -> bool:
    """Unlike `torch.equal`, this takes a NaN to equal itself."""
    if a.shape != b.shape or a.dtype != b.dtype:
        return False
    return a.numel() == 0 or torch.equal(_bits(a), _bits(b))


def _bits(tensor: torch.Tensor) -> torch.Tensor:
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
