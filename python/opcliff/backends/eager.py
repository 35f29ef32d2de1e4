"""Eager PyTorch, on the CPU or on a GPU."""

from __future__ import annotations

import contextlib
import os
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from opcliff.backends.base import Adapter, Device, Loaded, Option, Runtime, switch

if TYPE_CHECKING:
    import torch

PRECISIONS = ("fp32", "fp16", "bf16")
#: How torch's kernels, on any device, decline an operator, dtype or rank.
TORCH_LACKS = (
    r"not implemented for '\w+'"
    r"|Could not run '[\w:.]+' with arguments from"
    r"|not currently (implemented for|supported on) the MPS"
    r"|MPS (framework |backend |device )?does(n't| not) support"
    r"|not supported (on|by|for) MPS"
    r"|[Uu]nsupported dtype"
    r"|Low precision dtypes not supported"
    r"|cuFFT only supports dimensions whose sizes are powers of two"
)


class Eager(Adapter):
    writes_inputs = True
    exports = False
    lacks = re.compile(TORCH_LACKS)
    repro_template = "eager.py.in"

    def setup(self) -> None:
        if self.target.device == "mps":
            os.environ["PYTORCH_ENABLE_MPS_FALLBACK"] = "0"
        import opcliff.backends._devices  # noqa: F401

    def probe(self) -> dict[str, str]:
        from opcliff.backends import _devices

        return _devices.describe(self.target.device)

    def export(self, model: torch.nn.Module, inputs: Sequence[torch.Tensor]) -> torch.nn.Module:
        return model

    def load(self, converted: torch.nn.Module) -> Loaded:
        from opcliff.backends import _devices

        device = self.target.device
        with _devices.watching(device):
            model = _devices.move_model(converted, device)
        return _devices.on_device(model, device, self._scope)

    @contextlib.contextmanager
    def _scope(self) -> Iterator[None]:
        import torch

        from opcliff.backends import _devices

        with contextlib.ExitStack() as stack:
            stack.enter_context(_devices.float32_precision(self.options["matmul_precision"]))
            if self.flag("autocast"):
                stack.enter_context(torch.autocast(self.target.device))
            if self.target.device == "mps":
                stack.enter_context(_refusing_cpu_fallback())
            yield

    def repro_values(self) -> Mapping[str, str]:
        from opcliff.backends import _devices

        precision = self.options["matmul_precision"]
        return _devices.repro_values(self.target.device) | {
            "matmul_precision": repr(precision),
            "tf32": repr(precision != "highest"),
            "autocast": ", torch.autocast(DEVICE)" if self.flag("autocast") else "",
        }


@contextlib.contextmanager
def _refusing_cpu_fallback() -> Iterator[None]:
    """Some MPS operators move to the CPU whatever the environment says, and only warn, once."""
    import torch

    before = torch.is_warn_always_enabled()
    torch.set_warn_always(True)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", ".*will fall back to run on the CPU")
            yield
    finally:
        torch.set_warn_always(before)


RUNTIME = Runtime(
    name="torch",
    title="PyTorch eager",
    adapter=Eager,
    devices={
        "cpu": Device(PRECISIONS),
        "cuda": Device(PRECISIONS, accelerator=True),
        "mps": Device(PRECISIONS, platforms=("darwin",), accelerator=True),
    },
    options={
        "autocast": switch(False, "run under torch.autocast"),
        "matmul_precision": Option(
            "highest",
            ("highest", "high", "medium"),
            "precision of float32 matrix products; below highest, TF32 is allowed",
        ),
    },
    pack=1,
    maps_inputs=True,
)
