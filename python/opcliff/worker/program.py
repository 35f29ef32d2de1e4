"""Builds a case from the engine's JSON: its input tensors, and a torch module of its steps."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from opcliff.torchkit import layouts, shared, symbolic_shapes, tiling
from opcliff.torchkit.symbols import load_symbol
from opcliff.worker.channel import Json
from opcliff.worker.errors import MalformedCaseError

Lookup = Callable[[str, int], Any]


@dataclass(frozen=True)
class Precision:
    """A case's float32 inputs and weights are rounded to one dtype, and then stored in another."""

    rounded_to: torch.dtype = torch.float32
    held_in: torch.dtype = torch.float32

    def apply(self, tensor: torch.Tensor) -> torch.Tensor:
        if tensor.dtype == torch.float32:
            tensor = tensor.to(self.rounded_to).to(self.held_in)
        return widen(tensor) if self.held_in == torch.float64 else tensor


def widen(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.to(wide_dtype(tensor.dtype))


def wide_dtype(dtype: torch.dtype) -> torch.dtype:
    if dtype.is_complex:
        return torch.complex128
    return torch.float64 if dtype.is_floating_point else dtype


@functools.cache
def find_operator(name: str) -> Callable[..., Any]:
    """The operator that `namespace::name` or `namespace::name.overload` names."""
    namespace, _, rest = name.partition("::")
    try:
        found = operator.attrgetter(rest)(getattr(torch.ops, namespace))
    except (AttributeError, RuntimeError):
        found = None
    if not isinstance(found, (torch._ops.OpOverload, torch._ops.OpOverloadPacket)):
        raise MalformedCaseError(f'unknown operator "{name}"')
    return found


def decode(value: Any, lookup: Lookup, construct: Callable[[Any], Any] = lambda made: made) -> Any:
    """An argument in the form of src/graph/wire.h. Constructed objects go through `construct`."""
    if isinstance(value, list):
        return [decode(item, lookup, construct) for item in value]
    if not isinstance(value, dict):
        return value
    ((tag, inner),) = value.items()
    if tag == "ref":
        return lookup(*inner)
    if tag == "tuple":
        return tuple(decode(inner, lookup, construct))
    if tag == "dict":
        return {key: decode(item, lookup, construct) for key, item in inner.items()}
    if tag == "construct":
        target, args, kwargs = _resolve(inner)
        return construct(target(*args, **kwargs))
    if tag == "float":
        return float(inner)
    if tag == "complex":
        return complex(*map(float, inner))
    return torch.device(inner) if tag == "device" else getattr(torch, inner)


def arguments(call: Json, lookup: Lookup, **options: Any) -> tuple[list[Any], dict[str, Any]]:
    return decode(call["args"], lookup, **options), decode(
        {"dict": call["kwargs"]}, lookup, **options
    )


def _resolve(construct: Json) -> tuple[Any, list[Any], dict[str, Any]]:
    def no_tensors(name: str, _: int) -> Any:
        raise MalformedCaseError(f"a constructor cannot take ${name}")

    try:
        target = load_symbol(construct["path"])
    except Exception as error:
        raise MalformedCaseError(f"cannot load {construct['path']}: {error}") from error
    return target, *arguments(construct, no_tensors)


class Function(torch.nn.Module):
    """A plain callable, called with a step's arguments followed by its own."""

    def __init__(self, function: Callable[..., Any], args: Sequence[Any], kwargs: Json) -> None:
        super().__init__()
        self.call = function, tuple(args), kwargs

    def forward(self, *inputs: Any, **named: Any) -> Any:
        function, args, kwargs = self.call
        return function(*inputs, *args, **named, **kwargs)


def build_module(construct: Json, precision: Precision) -> torch.nn.Module:
    """Weights come from seed 0, so that every process builds the same module."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        target, args, kwargs = _resolve(construct)
        try:
            made = target(*args, **kwargs)
        except Exception:
            if isinstance(target, type):
                raise
            made = None
    module = made if isinstance(made, torch.nn.Module) else Function(target, args, kwargs)
    if precision != Precision():
        module._apply(precision.apply)
    return module.eval().requires_grad_(False)


_NUMBERS: tuple[tuple[Any, torch.dtype | None], ...] = (
    ((bool, torch.SymBool), torch.bool),
    ((int, torch.SymInt), torch.int64),
    ((float, torch.SymFloat), None),
)


def leaves(value: Any, others: list[Any] | None = None) -> list[torch.Tensor]:
    """The tensors and numbers in a nested result, a dict's in the order of its keys.

    Anything else that it holds is added to `others`.
    """
    if isinstance(value, torch.Tensor):
        return [value]
    for kinds, dtype in _NUMBERS:
        if isinstance(value, kinds):
            return [torch.scalar_tensor(value, dtype=dtype)]
    if isinstance(value, complex):
        return [torch.tensor(value)]
    if isinstance(value, Mapping):
        value = [value[key] for key in sorted(value, key=str)]
    elif hasattr(value, "__dataclass_fields__"):
        value = [getattr(value, name) for name in value.__dataclass_fields__]
    if isinstance(value, (list, tuple)):
        return [leaf for item in value for leaf in leaves(item, others)]
    if others is not None:
        others.append(value)
    return []


def _flat_result(values: Sequence[Any]) -> torch.Tensor | tuple[torch.Tensor, ...]:
    flat = leaves(values)
    return flat[0] if len(flat) == 1 else tuple(flat)


class Holder(torch.nn.Module):
    """Returns a Python object, which an FX graph could not hold as an argument."""

    def __init__(self, value: Any) -> None:
        super().__init__()
        self.value = value

    def forward(self) -> Any:
        return self.value


class Program:
    """A case, and where its inputs' values are."""

    def __init__(self, request: Json, files: Sequence[int], precision: Precision) -> None:
        self.case: Json = request["case"]
        self.precision = precision
        self.inputs: dict[str, Json] = {each["name"]: each for each in self.case["inputs"]}
        self.arguments = [name for name, each in self.inputs.items() if not each.get("constant")]
        self.samples = [dict(zip(self.inputs, each, strict=True)) for each in request["samples"]]
        self._files = files
        #: What a backend converts, and the arguments of each call of it. See src/graph/calls.h.
        self.called, self.calls = self.case, [self.arguments]
        if "first_outputs" in self.case:
            steps, half = self.case["steps"], len(self.arguments) // 2
            self.called = {"steps": steps[: len(steps) // 2], "outputs": self.case["first_outputs"]}
            self.calls = [self.arguments[:half], self.arguments[half:]]

    def tensor(self, name: str, sample: int = 0) -> torch.Tensor:
        """A new copy of an input."""
        place = self.samples[sample][name]
        if tiles := tiling.read(place, self._files):
            return self.arrange(name, tiles.changed(self.precision.apply).mapped())
        return self.arrange(name, self.precision.apply(shared.read(place, self._files)))

    def has_changed(self, name: str, tensor: torch.Tensor, sample: int = 0) -> bool:
        """Whether this copy of an input was written to. For a periodic one, `_version` tells."""
        return not tiling.tiles_of(tensor) and not shared.same_bits(
            tensor, self.tensor(name, sample)
        )

    def arrange(self, name: str, tensor: torch.Tensor) -> torch.Tensor:
        """`tensor` in the layout of the input."""
        for shape, strides, offset in self.inputs[name].get("strided", ()):
            if shape == list(tensor.shape):
                return layouts.strided(tensor, strides, offset)
        if not self.inputs[name].get("channels_last"):
            return tensor
        layout = torch.channels_last if tensor.dim() == 4 else torch.channels_last_3d
        return tensor.contiguous(memory_format=layout)

    def model(self, also_return: Sequence[str] = ()) -> torch.fx.GraphModule:
        """One call as a module. It returns its outputs, flat, and then the inputs named."""
        root, graph = torch.nn.Module(), torch.fx.Graph()
        nodes = {name: graph.placeholder(f"in_{i}") for i, name in enumerate(self.calls[0])}
        for name in [name for name, each in self.inputs.items() if each.get("constant")]:
            root.register_buffer(f"weight_{name}", self.tensor(name))
            nodes[name] = graph.get_attr(f"weight_{name}")

        def lookup(name: str, index: int) -> torch.fx.Node:
            if index < 0:
                return nodes[name]
            return graph.call_function(operator.getitem, (nodes[name], index))

        def call(module: torch.nn.Module, args: Sequence[Any], kwargs: Json) -> torch.fx.Node:
            name = f"module_{len(root._modules)}"
            root.add_module(name, module)
            return graph.call_module(name, tuple(args), kwargs)

        for step in self.called["steps"]:
            args, kwargs = arguments(step, lookup, construct=lambda x: call(Holder(x), (), {}))
            if "module" in step:
                node = call(build_module(step["module"], self.precision), args, kwargs)
            else:
                target = find_operator(step["op"])
                name = f"step_{step['name']}"
                node = graph.create_node("call_function", target, tuple(args), kwargs, name)
            nodes[step["name"]] = node
        results = [lookup(*ref) for ref in self.called["outputs"]] + [nodes[n] for n in also_return]
        graph.output(graph.call_function(_flat_result, (results,)))
        model = torch.fx.GraphModule(root, graph, "Model").eval()
        symbolic_shapes.mark(model, [self._symbolic_axes(name) for name in self.calls[0]])
        return model

    def modules_keep_state(self) -> bool:
        """Whether a module among the steps writes to a buffer of its own, in eager mode."""
        if not any("module" in step for step in self.called["steps"]):
            return False
        model = self.model()
        before = {name: x.clone() for name, x in model.named_buffers() if "." in name}
        if not before:
            return False
        try:
            model(*[self.tensor(name) for name in self.calls[0]])
        except Exception:
            return False  # The reference has already reported this error.
        return not all(shared.same_bits(model.get_buffer(n), x) for n, x in before.items())

    def _symbolic_axes(self, name: str) -> dict[int, int]:
        shapes = [sample[name][0][1] for sample in self.samples]
        axes = map(int, self.inputs[name].get("sweep", ()))
        return {axis: max(shape[axis] for shape in shapes) for axis in axes}
