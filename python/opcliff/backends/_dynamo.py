"""Makes torch.compile do its work at once, without running the result or falling back to eager."""

from __future__ import annotations

import contextlib
import re
import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from unittest import mock

import torch
import torch._dynamo
import torch._functorch.config
import torch._inductor.config
from torch._inductor.graph import GraphLowering

from opcliff.backends._devices import cuda_hidden, takes_device
from opcliff.backends._symbolic import Axes

# Dynamo cannot trace it. Marking it here spares eager runs the import of Dynamo.
torch.compiler.assume_constant_result(takes_device)

# Graph caches could hand one model another's code. Kernels are still cached, by their source.
_INDUCTOR = {"compile_threads": 1, "fx_graph_cache": False, "fx_graph_remote_cache": False}
_AUTOGRAD = {"enable_autograd_cache": False, "enable_remote_autograd_cache": False}
_DYNAMO = {
    "suppress_errors": False,
    "capture_scalar_outputs": True,
    "capture_dynamic_output_shape_ops": True,
    "allow_rnn": True,
}
_CALLS = {
    "generated": re.compile(r"^ +(?:cpp_\w+|triton_\w+\.run)\(", re.M),
    "extern": re.compile(r"^ +(?:\w+ = )?extern_kernels\.", re.M),
    "fallback": re.compile(r"^ +(?:\w+ = )?(?:torch\.ops|aten)\.", re.M),
}


@dataclass(frozen=True)
class Compiled:
    call: Callable[..., Any]
    #: The source of each module that Inductor wrote.
    sources: Sequence[str]

    @property
    def placement(self) -> dict[str, int]:
        """Calls of generated kernels, of library kernels, and of eager operators."""
        text = "\n".join(self.sources)
        return {kind: n for kind, call in _CALLS.items() if (n := len(call.findall(text)))}


class _NotYetError(Exception):
    """Ends the first call, between compiling the graph and running it."""


class _HeldBackend:
    """A backend of torch.compile whose graphs refuse to run until it is released."""

    def __init__(self, name: str, settings: Mapping[str, Any]) -> None:
        self.name = name
        self.settings = {**_INDUCTOR, **settings}
        self.sources: list[str] = []
        self.released = False

    def __call__(self, graph: torch.fx.GraphModule, inputs: list[Any]) -> Callable[..., Any]:
        with (
            torch._inductor.config.patch(self.settings),
            torch._functorch.config.patch(_AUTOGRAD),
            mock.patch.object(GraphLowering, "save_output_code", self.sources.append),
        ):
            compiled = torch._dynamo.lookup_backend(self.name)(graph, inputs)

        def call(*args: Any) -> Any:
            if not self.released:
                raise _NotYetError
            return compiled(*args)

        return call


def _entry(model: torch.nn.Module) -> Callable[..., Any]:
    """A function that calls the model, and that raises if it is run without being compiled."""

    def entry(*inputs: torch.Tensor) -> Any:
        if not torch.compiler.is_dynamo_compiling():
            raise RuntimeError("torch.compile left the model to eager; is TorchDynamo disabled?")
        return model(*inputs)

    # Dynamo keeps compiled code, and counts recompilations, by code object.
    return types.FunctionType(entry.__code__.replace(), globals(), closure=entry.__closure__)


@contextlib.contextmanager
def _tracing(device: str) -> Iterator[None]:
    hidden = cuda_hidden() if device == "cpu" else contextlib.nullcontext()
    with hidden, torch._dynamo.config.patch(_DYNAMO):
        yield


def compile_now(
    model: torch.nn.Module,
    inputs: Sequence[torch.Tensor],
    device: str,
    backend_name: str,
    settings: Mapping[str, Any],
    symbolic: Axes = (),
) -> Compiled:
    """Compiles the model as one graph, for these shapes but the symbolic axes. No kernel runs."""
    for tensor, axes in zip(inputs, symbolic, strict=False):
        torch._dynamo.maybe_mark_dynamic(tensor, list(axes))
    backend = _HeldBackend(backend_name, settings)
    with _tracing(device), contextlib.suppress(_NotYetError):
        dynamic = None if symbolic else False
        call = torch.compile(_entry(model), backend=backend, fullgraph=True, dynamic=dynamic)
        call(*inputs)
    backend.released = True

    def recompiling(*args: torch.Tensor) -> Any:
        with _tracing(device):
            return call(*args)

    # A size that Dynamo's guards do not cover is compiled for when it comes.
    return Compiled(recompiling if symbolic else call, backend.sources)
