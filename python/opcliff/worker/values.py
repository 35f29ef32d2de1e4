"""Runs a case's steps one by one in eager PyTorch. The case is unrolled; see src/graph/calls.h."""

from __future__ import annotations

import contextlib
import functools
import operator
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from opcliff.capture.flattening import PLAIN
from opcliff.torchkit import gradients, kernel_pair, layouts, shared
from opcliff.worker import opaque, regions
from opcliff.worker.channel import Json
from opcliff.worker.errors import MalformedCaseError
from opcliff.worker.inputs import Given
from opcliff.worker.program import (
    Program,
    arguments,
    build_module,
    decode,
    find_operator,
    kernel_settings,
    leaves,
)
from opcliff.worker.tracing import Caller, Intercept
from opcliff.worker.traits import Traits
from opcliff.worker.unaliasing import call_written_out

_KEEP, _GRADIENTS = "opcliff::keep", "opcliff::gradients"


@dataclass
class Outputs:
    """Flat tensors; and for each, the reference that it is from, and where it lay."""

    tensors: list[torch.Tensor] = field(default_factory=list)
    sources: list[Any] = field(default_factory=list)
    views: list[Any] = field(default_factory=list)
    #: For each, the position of its reference among those asked for.
    origins: list[int] = field(default_factory=list)


class _Built:
    """A step's module, which all the calls share, and how its weights were at first."""

    def __init__(self, module: torch.nn.Module) -> None:
        self.module = module
        self._buffers = {name: each.detach().clone() for name, each in module.named_buffers()}
        self._versions = {name: (each, each._version) for name, each in self._weights().items()}

    def _weights(self) -> dict[str, torch.Tensor]:
        return {**dict(self.module.named_buffers()), **dict(self.module.named_parameters())}

    def every_weight(self) -> list[torch.Tensor]:
        """With those that the module has put others in the place of."""
        return [*self._weights().values(), *(first for first, _ in self._versions.values())]

    def written(self) -> list[str]:
        # Batch norm writes without counting, and a module may put a new tensor in a buffer's place.
        now = self._weights()
        return [
            name
            for name, (first, version) in self._versions.items()
            if name in now
            and (
                first._version != version
                or (name in self._buffers and not shared.same_bits(now[name], self._buffers[name]))
            )
        ]


@contextlib.contextmanager
def default_dtype(dtype: torch.dtype) -> Iterator[None]:
    earlier = torch.get_default_dtype()
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(earlier)


def tracked_in(case: Json) -> list[str] | None:
    """The inputs that the case differentiates; None if it has no backward pass."""
    passes = [step for step in case["steps"] if step.get("op") == _GRADIENTS]
    return [each["ref"][0] for step in passes for each in step["args"][1]] if passes else None


class Values(dict[str, Any]):
    """A case's inputs, and the results of its steps so far. On "meta", it starts with no input."""

    def __init__(self, program: Program, traits: Traits, device: str = "cpu") -> None:
        tracked = tracked_in(program.case)
        self._trains = tracked is not None
        inputs = program.inputs
        names = () if device == "meta" else inputs.entries
        with torch.set_grad_enabled(self._trains):
            self._given = Given(inputs, names, tracked=tracked or (), written=inputs.arguments)
        super().__init__(self._given)
        self._program, self._device = program, device
        self._modules: dict[str, _Built] = {}
        self.traits = traits
        #: In words, each part of a module's result that no backend returns to be compared.
        self.uncompared: list[str] = []
        #: What a backward pass gives the gradients of, in order.
        self.differentiated: list[str] = []

    def lookup(self, name: str, index: int) -> Any:
        if name not in self:
            step, _, weight = name.partition(".")
            return operator.attrgetter(weight)(self._modules[step].module)
        value = self[name]
        if index < 0:
            return value
        if not isinstance(value, (list, tuple)) or index >= len(value):
            count = len(value) if isinstance(value, (list, tuple)) else 1
            raise MalformedCaseError(
                f"${name}.{index} does not exist: {name} has {count} result(s)"
            )
        return value[index]

    def written_in_modules(self) -> list[str]:
        return [f"{step}.{name}" for step, own in self._modules.items() for name in own.written()]

    def run(self, step: Json, caller: Caller) -> None:
        with torch.set_grad_enabled(self._trains):
            if step.get("op") == _KEEP:
                kept = self.outputs([step["args"][0]["ref"]])
                kept.tensors = [each.detach().clone() for each in kept.tensors]
                self[step["name"]] = kept
            elif step.get("op") == _GRADIENTS:
                self[step["name"]] = self._gradients(step, caller)
            elif dtype := self._program.case.get("autocast"):
                with torch.autocast("cpu", getattr(torch, dtype)):
                    self._run(step, caller)
            else:
                self._run(step, caller)

    def _run(self, step: Json, caller: Caller) -> None:
        args, kwargs = arguments(step, self.lookup)
        if "kernel" in step:
            result = self._call_reference(step, args, caller)
        elif "module" in step:
            result = self._call_module(step, args, kwargs, caller)
        elif "bodies" in step:
            bodies = [functools.partial(self._run_body, each, caller) for each in step["bodies"]]
            result = regions.run(step["op"], args, bodies)
        else:
            function = find_operator(step["op"])
            call = functools.partial(caller, step["op"], function)
            result = call_written_out(call, function, args, kwargs, self.traits)
        self[step["name"]] = result

    def _run_body(self, body: Json, caller: Caller, *operands: Any) -> tuple[Any, ...]:
        self.update(zip(body["parameters"], operands, strict=True))
        for step in body["steps"]:
            self._run(step, caller)
        return tuple(decode(body["outputs"], self.lookup))

    def _call_module(self, step: Json, args: Sequence[Any], kwargs: Json, caller: Caller) -> Any:
        name = step["name"].partition("@")[0]
        if name not in self._modules:
            with default_dtype(torch.float32):
                built = build_module(step["module"], self._program.precision, self._trains)
            self._modules[name] = _Built(built.to(self._device))
        # That imports TorchDynamo, which takes a second, and torch's own layers have no need of it.
        is_users = not step["module"]["path"].startswith(("torch.", "operator."))
        with regions.uncompiled() if is_users else contextlib.nullcontext():  # noqa: SIM117
            with Intercept(caller, self.traits):
                return self._modules[name].module(*args, **kwargs)

    def _call_reference(self, step: Json, args: Sequence[Any], caller: Caller) -> Any:
        """That of a user's kernel."""
        name, settings = step["name"].partition("@")[0], kernel_settings(step)
        if name not in self._modules:
            with default_dtype(torch.float32):
                side = kernel_pair.reference_side(step["module"]["path"], settings)
            if "opaque" not in settings or settings.get("float64"):
                side._apply(self._program.precision.apply)
            self._modules[name] = _Built(side.to(settings.get("opaque", self._device)))
        module = self._modules[name].module
        if isinstance(module, kernel_pair.Side) and "opaque" in settings:
            dtypes = tree_leaves(
                decode(step["args"], lambda own, _: self._program.inputs.dtype(own))
            )
            pairs = zip(dtypes, tree_leaves(list(args)), strict=True)
            return opaque.call(
                module, args, [own for own, x in pairs if torch.is_tensor(x)], caller
            )
        # It cannot have been compiled unless TorchDynamo is there, whose import takes a second.
        with regions.uncompiled() if "torch._dynamo" in sys.modules else contextlib.nullcontext():  # noqa: SIM117
            with Intercept(caller, self.traits):
                return module(*args)

    def _gradients(self, step: Json, caller: Caller) -> list[torch.Tensor]:
        results, inputs, layout = step["args"]
        names = [each["ref"][0] for each in inputs]
        parameters = {
            f"{owner}.{name}": weight
            for owner, built in self._modules.items()
            for name, weight in built.module.named_parameters()
            if weight.requires_grad
        }
        self.differentiated = [name.partition("@")[0] for name in names] + list(parameters)
        rounded_to = self._program.precision.rounded_to
        tracked, sent = gradients.seeded(
            leaves(decode(results, self.lookup)), (), layout, rounded_to
        )
        # Their layout means nothing, and some of eager's own kernels misread it.
        sent = [each.clone(memory_format=torch.contiguous_format) for each in sent]
        own = [self._given.leaves[name] for name in names]
        with Intercept(caller, self.traits):
            found = gradients.gradients(tracked, sent, [*own, *parameters.values()])
        return [*map(self._given.gradient_of, names, found), *found[len(names) :]]

    def outputs(self, refs: Sequence[Any]) -> Outputs:
        outputs = Outputs()
        for origin, (name, index) in enumerate(refs):
            value = self.lookup(name, index)
            part = value if isinstance(value, Outputs) else self._flattened(name, index, value)
            outputs.tensors += part.tensors
            outputs.sources += part.sources
            outputs.views += part.views
            outputs.origins += [origin] * len(part.tensors)
        return outputs

    def _flattened(self, name: str, index: int, value: Any) -> Outputs:
        flat = Outputs()
        held = [self[each] for each in self._program.inputs.weights if each in self]
        held += [each for built in self._modules.values() for each in built.every_weight()]
        weights = layouts.storages_of(held)
        several = index < 0 and isinstance(value, (list, tuple))
        for place, item in enumerate(value if several else [value]):
            others: list[Any] = []
            for leaf in leaves(item, others):
                flat.tensors.append(leaf)
                flat.sources.append([name.partition(".")[0], place if several else index])
                flat.views.append(layouts.view_of(leaf, weights))
            self.uncompared += [
                f"the {type(each).__name__} that {name} returns (return its tensors)"
                for each in others
                if not isinstance(each, PLAIN)
            ]
        return flat
