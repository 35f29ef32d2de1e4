"""Runs a user's own module, so that the engine can compare the exported graph with it.

A recording is made of dicts, lists and tensors alone, so that `torch.load` reads it with
`weights_only`. src/worker/model_file.h describes its parts, and src/model/fidelity.h its use.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import OutputKind
from torch.utils._pytree import tree_leaves

from opcliff.capture import sizes
from opcliff.capture.calls import Use, storage_key
from opcliff.capture.export import Captured, evaluating
from opcliff.capture.flattening import ResultDiffersError, as_tensor, outputs_of
from opcliff.capture.snapshot import Snapshot
from opcliff.torchkit.devices import float32_precision
from opcliff.torchkit.layouts import memory_of
from opcliff.torchkit.shared import same_bits

Recording = dict[str, Any]
Tensors = Sequence[torch.Tensor]
Mode = contextlib.AbstractContextManager[object]

_TRAINING_MODE = (
    "training mode, which the module is in and which changes its results (call .eval() on it; or, "
    "to check that mode, export it yourself and give the program)"
)
_CHANGED_INPUT = "{}, an input that the model changes in Python (return the new value)"
_HIDDEN_STATE = (
    "the attribute {}, which each call changes and torch.export takes for a constant (keep it in a "
    "buffer, or give several calls)"
)


@contextlib.contextmanager
def _as_the_reference_runs() -> Iterator[None]:
    # The fast path of torch's transformer layers gives zeros at padded positions, and neither
    # export nor a call with gradients takes it.
    fast = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        with torch.no_grad(), torch.random.fork_rng(devices=[]), float32_precision():
            torch.default_generator.manual_seed(0)
            yield
    finally:
        torch.backends.mha.set_fastpath_enabled(fast)


def _meet(a: range, b: range) -> bool:
    return max(a.start, b.start) < min(a.stop, b.stop)


class _Recorder:
    def __init__(
        self, module: torch.nn.Module, program: ExportedProgram, read: Callable[[Any], Tensors]
    ) -> None:
        self.calls: list[dict[str, Any]] = []
        self.uncompared: list[str] = []
        self._errors: list[str] = []
        self._hidden_state: list[str] = []
        self._module, self._program, self._read = module, program, read
        self._start = Snapshot({"": module, "constants": list(self._weights().values())})
        self._initial = {name: self._start.earlier(x) for name, x in self._weights().items()}

    def _weights(self) -> dict[str, torch.Tensor]:
        """The module's present tensor for each of the program's. A call may rebind a buffer."""
        held = {**self._program.state_dict, **self._program.constants}
        own = dict(self._module.named_buffers(remove_duplicate=False))
        own |= dict(self._module.named_parameters(remove_duplicate=False))
        return {name: own.get(name, x) for name, x in held.items() if torch.is_tensor(x)}

    def _call(self, tensors: Tensors) -> dict[str, Any]:
        """Calls the module and records what it returns and writes. Only inputs are restored."""
        args, kwargs = sizes.call_with(self._program, tensors)
        given = Snapshot({"args": args, "kwargs": kwargs})
        call: dict[str, Any] = {"outputs": [], "difference": ""}
        try:
            try:
                outputs = self._read(self._module(*args, **kwargs))
                call["outputs"] = [each.detach().to("cpu", copy=True) for each in outputs]
                self.uncompared += [
                    f"the attribute {name} of output {place} (return it beside that tensor)"
                    for place, each in enumerate(outputs)
                    for name, value in vars(each).items()
                    if torch.is_tensor(value)
                ]
            except ResultDiffersError as difference:
                call["difference"] = str(difference)
            nodes = sizes.tensor_inputs(self._program)
            now = [(n.name, x, given.earlier(x)) for n, x in zip(nodes, tensors, strict=True)]
            now += [(name, x, self._initial[name]) for name, x in self._weights().items()]
            written = [
                (name, x) for name, x, old in now if old is not None and not same_bits(x, old)
            ]
            call["written"] = {name: x.detach().to("cpu", copy=True) for name, x in written}
            self.uncompared += map(_CHANGED_INPUT.format, given.reassigned())
            self._note_sharing(written, [(name, x) for name, x, _ in now], len(tensors))
        finally:
            given.restore()
        return call

    def _note_sharing(
        self,
        written: Sequence[tuple[str, torch.Tensor]],
        held: Sequence[tuple[str, torch.Tensor]],
        inputs: int,
    ) -> None:
        """Notes writes to shared memory that backends get separate copies of."""
        names = [name for name, _ in held]
        for name, x in written:
            for place, (other, y) in enumerate(held):
                tied = min(place, names.index(name)) >= inputs and x.is_set_to(y)
                tied |= max(place, names.index(name)) < inputs and storage_key(x) == storage_key(y)
                if other != name and not tied and _meet(memory_of(x), memory_of(y)):
                    first, second = sorted((name, other))
                    self.uncompared.append(
                        f"writes to the memory that {first} and {second} share, which opcliff "
                        "cannot keep (give each a tensor of its own)"
                    )

    def _note_error(self, what: str, error: Exception) -> None:
        reason = str(error).strip().partition("\n")[0][:200]
        self._errors.append(
            f"{what}, where the model itself raises {type(error).__name__}: {reason} "
            "(give inputs and dynamic_shapes that it takes)"
        )

    @contextlib.contextmanager
    def _from_the_start(self, what: str) -> Iterator[None]:
        try:
            with _as_the_reference_runs():
                yield
        except Exception as error:
            self._note_error(what, error)
        finally:
            self._start.restore()

    def _call_again(self, tensors: Tensors) -> None:
        # A first call may fill a cache, and what a second one changes again is state.
        weights = {id(each) for each in self._weights().values()}
        between = Snapshot({"": self._module}, lambda tensor: id(tensor) not in weights)
        try:
            self.calls.append(self._call(tensors) | {"sample": 0, "second": True})
        except Exception as error:
            self._note_error("a second call with the same inputs", error)
        held = self._weights()
        known = [memory_of(each) for each in held.values()]
        changed = [path for path in between.reassigned() if path not in held]
        changed += [
            path
            for path, tensor in between.written()
            if not any(_meet(memory_of(tensor), each) for each in known)
        ]
        self._hidden_state += map(_HIDDEN_STATE.format, changed)

    def depends_on_mode(self, tensors: Tensors) -> bool:
        """Whether the module, in its present mode, gives or writes other values than it did."""
        first = self.calls[0]
        try:
            with _as_the_reference_runs():
                call = self._call(tensors)
        except Exception:
            return True
        finally:
            self._start.restore()
        old, new = ([*each["outputs"], *each["written"].values()] for each in (first, call))
        same = len(old) == len(new) and all(map(same_bits, old, new))
        return not same or first["difference"] != call["difference"]

    def recording(self, paths: Sequence[str] = ()) -> Recording:
        uncompared = list(dict.fromkeys(self.uncompared + self._errors))
        known = {"uncompared": uncompared, "hidden_state": self._hidden_state}
        return {"calls": self.calls, "paths": list(paths)} | known

    def record(
        self,
        tensors: Tensors,
        mode: Callable[[], Mode] = contextlib.nullcontext,
        again: bool = True,
        sweep: bool = True,
    ) -> None:
        """A call on the example, perhaps `again`, and one at each other size; inside `mode()`."""
        with self._from_the_start("a call with the example's inputs"), mode():
            self.calls.append(self._call(tensors) | {"sample": 0, "second": False})
            if again:
                self._call_again(tensors)
        if not sizes.is_symbolic(self._program) or not sweep:
            return
        earlier, nodes = len(self._errors), sizes.tensor_inputs(self._program)
        for sample, pick in enumerate(sizes.SWEPT, 1):
            chosen = sizes.sizes_of(self._program, tensors, pick)
            shapes = [sizes.shape_at(node.meta["val"], chosen) for node in nodes]
            if shapes == [list(each.shape) for each in tensors]:
                continue
            with self._from_the_start("the sizes " + " ".join(map(str, shapes))), mode():
                resized = list(map(sizes.cut_or_repeat, tensors, shapes))
                self.calls.append(self._call(resized) | {"sample": sample, "second": False})
        # The sizes are opcliff's choice, so it is enough that the model takes one of them.
        if any(call["sample"] > 0 for call in self.calls):
            del self._errors[earlier:]


def record_module(captured: Captured, again: bool = True, sweep: bool = True) -> Recording:
    """Calls the module in evaluation mode. It and its inputs are left as they were."""
    module, outline = captured.module, captured.outline
    examples = sizes.examples_of(captured.program)
    tensors = [each for each in examples if each is not None]
    recorder = _Recorder(module, captured.program, outline.outputs_in)
    recorder.uncompared += [
        f"{part}, which opcliff cannot look into (return tensors)" for part in outline.opaque
    ]
    if len(tensors) < len(examples):
        recorder.uncompared.append("the module itself, as an input has no values (give it some)")
        return recorder.recording()
    training = any(each.training for each in module.modules())
    recorder.record(tensors, lambda: evaluating(module), again, sweep)
    if training and recorder.calls and recorder.depends_on_mode(tensors):
        recorder.uncompared.append(_TRAINING_MODE)
    return recorder.recording(outline.outputs)


def record_without_graph(use: Use) -> Recording:
    """What calls of a module that has no graph would leave out. Raises if the module does."""
    module, (args, kwargs) = use.model, use.calls[0]
    start = Snapshot({"": module})
    uncompared: list[str] = []

    def call() -> list[torch.Tensor]:
        given = Snapshot({"args": args, "kwargs": kwargs})
        try:
            with _as_the_reference_runs(), torch.autocast("cpu", use.autocast, bool(use.autocast)):
                parts = outputs_of(module(*args, **kwargs), None)
            uncompared.extend(map(_CHANGED_INPUT.format, given.reassigned()))
            kept = [*parts, *module.buffers()]
            return [each.detach().clone() for each in kept if torch.is_tensor(each)]
        finally:
            given.restore()

    try:
        with evaluating(module):
            first = call()
            buffers = {id(each) for each in module.buffers()}
            between = Snapshot({"": module}, lambda tensor: id(tensor) not in buffers)
            if len(use.calls) == 1:
                call()
            changed = [*between.reassigned(), *(path for path, _ in between.written())]
            changed += [path for path, each in start.written() if id(each) in buffers]
        start.restore()
        if any(each.training for each in module.modules()):
            own = call()
            if len(own) != len(first) or not all(map(same_bits, own, first)):
                uncompared.append(_TRAINING_MODE)
    finally:
        start.restore()
    state = [f"whether the backend keeps {path} (give several calls)" for path in changed]
    left = {"uncompared": list(dict.fromkeys(uncompared)), "hidden_state": state}
    return {"calls": [], "paths": []} | left


def record_program(program: ExportedProgram, tensors: Tensors) -> Recording:
    """Calls an exported program as torch itself runs it."""
    results: Any = program.graph.output_node().args[0]
    computed = [
        isinstance(node, torch.fx.Node)
        for node, spec in zip(results, program.graph_signature.output_specs, strict=True)
        if spec.kind == OutputKind.USER_OUTPUT
    ]

    def read(result: Any) -> Tensors:
        parts = zip(tree_leaves(result), computed, strict=True)
        return [as_tensor(part) for part, is_output in parts if is_output]

    recorder = _Recorder(program.module(), program, read)
    recorder.record(tensors)
    return recorder.recording()
