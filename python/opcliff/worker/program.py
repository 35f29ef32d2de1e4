"""Builds a case from the engine's JSON: a torch module of its steps."""

from __future__ import annotations

import functools
import operator
import pkgutil
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

import torch

from opcliff.capture import saved_module
from opcliff.torchkit import calling, kernel_pair, symbolic_shapes
from opcliff.torchkit.symbols import SymbolError, import_all, import_file, load_symbol
from opcliff.worker.channel import Json
from opcliff.worker.errors import MalformedCaseError
from opcliff.worker.inputs import Given, Inputs, Precision

Lookup = Callable[[str, int], Any]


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
        target = (saved_module.load if is_saved_module(construct) else load_symbol)(
            construct["path"]
        )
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


def is_saved_module(construct: Json) -> bool:
    path: str = construct["path"]
    return path.startswith("file:") and path.rpartition("::")[0].endswith(".pt")


def kernel_settings(step: Json) -> Json:
    settings: Json = decode({"dict": step["module"]["kwargs"]}, lambda *_: None)
    return settings


def build_module(construct: Json, precision: Precision, trains: bool = False) -> torch.nn.Module:
    """Weights come from seed 0, so that every process builds the same module."""
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(0)
        target, args, kwargs = _resolve(construct)
        try:
            made = target(*args, **kwargs)
        except Exception:
            if isinstance(target, type) or is_saved_module(construct):
                raise
            made = None
    module = made if isinstance(made, torch.nn.Module) else Function(target, args, kwargs)
    if precision != Precision():
        module._apply(precision.apply)
    # A user's own module keeps what they have frozen, and what they have not.
    for weight in () if is_saved_module(construct) else module.parameters():
        weight.requires_grad_(trains and (weight.is_floating_point() or weight.is_complex()))
    return module.eval()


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


def all_steps(steps: Sequence[Json]) -> Iterator[Json]:
    """The steps, each followed by those in its bodies."""
    for step in steps:
        yield step
        for body in step.get("bodies", ()):
            yield from all_steps(body["steps"])


def name_in_call(name: str, call: int) -> str:
    """As the function of this name in src/graph/calls.h."""
    return f"{name}@{call + 1}" if call else name


class Program:
    """A case, and its inputs."""

    def __init__(self, request: Json, files: Sequence[int], precision: Precision) -> None:
        self.case: Json = request["case"]
        self.is_pack: bool = request.get("pack", False)
        #: Whether a kernel's step is to call its reference.
        self.as_reference = "backend" not in request
        self.precision = precision
        self.inputs = Inputs(request, files, precision)
        first = [name for name in self.inputs.arguments if "@" not in name]
        #: The arguments of each call.
        self.calls = [
            [name_in_call(name, call) for name in first]
            for call in range(self.case.get("calls", 1))
        ]
        try:
            import_all(self.case.get("imports", ()))
        except SymbolError as error:
            raise MalformedCaseError(str(error)) from error

    def arguments(self, call: int = 0, sample: int = 0, **options: Any) -> list[Any]:
        """New copies of one call's arguments. `options` are those of Given."""
        given = Given(self.inputs, self.calls[call], sample, **options)
        return [given[name] for name in self.calls[call]]

    def keeps_hidden_state(self) -> bool:
        """Whether a module of the user's own is called several times, and may count the calls."""
        paths = [step["module"]["path"] for step in self.case["steps"] if "module" in step]
        return len(self.calls) > 1 and any(
            not path.startswith(("torch.", "operator.")) for path in paths
        )

    def path_of(self, weight: str) -> str:
        """Where the model holds a weight, or a module's own, such as "net.bias"."""
        owner, dot, rest = weight.partition(".")
        if "source" in self.case:
            return f"steps.{owner}_{dot}{rest}"
        return f"module_{owner}.{rest}" if dot else f"weight_{owner}"

    def weight_at(self, path: str) -> str:
        """The reverse of `path_of`."""
        owner, dot, rest = path.removeprefix("steps.").partition(".")
        name = owner.removesuffix("_") if "source" in self.case else owner.partition("_")[2]
        return name + dot + rest

    def model(
        self, also_return: Sequence[str] = (), trained: Collection[str] = (), exports: bool = True
    ) -> torch.fx.GraphModule:
        """One call as a module. It returns its outputs, flat, and then the inputs named.

        `trained` names what has gradients. A model that is to be exported has the axes symbolic
        that differ between calls; a compiler finds those itself.
        """
        root, graph = torch.nn.Module(), torch.fx.Graph()
        nodes = {name: graph.placeholder(f"in_{i}") for i, name in enumerate(self.calls[0])}
        if "source" in self.case:
            root.add_module("steps", self._from_source(trained))
            results = [graph.call_module("steps", tuple(nodes.values()))]
        else:
            results = self._add_steps(root, graph, nodes, trained)
        results += [nodes.get(name) or graph.get_attr(self.path_of(name)) for name in also_return]
        graph.output(graph.call_function(_flat_result, (results,)))
        model = torch.fx.GraphModule(root, graph, "Model").eval()
        symbolic_shapes.mark(model, [self._symbolic_axes(name, exports) for name in self.calls[0]])
        calling.mark(model, self._calling(bool(trained)))
        return model

    def _add_weight(self, owner: torch.nn.Module, attribute: str, name: str, trained: bool) -> None:
        if trained:
            owner.register_parameter(attribute, torch.nn.Parameter(self.inputs.value(name)))
        else:
            owner.register_buffer(attribute, self.inputs.value(name))

    def _add_steps(
        self,
        root: torch.nn.Module,
        graph: torch.fx.Graph,
        nodes: dict[str, torch.fx.Node],
        trained: Collection[str],
    ) -> list[torch.fx.Node]:
        """Gives the nodes of the outputs."""
        for name in self.inputs.weights:
            self._add_weight(root, self.path_of(name), name, name in trained)
            nodes[name] = graph.get_attr(self.path_of(name))

        def lookup(name: str, index: int) -> torch.fx.Node:
            if index < 0:
                return nodes[name]
            return graph.call_function(operator.getitem, (nodes[name], index))

        def hold(value: Any) -> torch.fx.Node:
            name = f"held_{len(root._modules)}"
            root.add_module(name, Holder(value))
            return graph.call_module(name)

        for step in self.case["steps"]:
            args, kwargs = arguments(step, lookup, construct=hold)
            if "module" in step:
                name = f"module_{step['name']}"
                root.add_module(name, self._module_of(step, bool(trained)))
                node = graph.call_module(name, tuple(args), kwargs)
            else:
                target = find_operator(step["op"])
                name = f"step_{step['name']}"
                node = graph.create_node("call_function", target, tuple(args), kwargs, name)
            nodes[step["name"]] = node
        return [lookup(*ref) for ref in self.case["outputs"]]

    def _from_source(self, trained: Collection[str]) -> torch.nn.Module:
        """The steps as src/graph/forward_text.h writes them, for a repro script too."""
        scope: Json = {"__name__": __name__, "torch": torch, "pkgutil": pkgutil}
        scope["import_file"] = import_file
        exec(compile(self.case["source"], "<case>", "exec"), scope)
        module: torch.nn.Module = type("Steps", (torch.nn.Module,), {"forward": scope["forward"]})()
        for name in self.inputs.weights:
            self._add_weight(module, f"{name}_", name, name in trained)
        for step in all_steps(self.case["steps"]):
            if "module" in step:
                module.add_module(f"{step['name']}_", self._module_of(step, bool(trained)))
        return module

    def _module_of(self, step: Json, trains: bool) -> torch.nn.Module:
        if "kernel" in step:
            side = kernel_pair.reference_side if self.as_reference else kernel_pair.kernel_side
            return side(step["module"]["path"], kernel_settings(step))
        return build_module(step["module"], self.precision, trains)

    def _calling(self, trains: bool) -> calling.Calling:
        entries = self.inputs.entries.values()
        special = trains or len(self.calls) > 1 or "autocast" in self.case
        special = special or any("storage" in each or "number" in each for each in entries)
        first, *others = self.case["steps"] or [{}]
        if "module" in first and not others and is_saved_module(first["module"]):
            return calling.Calling(False, f"module_{first['name']}")
        return calling.Calling(not special, pack=self.is_pack)

    def _symbolic_axes(self, name: str, across_calls: bool) -> dict[int, int]:
        entry = self.inputs.entries[name]
        shapes = [
            self.inputs.shape(name_in_call(name, call), sample)
            for call in range(len(self.calls))
            for sample in range(len(self.inputs.samples))
        ]
        axes = [*map(int, entry.get("sweep", ())), *entry.get("varies", ()) * across_calls]
        return {axis: max(shape[axis] for shape in shapes if axis < len(shape)) for axis in axes}
