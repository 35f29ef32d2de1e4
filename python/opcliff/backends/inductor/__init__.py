"""torch.compile, with TorchInductor behind it."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from opcliff.backends.base import Adapter, Device, Loaded, Option, Runtime
from opcliff.backends.common import inductor_tools
from opcliff.backends.common.torch_kernels import PRECISIONS
from opcliff.backends.projects import PYTORCH, owners

if TYPE_CHECKING:
    import torch

    from opcliff.backends.inductor.dynamo import Compiled

#: For each level, the backend of torch.compile and Inductor's settings.
LEVELS: dict[str, tuple[str, dict[str, Any]]] = {
    "eager": ("eager", {}),
    "decomposed": ("aot_eager_decomp_partition", {}),
    "unfused": ("inductor", inductor_tools.UNFUSED),
    "full": ("inductor", {}),
}
#: A first call at other sizes, so that the call that is judged runs code with symbolic sizes.
_REPRO_COMPILE_SYMBOLIC = """\
    examples = examples_like([x.to(DEVICE) for x in inputs])
    for x, axes in zip(examples, SYMBOLIC):
        torch._dynamo.maybe_mark_dynamic(x, list(axes))
    run_backend(examples)
"""


class Inductor(Adapter):
    writes_inputs = True
    exports = False
    has_torch_tensors = True
    lacks = re.compile(
        inductor_tools.LACKS
        # A graph break, other than for an error in an operator's shape function.
        + r"|\bUnsupported: (?!.*fake tensor)"
    )
    compiles_cpp = True
    matches_fx = True

    def setup(self) -> None:
        inductor_tools.prepare(self.target.device)
        # Import Dynamo before `cuda_hidden` patches torch.cuda, or it would keep the stand-ins.
        import torch._dynamo  # noqa: F401

        from opcliff.torchkit import fork_safety

        fork_safety.forbid_progress_thread()
        with fork_safety.cuda_hidden():
            import opcliff.backends.inductor.dynamo  # noqa: F401

    def warm_up(self, model: torch.nn.Module, inputs: Sequence[torch.Tensor]) -> None:
        from opcliff.torchkit.shortcut_switch import SWITCH

        if self.target.device == "cpu":
            inductor_tools.describe_compiler()
            SWITCH.check(lambda: self.convert(model, inputs).call(*inputs).tolist())

    def probe(self) -> dict[str, str]:
        return inductor_tools.describe(self.target.device)

    def export(self, model: torch.nn.Module, inputs: Sequence[torch.Tensor]) -> torch.nn.Module:
        return model

    def convert(self, program: torch.nn.Module, inputs: Sequence[torch.Tensor]) -> Compiled:
        from opcliff.backends.common import torch_device
        from opcliff.backends.inductor import dynamo
        from opcliff.torchkit import devices, symbolic_shapes
        from opcliff.torchkit.calling import calling_of

        device = self.target.device
        backend, settings = LEVELS[self.options["optimization"]]
        with devices.watching(device), inductor_tools.without(self.options["without"]):
            model = torch_device.move_model(program, device)
            axes, calling = symbolic_shapes.axes_of(program), calling_of(program)
            if not calling.plain:
                return dynamo.compile_as_called(model, calling, device, backend, settings, axes)
            moved = devices.move_inputs(inputs, device)
            with devices.float32_precision(), torch_device.factories_on(device):
                return dynamo.compile_now(
                    model, moved, device, backend, settings, axes, calling.pack
                )

    def load(self, converted: Compiled) -> Loaded:
        from opcliff.backends.common import torch_device
        from opcliff.torchkit import devices

        @contextlib.contextmanager
        def scope() -> Iterator[None]:
            without = inductor_tools.without(self.options["without"])
            with devices.float32_precision(), without, converted.scope():
                yield

        loaded = torch_device.on_device(converted.call, converted.model, self.target.device, scope)
        loaded.placement = converted.placement
        loaded.on_device = converted.compiled_any
        return loaded

    def repro_values(self, symbolic: bool) -> Mapping[str, str]:
        from opcliff.backends.common import torch_device

        backend, settings = LEVELS[self.options["optimization"]]
        arguments = f", backend={backend!r}" if backend != "inductor" else ""
        arguments += f", options={settings!r}" if settings else ""
        return torch_device.repro_values(self.target.device) | {
            "arguments": arguments,
            "without": inductor_tools.repro_without(self.options["without"]),
            "compile_symbolic": _REPRO_COMPILE_SYMBOLIC if symbolic else "",
        }


RUNTIME = Runtime(
    name="inductor",
    title="TorchInductor",
    adapter=Inductor,
    variables=("INDUCTOR_*", "TRITON_*"),
    devices={
        "cpu": Device(PRECISIONS),
        "cuda": Device(PRECISIONS, platforms=("linux",), accelerator=True),
    },
    options={
        "optimization": Option("full", tuple(LEVELS), "how much of the compiler runs", level=True),
        "without": inductor_tools.WITHOUT,
    },
    pack=32,
    maps_inputs=True,
    projects=owners(PYTORCH, PYTORCH),
)
