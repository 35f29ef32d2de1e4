"""AOTInductor: an exported program, compiled ahead of time into a package, and loaded from that."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from opcliff.backends.base import (
    DYNAMIC_SHAPES,
    STRICT,
    Adapter,
    Device,
    Loaded,
    Option,
    Runtime,
)
from opcliff.backends.common import inductor_tools
from opcliff.backends.common.torch_kernels import PRECISIONS
from opcliff.backends.projects import PYTORCH, owners
from opcliff.torchkit.errors import UnavailableError

if TYPE_CHECKING:
    import torch

_LEVELS: dict[str, dict[str, Any]] = {"unfused": inductor_tools.UNFUSED, "full": {}}

#: A program's assertions on devices compare their indices too.
_FIRST_GPU = "cuda:0"
_REPRO_MOVE = """\
    from torch.export.passes import move_to_device_pass

    for node in program.graph.nodes:  # The pass moves only a factory that names a device.
        schema = getattr(node.target, "_schema", None)
        if schema and any(each.name == "device" and each.kwarg_only for each in schema.arguments):
            node.update_kwarg("device", DEVICE)
    program = move_to_device_pass(program, DEVICE)
"""


@dataclass(frozen=True)
class Package:
    """A `.pt2` file, which is removed with this object."""

    folder: tempfile.TemporaryDirectory[str]

    @property
    def path(self) -> str:
        return str(Path(self.folder.name, "model.pt2"))


def _give_inputs(program: Any, inputs: Sequence[torch.Tensor]) -> None:
    """Puts back the gaps and offsets of the inputs, which moving a program to a device drops.

    The compiler reads them from the graph. If it took an input for aligned, the package would
    work on a copy of it.
    """
    program.example_inputs = tuple(inputs), {}
    nodes = {node.name: node for node in program.graph.find_nodes(op="placeholder")}
    for name, x in zip(program.graph_signature.user_inputs, inputs, strict=True):
        if isinstance(x, int) or (x.is_contiguous() and x.storage_offset() == 0):
            continue
        traced = nodes[name].meta["val"]
        if all(isinstance(size, int) for size in traced.shape):
            nodes[name].meta["val"] = traced.fake_mode.from_tensor(x, static_shapes=True)


class Aoti(Adapter):
    writes_inputs = True
    has_torch_tensors = True
    trains = False
    compiles_cpp = True
    matches_fx = True
    lacks = re.compile(inductor_tools.LACKS + r"|is not supported in AOT|AOTI does not support")

    def setup(self) -> None:
        inductor_tools.prepare(self.target.device)
        # Import Dynamo before `cuda_hidden` patches torch.cuda, or it would keep the stand-ins.
        import torch._dynamo

        from opcliff.torchkit import fork_safety

        fork_safety.forbid_progress_thread()
        with fork_safety.cuda_hidden():
            import torch._inductor.compile_fx  # noqa: F401

    def warm_up(self, model: torch.nn.Module, inputs: Sequence[torch.Tensor]) -> None:
        # A compilation would take far longer than what it warms.
        super().export(model, inputs).run_decompositions()
        if self.target.device == "cpu":
            inductor_tools.describe_compiler()

    def probe(self) -> dict[str, str]:
        facts = inductor_tools.describe(self.target.device)
        if self.target.device == "cpu":
            return facts
        from torch.utils import cpp_extension

        if cpp_extension.CUDA_HOME is None and cpp_extension.ROCM_HOME is None:
            raise UnavailableError("AOTInductor needs the CUDA toolkit; name it in CUDA_HOME")
        return facts | inductor_tools.describe_compiler()

    def export(self, model: torch.nn.Module, inputs: Sequence[torch.Tensor]) -> Any:
        from torch.export.passes import move_to_device_pass

        from opcliff.backends.common.torch_device import takes_device
        from opcliff.torchkit import devices

        device = self.target.device
        if device == "cpu":
            return super().export(model, inputs)
        with devices.watching(device):
            program = super().export(model, inputs)
            # The pass moves only a factory that names a device.
            for node in program.graph.nodes:
                if takes_device(node.target):
                    node.update_kwarg("device", _FIRST_GPU)
            program = move_to_device_pass(program, _FIRST_GPU)
            _give_inputs(program, devices.move_inputs(inputs, device))
        return program

    def convert(self, program: Any, inputs: Sequence[torch.Tensor]) -> Package:
        import torch._inductor

        from opcliff.torchkit import devices

        package = Package(tempfile.TemporaryDirectory(prefix="aoti-"))
        with (
            devices.watching(self.target.device),
            devices.float32_precision(),
            inductor_tools.without(self.options["without"]),
        ):
            torch._inductor.aoti_compile_and_package(
                program, package_path=package.path, inductor_configs=dict(self._settings())
            )
        return package

    def load(self, converted: Package) -> Loaded:
        import torch._inductor
        from torch.utils._pytree import tree_leaves

        from opcliff.backends.common import torch_device
        from opcliff.torchkit import devices

        with devices.watching(self.target.device):
            package = torch._inductor.aoti_load_package(converted.path)

        def call(*inputs: torch.Tensor) -> list[torch.Tensor]:
            # A package gives None for a result that it has lost.
            return [each for each in tree_leaves(package(*inputs)) if each is not None]

        return torch_device.on_device(call, None, self.target.device, devices.float32_precision)

    def repro_values(self, symbolic: bool) -> Mapping[str, str]:
        settings = self._settings()
        return {
            "device": repr("cpu" if self.target.device == "cpu" else _FIRST_GPU),
            "move": "" if self.target.device == "cpu" else _REPRO_MOVE,
            "strict": repr(self.flag("strict")),
            "settings": f", inductor_configs={settings!r}" if settings else "",
            "without": inductor_tools.repro_without(self.options["without"]),
        }

    def _settings(self) -> dict[str, Any]:
        return _LEVELS[self.options["optimization"]]


RUNTIME = Runtime(
    name="aoti",
    title="AOTInductor",
    adapter=Aoti,
    variables=("AOTI_*", "AOT_INDUCTOR_*"),
    devices={
        "cpu": Device(PRECISIONS),
        "cuda": Device(PRECISIONS, platforms=("linux",), accelerator=True),
    },
    options={
        "optimization": Option("full", tuple(_LEVELS), "how much is fused", level=True),
        "without": inductor_tools.WITHOUT,
        "strict": STRICT,
        "dynamic_shapes": DYNAMIC_SHAPES,
    },
    pack=32,
    maps_inputs=True,
    projects=owners(PYTORCH, PYTORCH),
)
