import gc
import os
import subprocess
import tempfile
from pathlib import Path
from unittest import mock

import exported_cases as cases
import pytest
import torch
import torch.nn.functional as F
from drive import as_module, load, make_adapter, run, run_repro
from exported_cases import Plumbing, eager, refusal
from metal_stand_in import cannot_allocate, stand_in_metal

from opcliff.backends.common import coreml_support
from opcliff.backends.coreml import RUNTIME
from opcliff.torchkit.errors import UnavailableError

ct = pytest.importorskip("coremltools")
from coreml_stand_in import StandInMac  # noqa: E402


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def assert_as_documented(outputs, expected, **tolerances):
    """Equal, but for the changes that the runtime's devices declare."""
    assert len(outputs) == len(expected)
    for output, wanted in zip(outputs, expected, strict=True):
        name = str(wanted.dtype).removeprefix("torch.")
        (dtype,) = RUNTIME.devices["cpu"].dtypes.get(name, [name])
        dtype = name if output.dtype == wanted.dtype == torch.float16 else dtype
        output = output[0] if output.shape == (1,) and wanted.ndim == 0 else output
        torch.testing.assert_close(output, wanted.to(getattr(torch, dtype)), **tolerances)


def unusual_cases():
    return cases.pack(
        (Plumbing(), Plumbing.inputs()),
        (lambda x: (x.add_(1), x), [torch.randn(3)]),
        (torch.neg, [torch.randn(2).double()]),
        (torch.neg, [torch.randn(2).half()]),
        (lambda x: x + x, [torch.tensor([100], dtype=torch.int16)]),
    )


@pytest.mark.parametrize("device", ["converter", "cpu"])
def test_inputs_and_outputs_follow_the_documented_rules(device, monkeypatch):
    StandInMac(monkeypatch)
    adapter, (model, inputs) = make_adapter(RUNTIME, device), unusual_cases()
    loaded, other = load(adapter, model, inputs), unusual_cases()[1]
    gc.collect()
    first, second = loaded.run(inputs), loaded.run(other)
    assert_as_documented(first, eager(model, inputs))
    assert_as_documented(second, eager(model, other))
    assert_as_documented(run_repro(adapter, model, inputs), eager(model, inputs))
    assert loaded.on_device is None and "opcliff" not in adapter.repro()


def test_the_shapes_of_public_faults_convert_and_replay():
    model, inputs = cases.pack(cases.fault_a(), cases.fault_b(), cases.fault_d())
    outputs = run(make_adapter(RUNTIME, "converter"), model, inputs)
    assert_as_documented(outputs, eager(model, inputs), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("precision", "options", "rounds"),
    [
        ("fp32", {}, False),
        ("fp16", {}, True),
        ("fp16", {"optimization": "none"}, True),
        ("fp16", {"optimization": "cleanup"}, True),
        ("fp16", {"compute_precision": "FLOAT32", "use_default_decompositions": "false"}, False),
    ],
)
def test_it_computes_in_the_precision_asked_for(precision, options, rounds):
    adapter, inputs = make_adapter(RUNTIME, "converter", precision, **options), [torch.ones(1)]
    expected = [torch.tensor([2048.0 if rounds else 2049.0])]
    torch.testing.assert_close(run(adapter, lambda x: x + 2048, inputs), expected)
    if options.get("optimization") == "none":
        torch.testing.assert_close(run_repro(adapter, lambda x: x + 2048, inputs), expected)


def test_without_the_framework_a_model_is_only_converted(monkeypatch, tmp_path):
    monkeypatch.setattr(coreml_support, "can_predict", lambda: False)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    adapter, inputs = make_adapter(RUNTIME, "ane"), [torch.ones(2)]
    converted = adapter.convert(adapter.export(as_module(torch.relu), inputs), inputs)
    spec = ct.utils.load_spec(converted.path)
    assert spec.HasField("mlProgram") and spec.specificationVersion == ct.target.iOS18
    assert adapter.probe() == {} and adapter.load(converted).run is None
    del converted
    assert not list(tmp_path.rglob("*.mlpackage"))


def test_a_neural_network_converts():
    options = {"convert_to": "neuralnetwork", "minimum_ios_target": "ct.target.iOS14"}
    adapter, inputs = make_adapter(RUNTIME, "converter", **options), [torch.randn(2)]
    converted = adapter.convert(adapter.export(as_module(torch.relu), inputs), inputs)
    assert ct.utils.load_spec(converted.path).HasField("neuralNetwork")
    assert adapter.load(converted).run(inputs)[0].equal(inputs[0].relu())


@pytest.mark.parametrize(
    ("device", "options", "units", "accelerator", "on_device"),
    [
        ("gpu", {}, "CPU_AND_GPU", "gpu", [True, False, True, False, True]),
        ("cpu", {"compute_units": "CPU_AND_NE"}, "CPU_AND_NE", "ane", [True, False] * 2 + [True]),
        ("any", {}, "ALL", "gpu", None),
    ],
)
def test_the_plan_is_read_for_each_output(
    device, options, units, accelerator, on_device, monkeypatch
):
    def model(a, b, c, d):
        twice = a.sin()
        return twice, b.cos(), c.sin().cos(), d, twice

    mac = StandInMac(monkeypatch, accelerated=["sin"])
    loaded = load(make_adapter(RUNTIME, device, **options), model, list(torch.ones(4, 2).unbind()))
    assert mac.units.name == units and loaded.on_device == on_device
    assert loaded.placement[accelerator] == 2 and loaded.placement["cpu"] >= 2


def test_probe_describes_the_mac(monkeypatch):
    StandInMac(monkeypatch)
    described = make_adapter(RUNTIME, "ane").probe()
    assert (described["metal"], described["ane"]) == ("yes", "no")
    assert "brand_string" in described["chip"] and described["macos"].startswith("15.5")
    assert make_adapter(RUNTIME, "converter").probe() == {}


def test_a_metal_device_that_is_only_listed_is_described_as_unusable(monkeypatch):
    StandInMac(monkeypatch)
    stand_in_metal(monkeypatch, cannot_allocate)
    assert make_adapter(RUNTIME, "gpu").probe()["metal"] == "unusable"


def test_hardware_that_cannot_be_described_does_not_stop_the_backend(monkeypatch):
    adapter = make_adapter(RUNTIME)
    monkeypatch.setattr(coreml_support, "can_predict", lambda: True)
    monkeypatch.setattr(subprocess, "run", mock.Mock(side_effect=PermissionError))
    devices = ct.models.compute_device.MLComputeDevice
    monkeypatch.setattr(devices, "get_all_compute_devices", mock.Mock(side_effect=RuntimeError))
    described = adapter.probe()
    assert {described[fact] for fact in ("chip", "metal", "ane")} == {"unknown"}


@pytest.mark.parametrize(
    ("device", "placement", "on_device"),
    [("cpu", {}, None), ("any", {"unknown": 1}, None), ("gpu", {"unknown": 1}, [False])],
)
def test_without_a_plan_it_predicts_and_claims_no_device(device, placement, on_device, monkeypatch):
    monkeypatch.setattr(StandInMac, "plan", mock.Mock(side_effect=RuntimeError("planted")))
    StandInMac(monkeypatch, accelerated=["sin"])
    inputs = [torch.zeros(2)]
    loaded = load(make_adapter(RUNTIME, device), torch.sin, inputs)
    assert loaded.run(inputs)[0].tolist() == [0, 0]
    assert (loaded.placement, loaded.on_device) == (placement, on_device)


@pytest.mark.parametrize("drive", [run, run_repro])
def test_core_ml_never_holds_the_last_reference_to_an_input(drive, monkeypatch):
    mac, adapter = StandInMac(monkeypatch), make_adapter(RUNTIME)
    for _ in range(2):
        drive(adapter, lambda x, y: (-x, -y), [torch.ones(2), torch.ones(2).half()])
    gc.collect()
    assert [reference() is not None for reference in mac.release_inputs()] == [True] * 4


def test_inputs_are_freed_once_core_ml_has_released_them(monkeypatch):
    mac, inputs = StandInMac(monkeypatch), [torch.ones(2)]
    loaded = load(make_adapter(RUNTIME), torch.neg, inputs)
    loaded.run(inputs)
    [first] = mac.release_inputs()
    gc.collect()
    loaded.run(inputs)
    assert first() is None


def test_compiled_models_go_to_a_private_cache_that_does_not_grow(tmp_path, monkeypatch):
    def cache_a_model(home):
        model = Path(home, "Library/Caches/python/com.apple.e5rt.e5bundlecache/24F74/ABCD")
        model.mkdir(parents=True)
        return model

    StandInMac(monkeypatch)
    monkeypatch.setenv("CFFIXED_USER_HOME", str(tmp_path))
    users, adapter = cache_a_model(tmp_path), make_adapter(RUNTIME)
    home = os.environ["CFFIXED_USER_HOME"]
    ours = cache_a_model(home)
    load(adapter, torch.neg, [torch.ones(2)])
    assert users.exists() and not ours.exists()
    run_repro(adapter, torch.neg, [torch.ones(2)])
    assert os.environ["CFFIXED_USER_HOME"] not in (home, str(tmp_path))


def test_an_older_macos_runs_only_an_older_target(monkeypatch):
    StandInMac(monkeypatch, version="14.3")
    inputs = [torch.ones(2)]
    assert load(make_adapter(RUNTIME), torch.neg, inputs).run is None
    assert run(make_adapter(RUNTIME, minimum_ios_target="iOS17"), torch.neg, inputs)[0][0] == -1
    with pytest.raises(UnavailableError, match=r"macOS 14\.4"):
        make_adapter(RUNTIME, "gpu").probe()


def test_a_model_that_does_not_compile_fails_while_loading(monkeypatch):
    StandInMac(monkeypatch, compile_error="planted fault")
    with pytest.raises(RuntimeWarning, match="planted fault"):
        load(make_adapter(RUNTIME), torch.neg, [torch.ones(2)])


@pytest.mark.parametrize(
    ("model", "value", "reason"),
    [
        (torch.lgamma, torch.ones(3), "lgamma"),
        (torch.neg, torch.ones([1] * 6), "rank <= 5"),
        (torch.neg, torch.ones(2, dtype=torch.uint8), "uint8"),
        (torch.abs, torch.ones(2, dtype=torch.complex64), "complex64"),
        (torch.neg, torch.tensor([2**40]), "does not fit"),
    ],
)
def test_what_it_lacks_is_unsupported(model, value, reason):
    unsupported, text = refusal(make_adapter(RUNTIME, "converter"), model, [value])
    assert unsupported and reason in text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"compute_units": "GPU"}, 'compute_units is "GPU"; use one of auto, ALL'),
        ({"minimum_ios_target": "iOS9"}, 'minimum_ios_target is "iOS9"'),
        ({"convert_to": "neuralnetwork"}, "iOS14 and earlier"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        make_adapter(RUNTIME, **options)


def test_each_table_reaches_kernels_that_the_other_does_not():
    def model(x):
        attention = F.scaled_dot_product_attention(x, x, x)
        return attention, F.silu(x), F.instance_norm(x), x.logsumexp(1)

    def kernels(table):
        adapter = make_adapter(RUNTIME, "converter", use_default_decompositions=table)
        converted = adapter.convert(adapter.export(as_module(model), inputs), inputs)
        outputs = adapter.load(converted).run(inputs)
        torch.testing.assert_close(outputs, eager(model, inputs), atol=1e-4, rtol=1e-4)
        return {op.op_type for op in converted.model._mil_program.functions["main"].operations}

    inputs = [torch.randn(2, 3, 4, 5)]
    decomposed, whole = kernels("true"), kernels("false")
    fused = {"scaled_dot_product_attention", "instance_norm", "reduce_log_sum_exp"}
    assert fused <= whole - decomposed and {"matmul", "reduce_mean"} <= decomposed - whole
    assert "silu" in whole & decomposed  # The converter fuses its parts again.
