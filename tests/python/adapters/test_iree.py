import signal
import subprocess
import sys
from pathlib import Path

import exported_cases as cases
import pytest
import torch
import torch.nn.functional as F
from drive import load, make_adapter, run_repro
from exported_cases import Plumbing, assert_agrees, eager, refusal

from opcliff.backends.iree import RUNTIME
from opcliff.torchkit.errors import LimitError, ProgramDiedError

pytest.importorskip("iree.runtime")
binaries = pytest.importorskip("iree.compiler.tools.binaries")


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def unusual_cases():
    return cases.pack(
        (Plumbing(), Plumbing.inputs()),
        (cases.writes_its_input, [torch.randn(3)]),
        (torch.relu, [torch.randn(0, 3)]),
        (torch.relu, [torch.randn(2, 3, 4, 5).to(memory_format=torch.channels_last)]),
        (lambda x: x * x, [torch.randn(2, dtype=torch.complex64)]),
        (torch.neg, [torch.randn(3).bfloat16()]),
        (torch.neg, [torch.randn(3).half()]),
        (lambda x: x + 1, [torch.tensor([200], dtype=torch.uint8)]),
        (lambda x: x + 1, [torch.tensor([2**40])]),
    )


def test_inputs_and_outputs_keep_their_order_rank_and_dtype():
    model, inputs = unusual_cases()
    assert_agrees(make_adapter(RUNTIME), model, inputs, unusual_cases()[1])


def test_the_repro_runs_the_same_cases():
    adapter, (model, inputs) = make_adapter(RUNTIME, optimization="O1"), unusual_cases()
    expected = eager(model, inputs)
    torch.testing.assert_close(run_repro(adapter, model, inputs), expected)
    assert "--iree-opt-level=O1" in adapter.repro()


def test_a_model_without_inputs_on_several_threads(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    assert_agrees(make_adapter(RUNTIME, optimization="O0"), lambda: torch.arange(3), [])


def test_float64_keeps_its_precision():
    adapter = make_adapter(RUNTIME, optimization="O3", use_default_decompositions="false")
    inputs = [torch.tensor([1e-12], dtype=torch.float64)]
    assert_agrees(adapter, lambda x: x + 1, inputs, atol=0, rtol=0)


def test_operators_that_need_a_further_decomposition():
    image = [torch.randn(1, 2, 4, 4)]
    model, inputs = cases.pack(
        (torch.nn.BatchNorm2d(2), image),
        (lambda x: x.squeeze((0, 1)), image),
        (lambda x: F.interpolate(x, scale_factor=2, mode="bilinear"), image),
    )
    assert_agrees(make_adapter(RUNTIME), model, inputs)


def test_the_shapes_of_public_faults_run():
    model, inputs = cases.pack(cases.fault_a(), cases.fault_b())
    assert_agrees(make_adapter(RUNTIME), model, inputs, atol=1e-3, rtol=1e-3)


def test_output_shapes_follow_the_data():
    sets = [torch.tensor([1.0, 0, 2])], [torch.ones(3)]
    assert_agrees(make_adapter(RUNTIME), lambda x: torch.where(x)[0], *sets)


def test_an_operator_that_it_lacks_is_unsupported():
    unsupported, text = refusal(make_adapter(RUNTIME), torch.special.bessel_j0, [torch.ones(3)])
    assert unsupported and "special_bessel_j0" in text


@pytest.mark.parametrize("dtype", [torch.float64, torch.uint16])
def test_a_dtype_that_it_lacks_is_unsupported(dtype):
    model = torch.sin if dtype.is_floating_point else torch.clone
    unsupported, text = refusal(make_adapter(RUNTIME), model, [torch.ones(3, dtype=dtype)])
    assert unsupported, text


def test_a_missing_function_of_float32_is_an_error():
    assert not make_adapter(RUNTIME).unsupported(RuntimeError(), "undefined symbol: sinf")


def test_a_write_to_a_parameter_is_not_taken_for_an_output():
    class Counter(torch.nn.Linear):
        def forward(self, x):
            return self.bias.add_(x) * 2

    with pytest.raises(LimitError, match="writes to bias"):
        load(make_adapter(RUNTIME), Counter(2, 2), [torch.ones(2)])


def plant_compiler(monkeypatch, folder, ending):
    """A stand-in for iree-compile that writes to stderr and then runs `ending`."""
    script = folder / "compiler"
    script.write_text(f"#!/bin/sh\necho planted fault >&2\n{ending}\n")
    script.chmod(0o755)
    monkeypatch.setattr(binaries, "find_tool", lambda name: str(script))


def test_a_compiler_that_dies_is_a_crash(monkeypatch, tmp_path, capsys):
    plant_compiler(monkeypatch, tmp_path, "kill -TERM $$")
    with pytest.raises(ProgramDiedError) as raised:
        load(make_adapter(RUNTIME), torch.relu, [torch.ones(3)])
    assert raised.value.status == -signal.SIGTERM
    assert "planted fault" in capsys.readouterr().err


def test_a_compiler_that_complains_is_an_error(monkeypatch, tmp_path):
    plant_compiler(monkeypatch, tmp_path, "exit 1")
    unsupported, text = refusal(make_adapter(RUNTIME), torch.relu, [torch.ones(3)])
    assert not unsupported and "planted fault" in text


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_warming_up_starts_no_thread():
    script = """
import os, torch
from drive import make_adapter
from opcliff.backends.iree import RUNTIME
before = len(os.listdir("/proc/self/task"))
make_adapter(RUNTIME).warm_up(torch.nn.ReLU(), [torch.ones(2)])
print(len(os.listdir("/proc/self/task")) - before)
"""
    output = subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parent)
    assert int(output) == 0
