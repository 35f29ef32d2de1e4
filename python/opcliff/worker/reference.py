"""Answers the `reference.*` requests: runs a case in eager PyTorch, and traces each step."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from opcliff.capture.flattening import PLAIN
from opcliff.torchkit import shared
from opcliff.worker.channel import Json
from opcliff.worker.encoding import describe_schema, operator_name
from opcliff.worker.errors import MalformedCaseError
from opcliff.worker.perturbing import Perturber
from opcliff.worker.program import (
    Precision,
    Program,
    arguments,
    build_module,
    find_operator,
    leaves,
)
from opcliff.worker.request import Request
from opcliff.worker.traits import Traits
from opcliff.worker.unaliasing import written_out

#: Makes one call, given the operator's name, the operator, and its arguments.
Caller = Callable[[str, Callable[..., Any], Sequence[Any], Json], Any]


def _tensor_types(value: Any) -> list[Any]:
    if isinstance(value, torch.Tensor):
        return [] if value.is_nested else [shared.type_of(value)]
    if isinstance(value, (list, tuple)):
        return [each for item in value for each in _tensor_types(item)]
    return []


def _integers(value: Any) -> list[int]:
    if isinstance(value, (list, tuple)):
        return [each for item in value for each in _integers(item)]
    return [value] if type(value) is int and abs(value) < 1 << 63 else []


@functools.cache
def _tags(function: Any) -> frozenset[torch.Tag]:
    if isinstance(function, torch._ops.OpOverloadPacket):
        return frozenset().union(*(_tags(getattr(function, o)) for o in function.overloads()))
    return frozenset(function.tags)


def _check_channels(op: str, args: Sequence[Any]) -> None:
    """The native batch norms trust their caller, and read past a parameter that is too short."""
    if not args or not torch.is_tensor(args[0]):
        return
    channels = args[0].shape[1:2]
    if any(torch.is_tensor(each) and each.shape != channels for each in args[1:5]):
        raise ValueError(f"{op} needs one value of each parameter for each channel")


class Recorder:
    """Makes each operator call, and records it in the form of the engine's `Call`."""

    def __init__(self, traits: Traits) -> None:
        self._traits = traits
        self.calls: list[Json] = []

    def __call__(
        self, op: str, function: Callable[..., Any], args: Sequence[Any], kwargs: Json
    ) -> Any:
        if op in self._traits.trusts_channels:
            _check_channels(op, args)
        tags = _tags(function)
        call: Json = {"op": op, "operands": _tensor_types([args, list(kwargs.values())])}
        # Attention and dropout are tagged as random, but are not when their rate is 0.
        state = torch.get_rng_state() if torch.Tag.nondeterministic_seeded in tags else None
        result = function(*args, **kwargs)
        call["results"] = _tensor_types(result)
        call["random"] = state is not None and not torch.equal(state, torch.get_rng_state())
        call["data_dependent"] = not tags.isdisjoint(
            (torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output)
        )
        call["pointwise"] = torch.Tag.pointwise in tags
        call["integers"] = _integers([args, list(kwargs.values())])
        reals = [each for each in (*args, *kwargs.values()) if type(each) is float]
        call["reals"] = list(filter(math.isfinite, reals))
        if len(args) > 1 and type(args[1]) in (int, float) and math.isfinite(args[1]):
            call["number"] = float(args[1])
        self.calls.append(call)
        return result


class _Intercept(TorchDispatchMode):
    """Sends a module's operators through a Caller."""

    def __init__(self, caller: Caller, traits: Traits) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._caller = caller
        self._traits = traits

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Json | None = None
    ) -> Any:
        args = written_out(func, args, self._traits)
        return self._caller(operator_name(func), func, args, kwargs or {})


class Values(dict[str, Any]):
    """A case's inputs, and the results of its steps so far."""

    def __init__(self, traits: Traits, inputs: Mapping[str, Any] | None = None) -> None:
        super().__init__(inputs or {})
        self.traits = traits
        #: In words, each result or buffer of a module that no backend returns to be compared.
        self.uncompared: list[str] = []

    def lookup(self, name: str, index: int) -> Any:
        value = self[name]
        if index < 0:
            return value
        if not isinstance(value, (list, tuple)) or index >= len(value):
            count = len(value) if isinstance(value, (list, tuple)) else 1
            raise MalformedCaseError(
                f"${name}.{index} does not exist: {name} has {count} result(s)"
            )
        return value[index]

    def run(self, step: Json, precision: Precision, caller: Caller, device: str = "cpu") -> None:
        args, kwargs = arguments(step, self.lookup)
        if "module" in step:
            with _default_dtype(torch.float32):
                module = build_module(step["module"], precision).to(device)
            before = {name: each.clone() for name, each in module.named_buffers()}
            with _Intercept(caller, self.traits):
                self[step["name"]] = module(*args, **kwargs)
            self.uncompared += [
                f"the buffer {name} of {step['name']}"
                for name, each in module.named_buffers()
                if name in before and not each.is_meta and not shared.same_bits(each, before[name])
            ]
        else:
            function = find_operator(step["op"])
            operands = written_out(function, args, self.traits)
            self[step["name"]] = caller(step["op"], function, operands, kwargs)

    def outputs(self, refs: Sequence[Any]) -> tuple[list[torch.Tensor], list[Any]]:
        """The flat outputs, and where each is from."""
        tensors, sources = [], []
        for name, index in refs:
            value = self.lookup(name, index)
            several = index < 0 and isinstance(value, (list, tuple))
            for place, item in enumerate(value if several else [value]):
                others: list[Any] = []
                for leaf in leaves(item, others):
                    tensors.append(leaf)
                    sources.append([name, place if several else index])
                self.uncompared += [
                    f"the {type(each).__name__} that {name} returns"
                    for each in others
                    if not isinstance(each, PLAIN)
                ]
        return tensors, sources


@contextlib.contextmanager
def _default_dtype(dtype: torch.dtype) -> Iterator[None]:
    earlier = torch.get_default_dtype()
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(earlier)


def _outs(step: Json, values: Values) -> dict[str, int]:
    """For each keyword argument that the step filled and returned, which of its results it is."""
    _, kwargs = arguments(step, values.lookup)
    results = list(enumerate(leaves(values[step["name"]])))
    return {key: place for key in kwargs for place, each in results if each is kwargs[key]}


def _trace(program: Program, values: Values, schemas: bool, device: str = "cpu") -> Json:
    steps = {}
    for step in program.case["steps"]:
        recorder = Recorder(values.traits)
        values.run(step, program.precision, recorder, device)
        result = values[step["name"]]
        steps[step["name"]] = {
            "calls": recorder.calls,
            "results": _tensor_types(leaves(result)),
            "several": isinstance(result, (list, tuple)),
            "outs": _outs(step, values) if "op" in step and step["kwargs"] else {},
        }
        if schemas and "op" in step:
            steps[step["name"]] |= describe_schema(step["op"], *arguments(step, values.lookup))
    return steps


def _program(request: Request, held_in: torch.dtype | None = None) -> Program:
    rounded_to = getattr(torch, request.body["rounded_to"])
    held_in = held_in or getattr(torch, request.body["held_in"])
    return Program(request.body, request.files, Precision(rounded_to, held_in))


def _mutated(program: Program, values: Values, versions: Json, steps: Json) -> list[str]:
    """The inputs that were written to, weights first."""
    # Batch norm updates its running statistics without saying so.
    silent: set[str] = set()
    calls = (call for step in steps.values() for call in step["calls"])
    if any(call["op"] in values.traits.writes_silently for call in calls):
        vectors = (name for name in program.inputs if len(program.samples[0][name][0][1]) == 1)
        silent.update(program.arguments, vectors)
    weights = [name for name in program.inputs if name not in program.arguments]
    return [
        name
        for name in weights + program.arguments
        if values[name]._version != versions[name]
        or (name in silent and program.has_changed(name, values[name]))
    ]


@torch.no_grad()
def evaluate(request: Request) -> Json:
    """The outputs, the inputs that were written to, and what each step did."""
    program = _program(request)
    values = Values(Traits(request.body), {name: program.tensor(name) for name in program.inputs})
    versions = {name: tensor._version for name, tensor in values.items()}
    torch.default_generator.manual_seed(request.body["draw"])
    steps = _trace(program, values, request.body.get("schemas", False))
    mutated = _mutated(program, values, versions, steps)
    tensors, sources = values.outputs(program.case["outputs"] + [[name, -1] for name in mutated])
    places = shared.write(tensors, request.reply_files)
    return {
        "tensors": places,
        "sources": sources,
        "mutated": mutated,
        "steps": steps,
        "uncompared": values.uncompared,
    }


@torch.no_grad()
def precise(request: Request) -> Json:
    """The outputs in float64, and then the inputs named in `observe`."""
    program = _program(request, torch.float64)
    values = Values(Traits(request.body), {name: program.tensor(name) for name in program.inputs})
    perturber = Perturber(request.body["perturbation"], values.traits)
    with _default_dtype(torch.float64):
        for step in program.case["steps"]:
            perturber.enter_step(step["name"])
            values.run(step, program.precision, perturber)
        observed = [[name, -1] for name in request.body["observe"]]
        tensors, _ = values.outputs(program.case["outputs"] + observed)
    return {"tensors": shared.write(tensors, request.reply_files)}


@torch.no_grad()
def shapes(request: Request) -> Json:
    """What each step would do, from meta tensors, which hold no data."""
    program = _program(request)
    values = Values(Traits(request.body))
    for name, (dtype, shape) in program.samples[0].items():
        blank = torch.empty(shape, dtype=getattr(torch, dtype), device="meta")
        values[name] = program.arrange(name, program.precision.apply(blank))
    return {"steps": _trace(program, values, True, "meta")}


def operators(request: Request) -> Json:
    """For each operator asked about that does not exist, those that might have been meant."""
    unknown = {}
    for name in request.body["names"]:
        try:
            find_operator(name)
        except MalformedCaseError:
            known = torch._C._dispatch_get_all_op_names()
            siblings = [each for each in known if each.split(".")[0] == name.split(".")[0]]
            defaults = [each if "." in each else f"{each}.default" for each in siblings]
            unknown[name] = {"overloads": defaults, "others": [] if siblings else known}
    return {"unknown": unknown}
