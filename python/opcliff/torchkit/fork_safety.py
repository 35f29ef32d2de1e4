"""Keeps a process fit to be forked, which it is not once it has started CUDA or a thread."""

from __future__ import annotations

import contextlib
import importlib
from collections.abc import Iterator
from unittest import mock

import torch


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
