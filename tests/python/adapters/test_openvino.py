import sys

import exported_cases as cases
import pytest
import torch
import torch.nn.functional as F
from drive import make_adapter, run, run_repro
from exported_cases import Plumbing, assert_agrees, eager, refusal

from opcliff.backends.openvino import RUNTIME
from opcliff.torchkit.errors import UnavailableError

ov = pytest.importorskip("openvino")


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.mark.parametrize("static", ["false", "true"])
def test_inputs_and_outputs_keep_their_order_rank_and_dtype(static):
    adapter, model = make_adapter(RUNTIME, static_shapes=static), Plumbing()
    assert_agrees(adapter, model, Plumbing.inputs(), Plumbing.inputs())
    inputs = Plumbing.inputs()
    torch.testing.assert_close(run_repro(adapter, model, inputs), eager(model, inputs))
    converted = adapter.convert(adapter.export(model, inputs), inputs)
    assert converted.model.is_dynamic() == (static == "false")


def test_a_pack_of_unusual_cases():
    model, inputs = cases.pack(
        (lambda x, y: y.detach(), [torch.randn(2), torch.randn(2)]),
        (lambda x: torch.zeros_like(x), [torch.randn(2)]),
        (cases.writes_its_input, [torch.randn(3)]),
        (torch.relu, [torch.randn(0, 3)]),
        (torch.relu, [torch.randn(2, 3, 4, 5).to(memory_format=torch.channels_last)]),
        (torch.neg, [torch.randn(3).bfloat16()]),
        (torch.neg, [torch.randn(()).bfloat16()]),
        (torch.neg, [torch.randn(3).half()]),
        (torch.neg, [torch.tensor([1.5], dtype=torch.float64)]),
        (lambda x: x + 1, [torch.tensor([3], dtype=torch.uint8)]),
    )
    adapter, expected = make_adapter(RUNTIME), eager(model, inputs)
    assert_agrees(adapter, model, inputs)
    torch.testing.assert_close(run_repro(adapter, model, inputs), expected)


def test_a_model_without_inputs():
    assert_agrees(make_adapter(RUNTIME, static_shapes="true"), lambda: torch.arange(3), [])


def test_the_shapes_of_public_faults_run():
    model, inputs = cases.pack(cases.fault_a(), cases.fault_b(), cases.fault_d())
    assert_agrees(make_adapter(RUNTIME), model, inputs, [-x for x in inputs], atol=1e-3, rtol=1e-3)


def test_an_int64_result_is_passed_on_as_the_backend_gives_it():
    x = torch.tensor([2**40, 5])
    direct = ov.compile_model(
        ov.convert_model(torch.export.export(cases.as_module(lambda x: x + 1), (x,))), "CPU"
    )([x.numpy()])[0]
    (result,) = run(make_adapter(RUNTIME), lambda x: x + 1, [x])
    assert result.dtype == torch.int64 and result.tolist() == direct.tolist()
    assert not RUNTIME.devices["cpu"].dtypes


@pytest.mark.parametrize("precision", ["fp32", "fp16", "bf16"])
def test_a_precision_is_really_used_or_else_unavailable(precision):
    adapter = make_adapter(RUNTIME, precision=precision)
    model, inputs = torch.nn.Linear(64, 64), [torch.randn(8, 64)]
    converted = adapter.convert(adapter.export(model, inputs), inputs)
    # What stands in for a format that the processor lacks differs: f32 on some, bf16 on others.
    used = (
        adapter._compile(converted.model).get_property("INFERENCE_PRECISION_HINT").get_type_name()
    )
    if used != precision.replace("fp", "f"):
        with pytest.raises(UnavailableError, match=f"computes in {used} "):
            adapter.probe()
        return
    assert adapter.probe()["processor"]
    error = (run(adapter, model, inputs)[0] - eager(model, inputs)[0]).abs().max()
    assert error < 1e-5 if precision == "fp32" else 1e-5 < error < 0.1


def test_activations_are_never_quantised():
    adapter, inputs = make_adapter(RUNTIME), [torch.ones(2)]
    converted = adapter.convert(adapter.export(torch.nn.ReLU(), inputs), inputs)
    setting = "DYNAMIC_QUANTIZATION_GROUP_SIZE"
    assert adapter._compile(converted.model).get_property(setting) == 0
    assert setting in adapter.repro()


def test_threads_follow_torch(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    adapter, inputs = make_adapter(RUNTIME), [torch.ones(2)]
    converted = adapter.convert(adapter.export(torch.nn.ReLU(), inputs), inputs)
    assert adapter._compile(converted.model).get_property("INFERENCE_NUM_THREADS") == 1
    assert sys.modules["openvino_telemetry"] is None


@pytest.mark.parametrize(
    ("model", "inputs"),
    [
        (torch.special.bessel_j0, [torch.ones(3)]),
        (torch.clone, [torch.ones(3, dtype=torch.uint32)]),
        (torch.fft.fft, [torch.ones(3)]),
        (torch.abs, [torch.ones(3, dtype=torch.complex64)]),
        (lambda x: F.avg_pool2d(x, 2, divisor_override=3), [torch.ones(1, 1, 4, 4)]),
    ],
)
def test_what_it_lacks_is_unsupported(model, inputs):
    unsupported, text = refusal(make_adapter(RUNTIME), model, inputs)
    assert unsupported, text


def test_another_failure_is_an_error_even_on_one_thread(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    adapter = make_adapter(RUNTIME)
    loaded = cases.load(adapter, torch.add, [torch.ones(2), torch.ones(2)])
    with pytest.raises(RuntimeError) as raised:
        loaded.run([torch.ones(2), torch.ones(3)])
    assert not adapter.unsupported(raised.value, str(raised.value))
