"""Takes a model through an adapter in this process, as the worker does."""

import functools

import numpy as np
import torch

from opcliff.backends.base import Target
from opcliff.torchkit.telemetry import turn_telemetry_off

turn_telemetry_off()


class Model(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


def as_module(model):
    return (model if isinstance(model, torch.nn.Module) else Model(model)).eval()


def make_adapter(runtime, device="cpu", precision="fp32", **options):
    defaults = {name: option.default for name, option in runtime.options.items()}
    adapter = runtime.adapter(Target(device, precision, defaults | options))
    adapter.setup()
    return adapter


@torch.no_grad()
def load(adapter, model, inputs):
    loaded = adapter.load(adapter.convert(adapter.export(as_module(model), inputs), inputs))
    if loaded.device != "cpu":
        loaded.run = functools.partial(_run_from_host, loaded.run, loaded.device)
    return loaded


def _run_from_host(run, device, inputs):
    moved = [x.to(device) for x in inputs]
    results = [y.cpu() for y in run(moved)]
    for x, after in zip(inputs, moved, strict=True):
        x.data = after.cpu()
    return results


@torch.no_grad()
def run(adapter, model, inputs):
    return list(load(adapter, model, inputs).run(inputs))


@torch.no_grad()
def run_repro(adapter, model, inputs):
    scope = {"torch": torch, "np": np}
    exec(adapter.repro(), scope)
    return scope["load_backend"](as_module(model), tuple(inputs))(inputs)
