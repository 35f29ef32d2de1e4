"""Runs a converted model's file as it is. src/model/fitting.h matches it to the model."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from opcliff.backends.base import Adapter, Loaded, Port
from opcliff.worker.channel import Json


def describe(adapter: Adapter, path: str) -> Json:
    """An ArtifactFacts of src/backend/artifact.h."""
    file = adapter.open(Path(path))
    file.load()
    facts = {name: value for name, value in vars(file).items() if name != "load"}
    return facts | {"inputs": [dataclasses.asdict(each) for each in file.inputs]}


def _for_port(port: Port, value: Any) -> Any:
    """The engine has made sure that a change of dtype is one that the format calls for."""
    if not port.dtype:
        return value
    dtype = getattr(torch, port.dtype)
    tensor = value if torch.is_tensor(value) else torch.tensor(value, dtype=dtype)
    # An adapter that takes integers in another dtype narrows them itself, if they fit.
    if tensor.is_floating_point():
        tensor = tensor.to(dtype)
    return tensor.view(1) if tensor.dim() == 0 and port.shape else tensor


def load(adapter: Adapter, artifact: Json, arguments: Sequence[str]) -> Loaded:
    """The file, as a model that takes the case's arguments and gives its results."""
    file = adapter.open(Path(artifact["path"]))
    loaded = file.load()
    run = loaded.run
    if run is None:
        return loaded

    def in_the_cases_order(inputs: Sequence[Any]) -> Sequence[torch.Tensor]:
        places = zip(file.inputs, map(arguments.index, artifact["inputs"]), strict=True)
        outputs = run([_for_port(port, inputs[place]) for port, place in places])
        return [outputs[place] for place in artifact["outputs"]] or outputs

    # Whether the device ran any of it is told for each output, and those are in another order.
    on_device = loaded.on_device and [any(loaded.on_device)]
    return dataclasses.replace(loaded, run=in_the_cases_order, on_device=on_device, stopwatch=None)
