"""`check --artifact`: a converted model's file, run as it is."""

import re
import subprocess
import sys

import pytest
import torch

import opcliff as api
from kit import opcliff, read_lines

MODEL = """
import torch

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.layer = torch.nn.Linear(64, 64)

    def forward(self, x, shift):
        return self.layer(x).relu() - shift

class Counter(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(3))

    def forward(self, x):
        return self.total.add_(x) * 2

class Fuse(Counter):  # Its second buffer decides a result only after a hundred calls.
    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(1))

    def forward(self, x):
        return super().forward(x) * (self.calls.add_(1) < 100)

class Mean(Counter):  # On one input, losing both buffers changes only its rounding.
    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(1))

    def forward(self, x):
        return self.total.add_(x) / self.calls.add_(1)

def mean():
    return Mean().eval(), (torch.tensor([0.1, 0.7, 1.3]),)

def fuse():
    return Fuse().eval(), (torch.randn(3),)

def net():
    return Net().eval(), (torch.randn(3, 64), torch.randn(3, 64))

def huge():
    return Net().eval(), (torch.randn(3, 64), torch.randn(3, 64) * 1e6)

def overflowing():
    return Net().eval(), (torch.rand(3, 64) * 3e4, torch.full((3, 64), -6e4))

def offset():  # The result lies in bits of the inputs that float16 lacks.
    model, x = Net().eval(), torch.randn(3, 64) * 1e4
    return model, (x, model.layer(x).relu().detach() - torch.rand(3, 64))

def counter():
    return Counter().eval(), (torch.randn(3),)
"""
CONVERT = """
from opcliff.torchkit.telemetry import turn_telemetry_off
turn_telemetry_off()
import coremltools, onnx, openvino, pathlib, torch, model
from opcliff.backends.executorch import to_pte

module, inputs = model.net()
program = torch.export.export(module, inputs)
torch.onnx.export(program).save("good.onnx", external_data=True)
swapped = onnx.load("good.onnx")
swapped.graph.input.reverse()
onnx.save(swapped, "swapped.onnx")
openvino.save_model(openvino.convert_model(program), "good.xml")
coremltools.convert(program.run_decompositions({})).save("good.mlpackage")
module.layer.bias.data[1] += 0.05
torch.onnx.export(module, inputs, "stale.onnx")

torch.onnx.export(*model.mean(), "mean.onnx")
program = torch.export.export(*model.counter())
torch.onnx.export(program).save("counter.onnx")
pathlib.Path("counter.pte").write_bytes(to_pte(program, "cpu", "fp32"))
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("artifacts")
    (folder / "model.py").write_text(MODEL)
    subprocess.run([sys.executable, "-c", CONVERT], cwd=folder, check=True)
    return folder


def check(folder, name, file, *flags):
    arguments = [f"file:model.py::{name}", "--artifact", file, "--budget", 0, *flags]
    return opcliff(folder, "check", *arguments, "--results", "r.jsonl")


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("net", "good.onnx"),
        ("net", "good.xml"),
        ("net", "good.mlpackage/"),
        ("counter", "counter.pte"),
    ],
)
def test_a_file_that_is_right_passes(folder, name, file):
    done = check(folder, name, file)
    assert [each["verdict"] for each in read_lines(folder / "r.jsonl")] == ["pass"], done.stderr


def test_inputs_are_matched_by_name(folder):
    scope = {"__name__": "made_here"}
    exec(MODEL, scope)
    api.assert_parity(*scope["net"](), artifact=folder / "swapped.onnx")
    with pytest.raises(api.OpcliffError, match=re.escape("x is float32[3,64], and the model's x")):
        api.check(scope["Net"](), (torch.ones(2, 64),) * 2, artifact=folder / "good.onnx")


def test_a_stale_file_is_told_from_a_fault_of_the_conversion(folder):
    done = check(folder, "net", "stale.onnx")
    assert done.returncode == 1 and "a fresh conversion of the model is right" in done.stdout
    done = check(folder, "counter", "counter.onnx")
    assert re.search("call 2.*a fresh conversion of the model is wrong too", done.stdout)


def test_a_file_does_not_pass_on_a_buffer_that_no_result_shows(folder):
    done = check(folder, "fuse", "counter.pte")
    assert re.search("inconclusive.*whether the file keeps .*calls", done.stdout), done.stdout


def test_a_file_is_wrong_if_it_loses_buffers_whose_losses_may_cancel(folder):
    assert re.search("^wrong .*call 2", check(folder, "mean", "mean.onnx").stdout, re.M)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ("huge", "input shift is out of range"),
        ("overflowing", "itself gives another answer"),
        ("offset", "on inputs that are held"),
    ],
)
def test_a_file_with_16_bit_weights_does_not_pass_on_values_that_those_cannot_hold(
    folder, model, cause
):
    done = check(folder, model, "good.xml")
    assert re.search(f"inconclusive.*{cause} in float16", done.stdout), done.stdout


def test_a_damaged_file_is_an_error_that_names_it(folder):
    (folder / "cut.pte").write_bytes((folder / "counter.pte").read_bytes()[:-40])
    (folder / "alone").mkdir()
    (folder / "alone" / "good.onnx").write_bytes((folder / "good.onnx").read_bytes())
    for file in "cut.pte", "alone/good.onnx":
        done = check(folder, "net", file)
        assert done.returncode == 2 and f"cannot load {file}" in done.stderr
