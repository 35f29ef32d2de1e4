"""A backend that misbehaves on request, so that `opcliff selftest` can see each safeguard act."""

from __future__ import annotations

import ctypes
import time
from collections.abc import Callable
from typing import Any, Literal

import torch
from torch.utils._pytree import tree_leaves

#: Long enough for any limit to act. If none does, the case passes, and the self-test fails.
_SECONDS = 30
#: Beyond the limit that the engine sets for drills.
_BYTES = 2 << 30


def compile(
    program: torch.export.ExportedProgram,
    *,
    drill: Literal["none", "damage", "crash", "hang", "swell"] = "none",
) -> Callable[..., Any]:
    module = program.module()

    def run(*inputs: torch.Tensor) -> Any:
        outputs = module(*inputs)
        if drill == "damage":
            tree_leaves(outputs)[0].view(-1)[-1] += 1
        if drill == "crash":
            ctypes.string_at(8)
        held = b"x" * _BYTES if drill == "swell" else b""
        if held or drill == "hang":
            time.sleep(_SECONDS)
        return outputs

    return run
