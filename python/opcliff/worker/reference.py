"""Answers the `reference.*` requests: runs a case in eager PyTorch, and traces each step."""

from __future__ import annotations

from collections.abc import Sequence

import torch

from opcliff.torchkit import layouts, shared
from opcliff.torchkit.layouts import shares_storage
from opcliff.torchkit.symbols import import_all
from opcliff.worker import regions
from opcliff.worker.channel import Json
from opcliff.worker.encoding import describe_schema
from opcliff.worker.errors import MalformedCaseError
from opcliff.worker.inputs import Precision
from opcliff.worker.perturbing import Perturber
from opcliff.worker.program import Program, all_steps, arguments, find_operator, leaves
from opcliff.worker.request import Request
from opcliff.worker.tracing import Recorder, tensor_types
from opcliff.worker.traits import Traits
from opcliff.worker.values import Outputs, Values, default_dtype


def _outs(step: Json, values: Values) -> dict[str, int]:
    """For each keyword argument that the step filled and returned, which of its results it is."""
    _, kwargs = arguments(step, values.lookup)
    results = list(enumerate(leaves(values[step["name"]])))
    return {key: place for key in kwargs for place, each in results if each is kwargs[key]}


def _trace(program: Program, values: Values, schemas: bool) -> Json:
    steps = {}
    for step in program.case["steps"]:
        recorder = Recorder(values.traits)
        values.run(step, recorder)
        result = values[step["name"]]
        is_operator = "::" in step.get("op", "") and not step["name"].startswith("@")
        steps[step["name"]] = {
            "calls": recorder.calls,
            "results": tensor_types(
                leaves(result.tensors if isinstance(result, Outputs) else result)
            ),
            "several": isinstance(result, (list, tuple)),
            "outs": _outs(step, values) if is_operator and step["kwargs"] else {},
        }
        if isinstance(result, (bool, int, float)):
            steps[step["name"]]["number"] = True
        if "module" in step and not recorder.makes_views:
            # As a dropout layer does in evaluation mode, with no call of an operator.
            recorder.happens_to_alias |= shares_storage(result, arguments(step, values.lookup)[0])
        if recorder.happens_to_alias:
            steps[step["name"]]["happens_to_alias"] = True
        if recorder.makes_views:
            steps[step["name"]]["makes_views"] = True
        if schemas and is_operator:
            steps[step["name"]] |= describe_schema(step["op"], *arguments(step, values.lookup))
    return steps


def _program(request: Request, held_in: torch.dtype | None = None) -> Program:
    rounded_to = getattr(torch, request.body["rounded_to"])
    held_in = held_in or getattr(torch, request.body["held_in"])
    return Program(request.body, request.files, Precision(rounded_to, held_in))


def _mutated(program: Program, values: Values, versions: Json, steps: Json) -> list[str]:
    """What was written to: weights, then those of modules, and then arguments."""
    inputs = program.inputs
    # Batch norm updates its running statistics without saying so.
    silent: set[str] = set()
    calls = (call for step in steps.values() for call in step["calls"])
    if any(call["op"] in values.traits.writes_silently for call in calls):
        # A statistic has one axis, unless it is a view of a part of something else.
        viewed = {
            name
            for name in inputs.weights
            for step in program.case["steps"]
            if steps[step["name"]].get("makes_views")
            and shares_storage(values[step["name"]], values[name])
            and any(torch.is_tensor(x) and x.dim() == 1 for x in leaves(values[step["name"]]))
        }
        vectors = (name for name in inputs.weights if len(inputs.shape(name)) == 1)
        silent.update(inputs.arguments, vectors, viewed)

    def written(names: Sequence[str]) -> list[str]:
        return [
            name
            for name in names
            if (name in versions and values[name]._version != versions[name])
            or (name in silent and inputs.has_changed(name, values[name]))
        ]

    return written(inputs.weights) + values.written_in_modules() + written(inputs.arguments)


def _check_control_flow(program: Program) -> None:
    """Raises if torch's own functions reject the regions, as for branches of unlike results."""
    if "source" in program.case and regions.has_control_flow(all_steps(program.case["steps"])):
        torch.compiler.reset()
        with torch.random.fork_rng(devices=[]):
            program.model()(*program.arguments())


@torch.no_grad()
def evaluate(request: Request) -> Json:
    """The outputs, the inputs that were written to, and what each step did."""
    program = _program(request)
    values = Values(program, Traits(request.body))
    tensors = {name: each for name, each in values.items() if torch.is_tensor(each)}
    versions = {name: each._version for name, each in tensors.items()}
    torch.default_generator.manual_seed(request.body["draw"])
    steps = _trace(program, values, request.body.get("schemas", False))
    if request.body["draw"] == 0:
        _check_control_flow(program)
    mutated = _mutated(program, values, versions, steps)
    outputs = values.outputs(program.case["outputs"] + [[name, -1] for name in mutated])
    given = {n: layouts.view_of(tensors[n]) for n in program.inputs.arguments if n in tensors}
    return {
        "tensors": shared.write(outputs.tensors, request.reply_files),
        "sources": outputs.sources,
        "origins": outputs.origins,
        "views": {"outputs": outputs.views, "arguments": given},
        "mutated": mutated,
        "differentiated": values.differentiated,
        "steps": steps,
        "uncompared": values.uncompared,
    }


@torch.no_grad()
def precise(request: Request) -> Json:
    """The outputs in float64, and then the inputs named in `observe`."""
    program = _program(request, torch.float64)
    values = Values(program, Traits(request.body))
    perturber = Perturber(request.body["perturbation"], values.traits)
    with default_dtype(torch.float64):
        for step in program.case["steps"]:
            perturber.enter_step(step["name"])
            values.run(step, perturber)
        observed = [[name, -1] for name in request.body["observe"]]
        outputs = values.outputs(program.case["outputs"] + observed)
    return {"tensors": shared.write(outputs.tensors, request.reply_files)}


@torch.no_grad()
def shapes(request: Request) -> Json:
    """What each step would do, from meta tensors, which hold no data."""
    program = _program(request)
    values = Values(program, Traits(request.body), "meta")
    for name, (dtype, shape) in program.inputs.samples[0].items():
        blank = torch.empty(shape, dtype=getattr(torch, dtype), device="meta")
        values[name] = program.inputs.arrange(name, program.precision.apply(blank))
    return {"steps": _trace(program, values, True)}


def operators(request: Request) -> Json:
    """For each operator asked about that does not exist, those that might have been meant."""
    import_all(request.body["imports"])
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
