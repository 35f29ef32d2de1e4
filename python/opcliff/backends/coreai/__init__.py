"""Apple's Core AI: its converter, and then its bundled interpreter or the runtime of macOS."""

from __future__ import annotations

import os
import platform
import re
import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from opcliff.backends.base import DYNAMIC_SHAPES, STRICT, Adapter, Device, Loaded, Runtime
from opcliff.backends.projects import APPLE, on_github, owners
from opcliff.torchkit.errors import UnavailableError

if TYPE_CHECKING:
    import torch

    from opcliff.backends.coreai.program import Converted

#: For each device of macOS's own runtime: how it is asked for, and its name in a compute plan.
_SYSTEM = {
    "oscpu": ("cpu_only()", ""),
    "gpu": ("from_preferred_compute_unit_kind(ComputeUnitKind.gpu())", "GPU"),
    "ane": ("from_preferred_compute_unit_kind(ComputeUnitKind.neural_engine())", "NEURAL_ENGINE"),
}
_DTYPES = {"int64": ("int32",), "float64": ("float32",)}


class CoreAi(Adapter):
    lacks = re.compile(
        r"contains (unsupported ATen|non-decomposed) ops|[Uu]nsupported (op|dtype|arg type|ATen)"
        r"|(is|are) not (yet )?supported|[Oo]nly .{1,80} supported|only supports"
        r"|Kind\.unsupportedType|KeyError: torch\.\w+$|No .{1,40} is supported|requires \dD input"
    )
    decomposes = True

    def setup(self) -> None:
        # The package reads these once, as it is imported.
        chosen, other = self._variables()
        os.environ[chosen] = "1"
        os.environ.pop(other, None)
        with warnings.catch_warnings():
            # It takes a build tag, such as that of "2.13.0+cpu", for a later version.
            warnings.filterwarnings("ignore", "coreai-torch has only been validated")
            import opcliff.backends.coreai.program  # noqa: F401

    def warm_up(self, model: torch.nn.Module, inputs: Sequence[torch.Tensor]) -> None:
        from opcliff.backends.coreai.program import decompose

        # Stop before the converter, whose MLIR context starts threads that a fork would lose.
        decompose(self.export(model, inputs))

    def probe(self) -> dict[str, str]:
        from coreai.runtime import SpecializationOptions

        from opcliff.backends.common.coreml_support import describe_hardware

        if self.target.device == "cpu":
            return {"runtime": "the bundled interpreter"}
        if not SpecializationOptions.is_supported():
            raise UnavailableError(
                f"macOS has Core AI from version 27, and this is {platform.mac_ver()[0]}; "
                "coreai_cpu_fp32 runs Apple's interpreter"
            )
        return describe_hardware()

    def convert(self, program: Any, inputs: Sequence[torch.Tensor]) -> Converted:
        from opcliff.backends.coreai.program import convert

        return convert(program)

    def load(self, converted: Converted) -> Loaded:
        from opcliff.backends.coreai import execution

        if self.target.device == "cpu":
            return Loaded(execution.load(converted, None))
        options = execution.specialization(self.target.device)
        loaded = Loaded(execution.load(converted, options))
        loaded.placement = execution.planned_devices(converted, options)
        if wanted := _SYSTEM[self.target.device][1]:
            loaded.on_device = [wanted in loaded.placement] * len(converted.outputs)
        return loaded

    def repro_values(self, symbolic: bool) -> Mapping[str, str]:
        system = _SYSTEM.get(self.target.device)
        return {
            "variable": self._variables()[0],
            "imports": "ComputeUnitKind, NDArray, SpecializationOptions" if system else "NDArray",
            "options": f"SpecializationOptions.{system[0]}" if system else "",
            "strict": repr(self.flag("strict")),
        }

    def _variables(self) -> tuple[str, str]:
        """The one that chooses this device's runtime, and the one that chooses the other."""
        local, system = "USE_LOCAL_COREAI", "USE_OS_COREAI"
        return (local, system) if self.target.device == "cpu" else (system, local)


_PROJECT = on_github("coreai-torch", "apple/coreai-torch")

RUNTIME = Runtime(
    name="coreai",
    title="Core AI",
    adapter=CoreAi,
    variables=("COREAI*", "MTL_*"),
    devices={
        # The interpreter comes with the converter, and has no tracker of its own.
        "cpu": Device(
            ("fp32", "fp16", "bf16"), dtypes=_DTYPES, projects=owners(_PROJECT, _PROJECT)
        ),
        **{
            # A compute plan does not say which output a device has worked on.
            name: Device(
                platforms=("darwin",),
                accelerator=True,
                dtypes=_DTYPES,
                unpacked_on=("darwin",) if planned else (),
            )
            for name, (_, planned) in _SYSTEM.items()
        },
    },
    packages=("coreai-torch", "coreai-core"),
    extra="coreai",
    options={"strict": STRICT, "dynamic_shapes": DYNAMIC_SHAPES},
    pack=64,
    projects=owners(_PROJECT, APPLE),
)
