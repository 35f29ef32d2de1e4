"""What is learnt from a user's module in its own process. No engine runs here."""

import collections
import dataclasses
import types

import pytest
import torch

from opcliff.capture.export import capture
from opcliff.capture.flattening import flatten
from opcliff.capture.recording import record_module
from opcliff.torchkit import layouts

X = torch.tensor([1.0, 2.0, 3.0])


class Net(torch.nn.Module):
    def __init__(self, function, **attributes):
        super().__init__()
        self.function = function
        self.register_buffer("total", torch.zeros(3))
        vars(self).update(attributes)

    def forward(self, *inputs):
        return self.function(self, *inputs)


def record(module, *inputs, dynamic_shapes=None):
    return record_module(capture(module, inputs, {}, dynamic_shapes))


def test_every_part_of_a_result_is_an_output_a_constant_or_named():
    class Slotted:
        __slots__ = ("inner",)

    @dataclasses.dataclass
    class Fields:
        own: object

    class Derived(Fields):
        pass

    slotted, fields = Slotted(), Derived(X)
    slotted.inner, fields.later, fields.cycle = collections.deque([X]), X, fields
    result = {"b": slotted, "a": (fields, None, 3, types.SimpleNamespace(x=X), iter([X]), {X})}
    outline, tensors = flatten(result)
    assert len(tensors) == 4 and outline.outputs == (
        "result['b'].inner[0]",
        "result['a'][0].own",
        "result['a'][0].later",
        "result['a'][3].x",
    )
    assert outline.opaque == ("result['a'][4], a list_iterator", "result['a'][5], a set")


@pytest.mark.parametrize(
    "exported, own, difference",
    [
        (lambda x: (x, 2), lambda x: (x, 3), "result[1]: got 2, expected 3"),
        (lambda x: (x, None), lambda x: (x, x), "result[1]: got None, expected a tensor"),
        (lambda x: {"a": x}, lambda x: {"b": x}, "result['a'] where the module gives result['b']"),
        (lambda x: {1: x, 2: x}, lambda x: {2: x, 1: x}, "result[1] where the module gives"),
        (lambda x: [x], lambda x: [x, x], "nothing where the module gives result[1]"),
    ],
)
def test_an_export_that_changes_more_than_values_is_seen(exported, own, difference):
    module = Net(lambda _, x: (exported if torch.compiler.is_exporting() else own)(x + 1))
    assert difference in record(module, X)["calls"][0]["difference"]


def test_numbers_that_depend_on_the_inputs_are_outputs_at_each_size():
    module = Net(lambda _, x: (x.shape[0], x.sum().item()))
    shapes = {"inputs": ({0: torch.export.Dim("n", min=2, max=5)},)}
    calls = record(module, X, dynamic_shapes=shapes)["calls"]
    outputs = [[each.item() for each in call["outputs"]] for call in calls]
    assert outputs == [[3, 6], [3, 6], [2, 3], [5, 9]]


def test_writes_are_recorded_and_undone():
    def forward(self, x):
        self.total.add_(x.mul_(2))
        self.kept = x + 1
        return x

    module, x = Net(forward), X.clone()
    recording = record(module, x)
    assert [call["written"]["total"][0] for call in recording["calls"]] == [2, 4]
    assert recording["uncompared"] == []
    assert x.equal(X) and not module.total.any() and not hasattr(module, "kept")


def count_calls(self, x):
    self.calls += 1
    return x + 1


@pytest.mark.parametrize(
    "module, inputs, named",
    [
        (Net(lambda _, x, past: past.append(x + 1) or x), (X, []), "args[1], an input"),
        (Net(lambda _, x: (x + 1, lambda: x)), (X,), "result[1], a function"),
        (Net(lambda _, x: x + 1), (X.to("meta"),), "an input has no values"),
        (torch.nn.BatchNorm1d(3), (torch.eye(3),), "training mode"),
    ],
)
def test_what_no_graph_can_hold_is_named(module, inputs, named):
    (only,) = record(module, *inputs)["uncompared"]
    assert named in only and module.training


def test_an_input_that_lies_in_a_written_buffer_is_named():
    module = Net(lambda self, x: self.total.add_(1)[1:] * x)
    (only,) = record(module, module.total[1:])["uncompared"]
    assert "share" in only


def test_state_in_a_python_attribute_is_named():
    (only,) = record(Net(count_calls, calls=0), X)["hidden_state"]
    assert "the attribute calls" in only


@pytest.mark.parametrize(
    "view", [lambda x: x.t(), lambda x: x[1:, ::2], lambda x: x[:1].expand(3, 6), lambda x: x[2:]]
)
def test_a_layout_is_rebuilt_exactly(view):
    x = view(torch.randn(4, 6))
    layout = layouts.describe(x, with_offset=True)
    made = layouts.placed(
        x.contiguous(), layouts.Placement(x.shape, layout["strides"], layout["offset"])
    )
    assert made.equal(x)
    for each in made, layouts.moved(made, "meta"):
        assert (each.stride(), each.storage_offset()) == (x.stride(), x.storage_offset())
