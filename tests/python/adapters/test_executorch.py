import os
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import exported_cases as cases
import pytest
import torch
from drive import as_module, load, make_adapter, run_repro
from exported_cases import Plumbing, assert_agrees, eager, refusal
from metal_stand_in import cannot_allocate, stand_in_metal

from opcliff.backends.common import coreml_support
from opcliff.backends.executorch import RUNTIME, to_pte
from opcliff.torchkit import shortcuts
from opcliff.torchkit.errors import UnavailableError
from opcliff.torchkit.shortcut_switch import SWITCH

runtime = pytest.importorskip("executorch.runtime")
lowering = pytest.importorskip("opcliff.backends.executorch.lowering")
linux_only = pytest.mark.skipif(sys.platform == "darwin", reason="macOS has the real delegate")


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def test_inputs_and_outputs_keep_their_order_rank_and_dtype():
    adapter = make_adapter(RUNTIME)
    assert adapter.probe() == {}
    assert_agrees(adapter, Plumbing(), Plumbing.inputs(), Plumbing.inputs())


def test_shortcuts_give_the_program_that_the_public_api_gives():
    layers = torch.nn.Linear(4, 4), torch.nn.LayerNorm(4), torch.nn.Mish(), torch.nn.Softmax(-1)
    model, inputs = torch.nn.Sequential(*layers).eval(), (torch.randn(2, 4),)

    def lowered():
        return lowering.lower(torch.export.export(model, inputs), "cpu", fp16=False).pte

    with SWITCH.off():
        public = lowered()
    for _ in range(2):
        with shortcuts.taken():
            assert lowered() == public


def test_delegation_is_reported_for_each_output():
    def model(a, b, c, d):
        return a.sigmoid(), b.erf(), c.sigmoid().erf(), d

    inputs = [torch.randn(3).half() for _ in range(4)]
    loaded = assert_agrees(make_adapter(RUNTIME, "cpu", "fp16"), model, inputs, atol=2e-3, rtol=0)
    assert loaded.on_device == [True, False, True, False]
    assert loaded.placement == {"XnnpackBackend": 2, "portable": 2}


def test_a_model_without_inputs_and_without_a_delegate():
    loaded = assert_agrees(make_adapter(RUNTIME, "portable"), lambda: torch.arange(3), [])
    assert loaded.on_device is None


def test_channels_last_inputs_arrive_as_they_are():
    def model(*tensors):
        return tuple(tensor.relu() for tensor in tensors)

    last = torch.randn(2, 3, 4, 5).to(memory_format=torch.channels_last)
    assert_agrees(make_adapter(RUNTIME, "portable"), model, [last, torch.randn(0, 3, 2, 2)])


def test_a_written_input_adds_no_output():
    assert_agrees(make_adapter(RUNTIME, "portable"), cases.writes_its_input, [torch.randn(3)])


def test_output_shapes_follow_the_data():
    sets = [torch.tensor([1.0, -1, 2])], [-torch.ones(3)], [torch.ones(3)]
    assert_agrees(make_adapter(RUNTIME, "portable"), lambda x: x[x > 0], *sets)


@pytest.mark.parametrize(
    ("model", "inputs", "reason"),
    [
        (torch.lgamma, [torch.ones(3)], "Core ATen"),
        (torch.exp, [torch.ones(3, dtype=torch.complex64)], "dtypes"),
        (lambda x: x.sort()[0], [torch.ones(3)], "Missing operator: [0] aten::sort"),
        (torch.sum, [torch.ones(2, dtype=torch.uint16)], "Unhandled dtype"),
        (lambda x: x.softmax(0), [torch.ones([1] * 17)], "rank too large"),
        (torch.conv3d, [torch.ones(1, 1, 2, 2, 2), torch.ones(1, 1, 2, 2, 2)], "3-D or 4-D"),
        (lambda x: x.flip(0), [torch.ones(2, 3).t()], "contiguous"),
    ],
)
def test_what_it_lacks_is_unsupported(model, inputs, reason):
    unsupported, text = refusal(make_adapter(RUNTIME, "portable"), model, inputs)
    assert unsupported and reason in text


def test_another_failure_is_an_error_that_quotes_the_log(capsys):
    inputs = [torch.ones(3), torch.tensor([7])]
    adapter = make_adapter(RUNTIME, "portable")
    unsupported, text = refusal(adapter, lambda x, index: x.gather(0, index), inputs)
    assert not unsupported and "aten::gather" in text
    assert "aten::gather" in capsys.readouterr().err


def test_options_reach_the_adapter_and_the_repro():
    adapter = make_adapter(
        RUNTIME,
        strict="true",
        use_default_decompositions="false",
        verification="InternalConsistency",
        extract_delegate_segments="false",
        method_name="it's",
    )
    model, inputs = torch.nn.Linear(3, 2), [torch.randn(2, 3)]
    assert assert_agrees(adapter, model, inputs).placement == {"XnnpackBackend": 1}
    torch.testing.assert_close(run_repro(adapter, model, inputs), eager(model, inputs))


def test_the_repro_gives_only_the_models_outputs():
    model, inputs = cases.writes_its_input, [torch.randn(())]
    expected = eager(model, inputs)
    assert run_repro(make_adapter(RUNTIME, "portable"), model, inputs) == expected


def test_to_pte_gives_a_file_that_the_runtime_loads():
    x = torch.randn(3)
    program = torch.export.export(as_module(torch.sigmoid), (x,))
    pte = to_pte(program, "cpu", "fp32")
    assert b"XnnpackBackend" in pte
    loaded = runtime.Runtime.get().load_program(pte)
    torch.testing.assert_close(loaded.load_method("forward").execute([x]), [x.sigmoid()])
    with pytest.raises(ValueError, match='unknown delegate "xnn"'):
        to_pte(program, "xnn", "fp32")
    with pytest.raises(ValueError, match='unknown precision "int8"'):
        to_pte(program, "cpu", "int8")


def test_the_shapes_of_public_faults_run():
    model, inputs = cases.pack(cases.fault_a(), cases.fault_b())
    assert_agrees(make_adapter(RUNTIME), model, inputs, atol=1e-3, rtol=1e-3)


def test_core_ml_lowers_the_shapes_of_public_faults(tmp_path, monkeypatch):
    monkeypatch.setattr(coreml_support, "can_predict", lambda: False)
    adapter = make_adapter(RUNTIME, "coreml")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    loaded = load(adapter, *cases.pack(cases.fault_a(), cases.fault_b(), cases.fault_d()))
    assert loaded.run is None and all(loaded.on_device) and loaded.placement["CoreMLBackend"]
    assert not list(tmp_path.rglob("*.mlpackage"))


@pytest.mark.parametrize(
    ("precision", "option", "casts"),
    [("fp32", "auto", False), ("fp16", "auto", True), ("fp16", "fp32", False)],
)
def test_core_ml_computes_in_the_precision_asked_for(precision, option, casts):
    adapter = make_adapter(RUNTIME, "coreml", precision, coreml_compute_precision=option)
    inputs = [torch.randn(3)]
    lowered = adapter.convert(adapter.export(as_module(torch.sigmoid), inputs), inputs)
    assert adapter.takes_float32
    assert (b"cast_fp16" in lowered.pte) == casts


@linux_only
def test_on_macos_core_ml_programs_go_to_the_runtime(monkeypatch):
    monkeypatch.setattr(coreml_support, "can_predict", lambda: True)
    adapter, inputs = make_adapter(RUNTIME, "coreml"), [torch.randn(3)]
    with pytest.raises(UnavailableError, match="no CoreMLBackend"):
        adapter.probe()

    # A stand-in for a runtime that has the delegate.
    def load_program(pte, verification):
        assert b"CoreMLBackend" in pte
        method = SimpleNamespace(execute=lambda values: [values[0].sigmoid()])
        return SimpleNamespace(load_method={"forward": method}.get)

    monkeypatch.setattr(runtime.Runtime.get(), "load_program", load_program)
    assert assert_agrees(adapter, torch.sigmoid, inputs).on_device == [True]
    assert run_repro(adapter, torch.sigmoid, inputs)[0].equal(inputs[0].sigmoid())


@linux_only
def test_mps_lowers_but_needs_a_runtime_that_has_it():
    pytest.importorskip("executorch.backends.apple.mps.partition")
    adapter, inputs = make_adapter(RUNTIME, "mps"), [torch.randn(3)]
    with pytest.raises(UnavailableError, match="EXECUTORCH_BUILD_MPS=ON"):
        adapter.probe()
    with pytest.raises(RuntimeError, match="MPSBackend is not registered"):
        load(adapter, torch.sigmoid, inputs)
    with pytest.raises(RuntimeError, match="Failed to load method"):
        run_repro(adapter, torch.sigmoid, inputs)


def test_the_mps_delegate_needs_a_metal_device_that_computes(monkeypatch):
    registry = SimpleNamespace(registered_backend_names=["MPSBackend"])  # A stand-in.
    monkeypatch.setattr(runtime.Runtime.get(), "backend_registry", registry)
    stand_in_metal(monkeypatch, cannot_allocate)
    with pytest.raises(UnavailableError, match="Metal device fails"):
        make_adapter(RUNTIME, "mps").probe()


def test_the_core_ml_delegate_gets_a_private_cache_that_does_not_grow(tmp_path, monkeypatch):
    def load_program(pte, verification):
        """A stand-in that caches each model where the real delegate does."""
        models = Path(os.environ["CFFIXED_USER_HOME"], "Library/Caches/executorchcoreml/models")
        models.mkdir(parents=True, exist_ok=True)
        cached.append(Path(tempfile.mkdtemp(".mlmodelc", dir=models)))
        return SimpleNamespace(load_method=lambda name: None)

    cached = []
    monkeypatch.setattr(coreml_support, "can_predict", lambda: True)
    monkeypatch.setattr(runtime.Runtime.get(), "load_program", load_program)
    monkeypatch.setenv("CFFIXED_USER_HOME", str(tmp_path))
    load_program(b"the user's own", None)
    adapter = make_adapter(RUNTIME, "coreml")
    for _ in range(2):
        load(adapter, torch.sigmoid, [torch.ones(2)])
    assert [model.exists() for model in cached] == [True, False, True]
    assert tmp_path not in cached[2].parents and "CFFIXED_USER_HOME" in adapter.repro()
