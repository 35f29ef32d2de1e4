"""Makes torch.compile do its work at once, and never fall back to eager.

torch.compile waits for the first call. The shortcut here stops that call before any kernel runs,
and reads the generated code. Without it, a copy of the model is called instead.
"""

from __future__ import annotations

import contextlib
import copy
import importlib
import re
import types
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from unittest import mock

import torch
import torch._dynamo

from opcliff.backends.common.torch_device import takes_device
from opcliff.backends.inductor.joint_build import kernels_built_together
from opcliff.torchkit.calling import Calling
from opcliff.torchkit.fork_safety import cuda_hidden
from opcliff.torchkit.shortcut_switch import SHORTCUT_FILES, SWITCH
from opcliff.torchkit.symbolic_shapes import Axes

SHORTCUT_FILES.add(__file__)

# Dynamo cannot trace `takes_device`. A decorator on it would make eager backends import Dynamo.
torch.compiler.assume_constant_result(takes_device)

# Graph caches are off, as a wrong hit would run another model's code. Kernels are still cached.
_CONFIGS: dict[str, dict[str, object]] = {
    "torch._inductor.config": {
        "compile_threads": 1,
        "fx_graph_cache": False,
        "fx_graph_remote_cache": False,
    },
    "torch._functorch.config": {
        "enable_autograd_cache": False,
        "enable_remote_autograd_cache": False,
    },
    "torch._dynamo.config": {
        "suppress_errors": False,
        "capture_scalar_outputs": True,
        "capture_dynamic_output_shape_ops": True,
        "allow_rnn": True,
    },
}
#: However many calls a model gets, each that its guards reject is compiled for.
_RECOMPILES = {"recompile_limit": 1 << 20, "accumulated_recompile_limit": 1 << 20}

_CALLS = {
    "generated": re.compile(r"^ +(?:cpp_\w+|triton_\w+\.run)\(", re.M),
    "extern": re.compile(r"^ +(?:\w+ = )?extern_kernels\.", re.M),
    "fallback": re.compile(r"^ +(?:\w+ = )?(?:torch\.ops|aten)\.", re.M),
}


@dataclass(frozen=True)
class Compiled:
    call: Callable[..., Any]
    #: The source of each module that Inductor wrote. Only the shortcut can read them.
    sources: Sequence[str]
    model: torch.nn.Module
    #: What each call and backward pass runs inside, if either may compile.
    scope: Callable[[], contextlib.AbstractContextManager[object]] = contextlib.nullcontext
    #: For a user's module, which may run partly in eager mode: whether any of it was compiled.
    compiled_any: list[bool] | None = None

    @property
    def placement(self) -> dict[str, int]:
        """Calls of generated kernels, of library kernels, and of eager operators."""
        text = "\n".join(self.sources)
        return {kind: n for kind, call in _CALLS.items() if (n := len(call.findall(text)))}


class _NotYetError(Exception):
    """Ends the first call, between compiling the graph and running it."""


class _HeldBackend:
    """A backend of torch.compile whose graphs refuse to run until it is released."""

    def __init__(self, name: str, settings: Mapping[str, Any], pack: bool) -> None:
        self.name = name
        self.pack = pack
        self.settings = dict(settings)
        self.sources: list[str] = []
        self.released = False

    def __call__(self, graph: torch.fx.GraphModule, inputs: list[Any]) -> Callable[..., Any]:
        from torch._inductor import config
        from torch._inductor.graph import GraphLowering

        with (
            _configured(),
            config.patch(self.settings),
            mock.patch.object(GraphLowering, "save_output_code", self.sources.append),
            kernels_built_together() if self.pack else contextlib.nullcontext(),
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
def _configured(configs: Mapping[str, Mapping[str, object]] = _CONFIGS) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for module, settings in configs.items():
            config = importlib.import_module(module)
            # Settings come and go between releases, and patching an unknown one raises.
            known = {name: value for name, value in settings.items() if hasattr(config, name)}
            stack.enter_context(config.patch(known))
        yield


@contextlib.contextmanager
def _tracing(device: str) -> Iterator[None]:
    hidden = cuda_hidden() if device == "cpu" else contextlib.nullcontext()
    with hidden, _configured():
        yield


def _mark(inputs: Sequence[torch.Tensor], symbolic: Axes) -> None:
    for tensor, axes in zip(inputs, symbolic, strict=False):
        if axes:
            torch._dynamo.maybe_mark_dynamic(tensor, list(axes))


def _compile_on_call(
    model: torch.nn.Module, device: str, backend: str, settings: Mapping[str, Any], symbolic: Axes
) -> Callable[..., Any]:
    with _tracing(device):
        compiled = torch.compile(
            _entry(model),
            backend=backend,
            options=dict(settings) or None,
            fullgraph=True,
            dynamic=None if symbolic else False,
        )
    first = True

    def call(*inputs: torch.Tensor) -> Any:
        nonlocal first
        if first:
            _mark(inputs, symbolic)
        # Later calls may be timed, and with fixed shapes they compile nothing.
        scope = _tracing(device) if first or symbolic else contextlib.nullcontext()
        first = False
        with scope:
            return compiled(*inputs)

    return call


def compile_now(
    model: torch.nn.Module,
    inputs: Sequence[torch.Tensor],
    device: str,
    backend_name: str,
    settings: Mapping[str, Any],
    symbolic: Axes = (),
    pack: bool = False,
) -> Compiled:
    """Compiles the model as one graph, for these shapes but the symbolic axes."""
    if not SWITCH.take():
        # The copy's call brings out the compiler's errors, and leaves the model's state alone.
        _compile_on_call(copy.deepcopy(model), device, backend_name, settings, symbolic)(*inputs)
        return Compiled(
            _compile_on_call(model, device, backend_name, settings, symbolic), (), model
        )
    _mark(inputs, symbolic)
    backend = _HeldBackend(backend_name, settings, pack)
    with _tracing(device), contextlib.suppress(_NotYetError):
        dynamic = None if symbolic else False
        call = torch.compile(_entry(model), backend=backend, fullgraph=True, dynamic=dynamic)
        call(*inputs)
    backend.released = True

    def recompiling(*args: torch.Tensor) -> Any:
        with _tracing(device):
            return call(*args)

    # A size that Dynamo's guards do not cover is compiled for when it comes.
    return Compiled(recompiling if symbolic else call, backend.sources, model)


def compile_as_called(
    model: torch.nn.Module,
    calling: Calling,
    device: str,
    backend_name: str,
    settings: Mapping[str, Any],
    symbolic: Axes,
) -> Compiled:
    """Leaves the compiling to the calls, with the guards and recompilations that a user would get.

    A user's own module gets TorchDynamo's defaults too, and so may break its graph.
    """
    # TorchDynamo remembers which sizes have changed, by the place in the source.
    torch.compiler.reset()
    dynamo = {} if calling.users_module else _CONFIGS["torch._dynamo.config"]
    # The graph caches are on, as a recompilation goes through them. The tag keeps other models out.
    configs: dict[str, Mapping[str, object]] = {
        "torch._inductor.config": {
            "compile_threads": 1,
            "fx_graph_remote_cache": False,
            **settings,
        },
        "torch._functorch.config": {"enable_remote_autograd_cache": False},
        "torch._dynamo.config": {**dynamo, "suppress_errors": False, **_RECOMPILES},
        "torch.compiler.config": {"cache_key_tag": uuid.uuid4().hex},
    }
    compiled_any = [False]

    def backend(graph: torch.fx.GraphModule, inputs: list[Any]) -> Any:
        compiled_any[0] = True
        return torch._dynamo.lookup_backend(backend_name)(graph, inputs)

    @contextlib.contextmanager
    def scope() -> Iterator[None]:
        with cuda_hidden() if device == "cpu" else contextlib.nullcontext(), _configured(configs):
            yield

    compiled: Callable[..., Any] = model
    with scope():
        if calling.users_module:
            wrapper = model.get_submodule(calling.users_module)
            vars(wrapper)["call"] = torch.compile(wrapper.get_submodule("module"), backend=backend)
        else:
            compiled = torch.compile(_entry(model), backend=backend, fullgraph=True)

    def call(*inputs: torch.Tensor) -> Any:
        if not compiled_any[0]:
            _mark(inputs, symbolic)
        return compiled(*inputs)

    return Compiled(call, (), model, scope, compiled_any if calling.users_module else None)
