import exported_cases as cases
import torch
from drive import make_adapter, run_repro

from opcliff.backends.onnx import RUNTIME


def test_the_adapter_is_recorded():
    assert make_adapter(RUNTIME, "webgpu").probe().keys() & {"adapter", "gpu"}


def test_each_output_says_whether_a_shader_computed_it():
    model, inputs = cases.pack(
        (torch.relu, [torch.randn(5)]),
        (torch.relu, [torch.randn(5).double()]),
        (torch.nn.Conv2d(2, 2, 2), [torch.randn(1, 2, 3, 3)]),
    )
    adapter = make_adapter(RUNTIME, "webgpu")
    loaded = cases.assert_agrees(adapter, model, inputs)
    assert loaded.on_device == [True, False, True]
    torch.testing.assert_close(run_repro(adapter, model, inputs), cases.eager(model, inputs))
