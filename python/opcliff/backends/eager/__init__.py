"""Eager PyTorch, on the CPU or on a GPU."""

from __future__ import annotations

import contextlib
import os
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from opcliff.backends.base import Adapter, Device, Loaded, Option, Runtime, switch
from opcliff.backends.common.torch_kernels import PRECISIONS, TORCH_LACKS
from opcliff.backends.projects import PYTORCH, owners

if TYPE_CHECKING:
    import torch

#: How an MPS kernel warns that it has left the work to the CPU.
_CPU_FALLBACK = r"fall(ing)? back (to|on) (run on the )?CPU"
#: The further ways in which MPS kernels decline an operator, dtype, rank or size.
_MPS_LACKS = re.compile(
    r"not (currently )?(implemented|supported)\b.*\b(on|by|for|with|at) (the )?MPS"
    r"|MPS\w* (\w+ )?(does(n't| not)|only|currently) supports?"
    r"|MPS supports tensors with dimensions <="
    r"|MPS backend but it does not have support for that dtype"
    r"|_mps:? (is )?(not implemented|only (implemented|supports)|handles only|unsupported)"
    r"|only (strided tensors are|scalar values|up to 16-dim tensors) supported"
    r"|on MPS only supports|only available from macOS"
    rf"|can't be computed using 32-bit iterator|{_CPU_FALLBACK}",
    re.IGNORECASE,
)


class Eager(Adapter):
    writes_inputs = True
    exports = False
    has_torch_tensors = True
    lacks = re.compile(TORCH_LACKS)

    def setup(self) -> None:
        if self.target.device == "mps":
            os.environ["PYTORCH_ENABLE_MPS_FALLBACK"] = "0"
        import opcliff.backends.common.torch_device  # noqa: F401

    def probe(self) -> dict[str, str]:
        from opcliff.torchkit import devices

        return devices.describe(self.target.device)

    def export(self, model: torch.nn.Module, inputs: Sequence[torch.Tensor]) -> torch.nn.Module:
        return model

    def load(self, converted: torch.nn.Module) -> Loaded:
        from opcliff.backends.common import torch_device
        from opcliff.torchkit import devices

        device = self.target.device
        with devices.watching(device):
            model = torch_device.move_model(converted, device)
        return torch_device.on_device(model, model, device, self._scope)

    def unsupported(self, error: BaseException, text: str) -> bool:
        on_mps = self.target.device == "mps" and bool(_MPS_LACKS.search(text))
        return on_mps or super().unsupported(error, text)

    @contextlib.contextmanager
    def _scope(self) -> Iterator[None]:
        import torch

        from opcliff.torchkit import devices

        with contextlib.ExitStack() as stack:
            stack.enter_context(devices.float32_precision(self.options["matmul_precision"]))
            if self.flag("autocast"):
                stack.enter_context(torch.autocast(self.target.device))
            if self.target.device == "mps":
                stack.enter_context(_refusing_cpu_fallback())
            yield

    def repro_values(self, symbolic: bool) -> Mapping[str, str]:
        from opcliff.backends.common import torch_device

        precision = self.options["matmul_precision"]
        scopes = ["torch.autocast(DEVICE)"] if self.flag("autocast") else []
        return torch_device.repro_values(self.target.device, *scopes) | {
            "matmul_precision": repr(precision),
            "tf32": repr(precision != "highest"),
        }


@contextlib.contextmanager
def _refusing_cpu_fallback() -> Iterator[None]:
    """Some MPS operators move to the CPU whatever the environment says, and only warn, once."""
    import torch

    before = torch.is_warn_always_enabled()
    torch.set_warn_always(True)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", f"(?s).*{_CPU_FALLBACK}")
            yield
    finally:
        torch.set_warn_always(before)


RUNTIME = Runtime(
    name="torch",
    title="PyTorch eager",
    adapter=Eager,
    variables=("MTL_*",),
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
    projects=owners(PYTORCH, PYTORCH),
)
