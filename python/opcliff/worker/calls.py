"""Makes a case's calls, and their backward passes, on a model that a backend has loaded."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Sequence
from typing import Any

import torch

from opcliff.backends.base import Adapter, Loaded
from opcliff.torchkit import devices, gradients, layouts, shared
from opcliff.worker.channel import Json
from opcliff.worker.inputs import Given
from opcliff.worker.program import Program, leaves, name_in_call
from opcliff.worker.weights import Weights

#: kUpstreamGradient of src/result/mismatch.h.
UPSTREAM = "the upstream gradient"


class Job:
    """What the engine wants of each sample. See Job in src/run/executor.h."""

    def __init__(self, body: Json, adapter: Adapter, program: Program) -> None:
        self.adapter, self.program = adapter, program
        self.backward: Json = body.get("backward", {"of": []})
        #: What the model writes to; and those of them that are weights.
        self.observe: list[str] = body["observe"]
        self.state = [name for name in self.observe if name not in program.inputs.arguments]
        written = {name.partition("@")[0] for name in self.observe}
        file = body.get("artifact")
        #: The state that a converted model's file keeps to itself.
        self.hidden, self.state = (self.state, []) if file else ([], self.state)
        returns_writes = file["returns_writes"] if file else not adapter.writes_inputs
        #: What the model must return after its outputs, for a write to be seen.
        self.returned = self.state + [
            name for name in program.calls[0] if name in written and returns_writes
        ]
        self.tracked = [
            name_in_call(name, call)
            for call in range(len(program.calls))
            for name in self.backward["of"]
        ]

    def model(self) -> torch.nn.Module:
        return self.program.model(self.returned, self.backward["of"], self.adapter.exports)

    def examples(self) -> list[Any]:
        return self.program.arguments(tracked=self.tracked, written=self.observe)


class Calls:
    """One sample's calls. Each gives its results, its gradients and its state, in that order, and
    the arguments that were written to come last.
    """

    def __init__(self, job: Job, loaded: Loaded, sample: int) -> None:
        self._job, self._loaded, self._sample = job, loaded, sample
        inputs = job.program.inputs
        self.outputs: list[torch.Tensor] = []
        self._views: list[Any] = []
        self._before: dict[str, torch.Tensor] = {}
        # Shared arguments that came back in another dtype, which the oracle may or may not allow.
        self._returned_as: dict[str, torch.dtype] = {}
        # Results are kept, so that two have one address only if the backend has used it twice.
        self._kept: list[torch.Tensor] = []
        #: What the backend wrote to, and should not have.
        self.clobbered: list[str] = []
        self._guards = loaded.guards() if loaded.guards else None
        with devices.watching(loaded.device):
            self._weights = Weights(job.program, loaded.module, job.state)
            self._given = Given(
                inputs,
                inputs.arguments,
                sample,
                loaded.device,
                job.tracked,
                job.observe,
                self._guards,
            )
            self._written = dict(self._given)
            for call in range(len(job.program.calls)):
                self._call(call)
            for name, dtype in self._returned_as.items():
                self._written[name] = self._written[name].to(dtype)
            self._give([self._written[name] for name in job.observe if name in self._written])
            self.clobbered += self._weights.changed() + [
                name
                for name, value in self._given.items()
                if name not in job.observe and inputs.has_changed(name, value, sample)
            ]
            #: The tensors outside which it wrote.
            self.overrun = self._guards.overrun() if self._guards else []

    def views(self) -> Json:
        given = {name: layouts.view_of(x) for name, x in self._given.items() if torch.is_tensor(x)}
        return {"outputs": self._views, "arguments": given}

    def _give(self, tensors: Sequence[torch.Tensor]) -> None:
        program = self._job.program
        # A backend may reuse its output buffers in the next run.
        again = len(program.calls) > 1 or len(program.inputs.samples) > 1
        if self._job.adapter.has_torch_tensors:
            self._views += [layouts.view_of(each, self._weights.storages) for each in tensors]
            self._kept += tensors
        self.outputs += [each.detach().to("cpu", copy=again) for each in tensors]

    def _call(self, call: int) -> None:
        job, run = self._job, self._loaded.run
        assert run is not None
        dtype = job.program.case.get("autocast")
        names = [name_in_call(name, call) for name in job.returned if name not in job.state]
        self._before = {name: self._given[name].clone() for name in names}
        with (
            torch.autocast("cpu", getattr(torch, dtype)) if dtype else contextlib.nullcontext(),
            self._guards or contextlib.nullcontext(),
        ):
            results = leaves(list(run([self._given[name] for name in job.program.calls[call]])))
        returned = {name: results.pop() for name in reversed(job.returned[: len(results)])}
        # The results are read after the backward pass, which must leave them alone.
        self._give([*results, *(self._gradients(call, results) if job.backward["of"] else ())])
        self._give([returned.pop(name) for name in job.state if name in returned])
        for name, tensor in returned.items():
            self._write_back(name_in_call(name, call), tensor)

    def _write_back(self, name: str, tensor: torch.Tensor) -> None:
        """A runtime that returns what it would write leaves the writing to its caller."""
        own = self._given[name]
        shares = "storage" in self._job.program.inputs.entries[name]
        if shares and own.shape == tensor.shape:
            if own.dtype != tensor.dtype:
                self._returned_as[name] = tensor.dtype
            # The others in the storage are returned too, and must not undo this one's writes.
            if not shared.same_bits(tensor, self._before[name].to(tensor.dtype)):
                own.copy_(tensor)
        else:
            self._written[name] = tensor.clone()

    def _gradients(self, call: int, results: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        job, given = self._job, self._given
        names = [name_in_call(n, call) if n in given else n for n in job.backward["of"]]
        own = [
            given.leaves[name]
            if name in given
            else operator.attrgetter(job.program.path_of(name))(self._loaded.module)
            for name in names
        ]
        layout = job.backward["layouts"][self._sample]
        rounded_to = job.program.precision.rounded_to
        tracked, upstreams = gradients.seeded(results, job.backward["seeds"], layout, rounded_to)
        if job.adapter.exports:
            gradients.require_known_leaves(tracked, own)
        if self._guards:
            upstreams = [self._guards.around(UPSTREAM, each) for each in upstreams]
        sent = [each.clone() for each in upstreams]
        with self._loaded.scope(), self._guards or contextlib.nullcontext():
            found = gradients.gradients(tracked, upstreams, own)
        if not all(map(shared.same_bits, sent, upstreams)):
            self.clobbered.append(UPSTREAM)
        return list(map(given.gradient_of, names, found))
