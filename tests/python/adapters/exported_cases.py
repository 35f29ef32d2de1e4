"""Models and checks shared by the tests of the runtimes that start from an ExportedProgram."""

import torch
from drive import as_module, load


class Plumbing(torch.nn.Module):
    """Unused, rank-0, bool and integer inputs; weights; and outputs that need no operator."""

    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.randn(4, 3))
        self.register_buffer("offset", torch.randn(4))
        self.register_buffer("hidden", torch.randn(3), persistent=False)

    def forward(self, unused, x, scalar, mask, count, same):
        y = torch.nn.functional.linear(x, self.weight) + self.offset
        picked = torch.where(mask, x, self.hidden)
        return y, scalar * 2, picked, count + 1, x > 0, same, self.offset, y

    @staticmethod
    def inputs():
        mask, count = torch.rand(2, 3) > 0.5, torch.randint(9, (3,))
        return [torch.randn(5), torch.randn(2, 3), torch.randn(()), mask, count, torch.randn(2)]


def writes_its_input(x):
    return x.add_(1) * 2, x


def fault_a():
    norm = torch.nn.InstanceNorm3d(256, affine=False, track_running_stats=False)
    return norm, [torch.randn(1, 256, 32, 28, 28)]


def fault_b():
    return (lambda x, y: (x * y).sum(-1)), [torch.rand(98, 168, 4), torch.rand(98, 168, 4)]


def fault_d():
    """Outputs i64[u0,2], i64[u0] and f32[u0]."""

    def model(grid, row):
        return torch.nonzero(grid > 0), torch.where(row > 0)[0], row[row > 0]

    return model, [torch.randn(3, 4), torch.tensor([1.0, -1, 2, 0, 3, -4])]


class Pack(torch.nn.Module):
    def __init__(self, cases):
        super().__init__()
        self.parts = torch.nn.ModuleList(as_module(model) for model, _ in cases)
        self.counts = [len(inputs) for _, inputs in cases]

    def forward(self, *inputs):
        outputs = []
        for part, count in zip(self.parts, self.counts, strict=True):
            result, inputs = part(*inputs[:count]), inputs[count:]
            outputs += result if isinstance(result, tuple) else [result]
        return tuple(outputs)


def pack(*cases):
    """Joins pairs of a model and its inputs into one such pair."""
    return Pack(cases), [tensor.clone() for _, inputs in cases for tensor in inputs]


@torch.no_grad()
def eager(model, inputs):
    outputs = as_module(model)(*[tensor.clone() for tensor in inputs])
    return [tensor.detach() for tensor in (outputs if isinstance(outputs, tuple) else [outputs])]


def assert_agrees(adapter, model, *input_sets, **tolerances):
    """Compares only after the last run, so that a reused output buffer shows."""
    expected = [eager(model, inputs) for inputs in input_sets]
    loaded = load(adapter, model, [tensor.clone() for tensor in input_sets[0]])
    results = [list(loaded.run(inputs)) for inputs in input_sets]
    torch.testing.assert_close(results, expected, **tolerances)
    return loaded


def refusal(adapter, model, inputs):
    """Whether the failure counts as unsupported, and its text."""
    try:
        load(adapter, model, inputs).run(inputs)
    except Exception as error:
        text, cause = "", error
        while cause:
            text += f"{type(cause).__name__}: {cause}\n"
            cause = cause.__cause__ or cause.__context__
        return adapter.unsupported(error, text), text
    raise AssertionError("the backend ran the model")
