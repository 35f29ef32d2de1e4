"""Models that an adapter could get wrong through its own mistake, and a check against eager."""

import torch
from drive import as_module

aten = torch.ops.aten


class Awkward(torch.nn.Module):
    """Has inputs and outputs of every kind that a case can have."""

    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(3, 2)
        self.register_buffer("table", torch.arange(3.0))

    def forward(self, unused, x, scalar, empty, mask, count, double, image, z):
        twice = self.linear(x)
        return (
            twice,
            x,
            twice,
            self.table,
            scalar * 2,
            empty + 1,
            ~mask,
            count + aten.arange.default(3),
            double * 3,
            image + 1,
            z * z,
            torch.nonzero(mask),
        )


def awkward_inputs(seed=0):
    torch.manual_seed(seed)
    return [
        torch.randn(5),
        torch.randn(2, 3),
        torch.randn(()),
        torch.randn(0, 2),
        torch.arange(4) <= seed,
        torch.randint(2**60, (3,)),
        torch.randn(2, dtype=torch.float64),
        torch.randn(1, 3, 2, 2).contiguous(memory_format=torch.channels_last),
        torch.randn(3, dtype=torch.complex64),
    ]


@torch.no_grad()
def assert_as_eager(outputs, model, inputs):
    expected = as_module(model)(*inputs)
    expected = [expected] if isinstance(expected, torch.Tensor) else list(expected)
    torch.testing.assert_close(list(outputs), expected)


def graph_model(input_count, build):
    """An fx.GraphModule, as the worker makes. `build(call, *inputs)` gives its outputs."""
    graph = torch.fx.Graph()
    inputs = [graph.placeholder(f"x{index}") for index in range(input_count)]

    def call(operator, *args, **kwargs):
        return graph.call_function(operator, args, kwargs)

    graph.output(tuple(build(call, *inputs)))
    return torch.fx.GraphModule(torch.nn.Module(), graph).eval()


def error_text(error):
    """An error and all of its causes, as `Adapter.unsupported` is given them."""
    lines = []
    while error is not None:
        lines.append(f"{type(error).__name__}: {error}")
        error = error.__cause__ or error.__context__
    return "\n".join(lines)
