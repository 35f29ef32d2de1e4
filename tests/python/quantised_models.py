"""Quantised models for the tests of `check`. Each function gives a module and its inputs."""

import torch
from torch import nn


def floats():
    """Its channels differ in size, so that their scales do."""
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 16)).eval()
    model[2].weight.data *= torch.linspace(0.5, 1, 16)[:, None]
    return model, (torch.randn(64, 32),)


def _by_pt2e(model, x, **config):
    from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xnnpack
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

    config = xnnpack.get_symmetric_quantization_config(is_per_channel=True, **config)
    module = torch.export.export(model, (x,)).module()
    observed = prepare_pt2e(module, xnnpack.XNNPACKQuantizer().set_global(config))
    # Narrower than the inputs that are checked, so that some of those saturate.
    observed(x * 0.75)
    return convert_pt2e(observed), (x,)


def static():
    model, (x,) = floats()
    return _by_pt2e(model, x)


def dynamic():
    model, (x,) = floats()
    return _by_pt2e(model, x, is_dynamic=True)


def weight_only():
    from torchao.quantization import IntxWeightOnlyConfig, PerGroup, quantize_

    model, inputs = floats()
    quantize_(model, IntxWeightOnlyConfig(weight_dtype=torch.int4, granularity=PerGroup(32)))
    return model, inputs


def convolutions():
    torch.manual_seed(0)
    norm = nn.BatchNorm2d(8)
    norm.running_mean.normal_(), norm.running_var.uniform_(0.5, 2)
    layers = nn.Conv2d(3, 8, 3), norm, nn.ReLU(), nn.Flatten(2), nn.Linear(36, 4)
    return nn.Sequential(*layers).eval(), (torch.randn(2, 3, 8, 8),)
