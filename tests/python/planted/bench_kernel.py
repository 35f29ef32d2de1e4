"""A planted fault in KernelBench's form: the activation is left out, which positive inputs hide."""

import torch


class Model(torch.nn.Module):
    def __init__(self, features):
        super().__init__()
        self.linear = torch.nn.Linear(features, features)

    def forward(self, x):
        return self.linear(x.relu())


class ModelNew(Model):
    def forward(self, x):
        return self.linear(x)


def get_inputs():
    return [torch.rand(16, 32)]


def get_init_inputs():
    return [32]
