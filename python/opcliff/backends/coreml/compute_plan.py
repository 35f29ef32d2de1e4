"""Reads from an MLComputePlan where Core ML means to run each operator."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from opcliff.backends.common.coreml_support import device_name


@dataclass(frozen=True)
class Step:
    """An operator of a program, or a layer of a neural network."""

    inputs: Sequence[str]
    outputs: Sequence[str]
    #: None for one that needs no device, such as a constant.
    device: str | None


def planned_steps(compiled_path: str, units: Any) -> list[Step]:
    """The compiled model's steps, in the order of execution. Needs macOS 14.4."""
    from coremltools.models.compute_plan import MLComputePlan

    plan = MLComputePlan.load_from_path(compiled_path, compute_units=units)
    structure = plan.model_structure
    if structure.program is not None:
        return list(_program_steps(plan, structure.program.functions["main"].block))
    usage = plan.get_compute_device_usage_for_neuralnetwork_layer
    return [
        Step(layer.input_names, layer.output_names, _device(usage(layer)))
        for layer in structure.neuralnetwork.layers
    ]


def placement(steps: Sequence[Step]) -> dict[str, int]:
    """How many steps each device has."""
    return dict(Counter(step.device for step in steps if step.device))


def computed_on(device: str, steps: Sequence[Step], outputs: Sequence[str]) -> list[bool]:
    """For each output, whether that device has a step on the way to it."""
    reached: set[str] = set()
    for step in steps:
        if step.device == device or not reached.isdisjoint(step.inputs):
            reached.update(step.outputs)
    return [name in reached for name in outputs]


def _program_steps(plan: Any, block: Any) -> Iterator[Step]:
    for op in block.operations:
        inputs = [b.name for argument in op.inputs.values() for b in argument.bindings if b.name]
        for inner in op.blocks:
            yield from _program_steps(plan, inner)
            inputs += inner.output_names
        usage = plan.get_compute_device_usage_for_mlprogram_operation(op)
        yield Step(inputs, [output.name for output in op.outputs], _device(usage))


def _device(usage: Any) -> str | None:
    return None if usage is None else device_name(usage.preferred_compute_device)
