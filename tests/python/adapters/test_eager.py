"""Where there is no GPU, the meta device stands in for one."""

import pytest
import torch
from awkward import Awkward, assert_as_eager, aten, awkward_inputs, error_text, graph_model
from drive import load, make_adapter, run, run_repro

from opcliff.backends.common import torch_device
from opcliff.backends.eager import RUNTIME
from opcliff.torchkit import devices as kit_devices
from opcliff.torchkit.errors import DeviceFaultError, UnavailableError

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
devices = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])


@devices
@pytest.mark.parametrize("drive", [run, run_repro])
def test_awkward_inputs_and_outputs(device, drive):
    model = Awkward()
    outputs = drive(make_adapter(RUNTIME, device), model, awkward_inputs())
    assert_as_eager(outputs, model, awkward_inputs())
    assert outputs[9].is_contiguous(memory_format=torch.channels_last)


@devices
@pytest.mark.parametrize("drive", [run, run_repro])
def test_writes_reach_the_inputs(device, drive):
    inputs = [torch.ones(2), torch.ones(2)]
    drive(make_adapter(RUNTIME, device), lambda x, y: x.add_(y) * 2, inputs)
    assert [tensor.tolist() for tensor in inputs] == [[2, 2], [1, 1]]


def factories(call, x):
    return [
        call(aten.add.Tensor, x, call(aten.arange.default, 3)),
        call(aten.ones.default, [2], device="cpu"),
        call(aten.zeros, [2]),
        call(torch.eye, 2),
        call(torch.ones, 2, device=torch.device("cpu")),
        call(aten.to.device, x, torch.device("cpu"), torch.half),
    ]


def test_factories_land_on_the_device():
    with torch_device.factories_on("meta"):
        outputs = graph_model(1, factories)(torch.ones(3, device="meta"))
    assert {output.device.type for output in outputs} == {"meta"}


def test_the_repro_moves_factories_too():
    scope = {"torch": torch}
    exec(make_adapter(RUNTIME, "cuda").repro().replace("'cuda'", "'meta'"), scope)
    with scope["OnDevice"]():
        assert aten.arange.default(3).is_meta


def test_moving_a_model_copies_it_with_all_its_tensors():
    model = Awkward()
    model.plain = torch.ones(1, 2, 2, 2).contiguous(memory_format=torch.channels_last)
    moved = torch_device.move_model(model, "meta")
    assert moved.linear.weight.is_meta and moved.table.is_meta and moved.plain.is_meta
    assert moved.plain.stride() == model.plain.stride()
    assert model.linear.weight.is_cpu and model.table.is_cpu and model.plain.is_cpu


def test_an_output_made_on_the_cpu_is_not_on_device(monkeypatch):
    on_cpu = torch.ones(1)
    monkeypatch.setattr(kit_devices, "synchronize", lambda device: None)
    loaded = torch_device.on_device(lambda x: (x + 1, on_cpu + 1), None, "meta", torch.no_grad)
    loaded.run([torch.ones(2, device="meta")])
    assert loaded.on_device == [True, False]


def test_an_error_is_a_device_fault_only_if_the_device_stays_broken(monkeypatch):
    def broken():
        raise RuntimeError("CUDA error: an illegal memory access was encountered")

    monkeypatch.setattr(torch.cuda, "synchronize", lambda: None)
    with pytest.raises(ValueError, match="shape"), kit_devices.watching("cuda"):
        raise ValueError("bad shape")
    monkeypatch.setattr(torch.cuda, "synchronize", broken)
    with pytest.raises(DeviceFaultError, match="illegal"), kit_devices.watching("cuda"):
        pass


@pytest.mark.parametrize("drive", [run, run_repro])
def test_autocast(drive):
    inputs = [torch.ones(2, 2)] * 2
    assert (
        drive(make_adapter(RUNTIME, autocast="true"), torch.mm, inputs)[0].dtype == torch.bfloat16
    )


@pytest.mark.parametrize(("precision", "tf32"), [("highest", False), ("high", True)])
def test_precision_holds_only_during_a_run(precision, tf32):
    def settings():
        return torch.get_float32_matmul_precision(), torch.backends.cudnn.allow_tf32

    before, seen = settings(), []
    run(
        make_adapter(RUNTIME, matmul_precision=precision), lambda: seen.append(settings()) or (), []
    )
    assert seen == [(precision, tf32)]
    assert settings() == before


@devices
def test_the_stopwatch_leaves_the_inputs_alone(device):
    x = torch.zeros(1)
    once = load(make_adapter(RUNTIME, device), lambda x: x.add_(1), [x]).stopwatch([x])
    assert [once().item(), once().item(), x.item()] == [1, 2, 0]


def test_a_missing_kernel_is_unsupported_and_a_bad_shape_is_not():
    adapter = make_adapter(RUNTIME, precision="fp16")
    for tensor, lacking in [(torch.eye(2).half(), True), (torch.ones(2, 3), False)]:
        with pytest.raises(RuntimeError) as caught:
            run(adapter, torch.linalg.cholesky, [tensor])
        assert adapter.unsupported(caught.value, error_text(caught.value)) == lacking


@pytest.mark.skipif(torch.cuda.is_available(), reason="CUDA is here")
def test_a_missing_gpu_is_unavailable():
    with pytest.raises(UnavailableError, match="CUDA"):
        make_adapter(RUNTIME, "cuda").probe()


def test_a_backends_own_pinned_memory_stays_on_the_host():
    def asked_for(**named):
        mode = torch_device.OnDevice("meta")
        return str(mode.__torch_function__(lambda **given: given["device"], (), (), named))

    assert asked_for(device="cpu", pin_memory=True) == "cpu"
    assert asked_for(device="cpu", pin_memory=False) == "meta"
