"""Runs the kernel of a case that `opcliff kernel` has made, between guard bands."""

from __future__ import annotations

import contextlib
import functools
import importlib.metadata
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from opcliff.backends.base import Adapter, Device, Loaded, Runtime

if TYPE_CHECKING:
    import torch


class Kernel(Adapter):
    writes_inputs = True
    takes_float32 = True
    exports = False
    has_torch_tensors = True
    runs_kernels = True

    def setup(self) -> None:
        from opcliff.torchkit.interpreter import interpret_triton

        if self.target.device == "cpu":
            interpret_triton()
        # Guards import it at their first use, which would cost each new worker a second.
        import torch._dynamo  # noqa: F401

    def probe(self) -> dict[str, str]:
        from opcliff.torchkit import devices

        facts = devices.describe(self.target.device)
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            facts["triton"] = importlib.metadata.version("triton")
        return facts

    def export(self, model: torch.nn.Module, inputs: Sequence[torch.Tensor]) -> torch.nn.Module:
        return model

    def load(self, converted: torch.nn.Module) -> Loaded:
        from opcliff.backends.common.arrays import flatten
        from opcliff.torchkit import devices
        from opcliff.torchkit.guards import Guards

        device = self.target.device
        (side,) = converted.to(device).children()

        def run(inputs: Sequence[torch.Tensor]) -> Sequence[torch.Tensor]:
            with devices.watching(device):
                return flatten(converted(*inputs))

        guards = functools.partial(Guards, vars(side)["settings"].get("clean", ""))
        scope = functools.partial(devices.watching, device)
        return Loaded(run, device=device, module=converted, scope=scope, guards=guards)

    def unsupported(self, error: BaseException, text: str) -> bool:
        """An exception is how a kernel states its limits."""
        return True

    def repro_values(self, symbolic: bool) -> Mapping[str, str]:
        interprets = 'os.environ.setdefault("TRITON_INTERPRET", "1")\n'
        on_cpu = self.target.device == "cpu"
        return {"device": repr(self.target.device), "interpreter": interprets * on_cpu}


#: Each is the finest precision that results are held to.
_PRECISIONS = ("fp64", "fp32")

RUNTIME = Runtime(
    name="kernel",
    title="A kernel",
    adapter=Kernel,
    variables=("TRITON_INTERPRET",),
    devices={
        "cpu": Device(_PRECISIONS),
        "cuda": Device((*_PRECISIONS, "tf32"), accelerator=True),
        "mps": Device(("fp32",), platforms=("darwin",), accelerator=True),
    },
    pack=1,
    cacheable=False,
    maps_inputs=True,
)
