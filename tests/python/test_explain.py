"""`explain` end to end. The five faults' mechanisms are planted, and buried in larger graphs."""

import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

from kit import (
    OPCLIFF,
    call,
    environment_without,
    graph,
    opcliff,
    planted,
    run,
    step,
    tensor,
    write_suite,
)

FIVE = planted("five")
REAL = Path(__file__).parent / "real-faults.yaml"
# Runs a script where opcliff cannot be imported.
WITHOUT_OPCLIFF = """
import runpy, sys
sys.modules["opcliff"] = None
runpy.run_path(sys.argv[1], run_name="__main__")
"""
# Runs a script with its backend swapped for a right one that rounds differently.
WITH_A_RIGHT_BACKEND = """
import copy, runpy, sys, torch
main = runpy.run_path(sys.argv[1])["main"]
def run_backend(model, inputs):
    like = model(*[x.clone() for x in inputs])
    inputs = [x.double() if x.is_floating_point() else x for x in inputs]
    wide = copy.deepcopy(model).double()(*inputs)
    pairs = [(wide, like)] if isinstance(like, torch.Tensor) else zip(wide, like)
    return [y.to(plain.dtype) for y, plain in pairs]
main.__globals__["load_backend"] = lambda model, _: lambda inputs: run_backend(model, inputs)
main()
"""


@dataclass
class Found:
    folder: Path
    json: dict
    report: str
    stdout: str

    def condition(self, quantity, **keys):
        (found,) = [
            c
            for c in self.json["conditions"]
            if c["quantity"] == quantity and keys.items() <= c.items()
        ]
        return found

    def outcome(self, change):
        return {r["outcome"] for r in self.json["runs"] if r["change"].startswith(change)}

    def repro_status(self, driver=WITHOUT_OPCLIFF, **env):
        command = [sys.executable, "-c", driver, self.folder / "repro.py"]
        return subprocess.run(command, env=os.environ | env, cwd=self.folder).returncode


def read_finding(folder, stdout=""):
    (found,) = (folder / "found").iterdir()
    data = json.loads((found / "finding.json").read_text())
    return Found(found, data, (found / "report.md").read_text(), stdout)


def explain(folder, test, backend, *flags):
    suite = [REAL, "--case", test] if isinstance(test, str) else [write_suite(folder, [test])]
    done = opcliff(folder, "explain", *suite, "--backend", backend, "--findings", "found", *flags)
    print(done.stdout)
    assert done.returncode == 1, done.stderr
    found = read_finding(folder, done.stdout)
    assert found.json["repro_fails"]
    return found


def buried(id, inputs, *core, after=("abs", "sqrt", "neg", "tanh")):
    """`core` reads $h and ends in a step named `core`."""
    head = [
        step("h1", "sigmoid", "$x"),
        step("h2", "add.Tensor", "$h1", 0.25),
        step("h3", "sqrt", "$h2"),
        step("side", "cos", "$h3"),
        step("h4", "sub.Tensor", "$h3", "$side"),
        step("h", "abs", "$h4"),
    ]
    names = ["core", *(f"t{i}" for i in range(len(after)))]
    tail = [
        step(name, op, f"${last}") for last, name, op in zip(names, names[1:], after, strict=False)
    ]
    assert len(head) + len(core) + len(tail) >= 10
    return graph(id, inputs, *head, *core, *tail, outputs=["$side", f"${names[-1]}"])


def test_fault_a(tmp_path):
    norm = {
        "name": "core",
        "module": {"path": "torch.nn.InstanceNorm3d", "args": [16]},
        "args": ["$h"],
    }
    found = explain(tmp_path, buried("a", {"x": tensor(1, 16, 8, 7, 7)}, norm), FIVE)
    assert (found.json["verdict"], found.json["ops"]) == ("crash", ["aten::instance_norm.default"])
    assert found.condition("rank").items() >= {"min": 5, "passes_at": [4]}.items()
    assert "max" not in found.condition("rank")
    assert found.condition("option", name="device")["values"] == ["gpu"]
    assert found.outcome("x as float16") == {"fails"}
    assert "axes must be 0 to 3, got 4" in found.report
    assert any("lower rank" in advice for advice in found.json["workarounds"])
    assert found.repro_status() == -signal.SIGABRT
    assert found.repro_status(PLANTED_FAULTS_OFF="1") == 0


@pytest.mark.long
def test_fault_b(tmp_path):
    inputs = {"x": tensor(98, 168, 7), "w": tensor(98, 168, 7, init="uniform", low=0, high=1)}
    core = step("p", "mul.Tensor", "$h", "$w"), step("core", "sum.dim_IntList", "$p", [-1])
    found = explain(tmp_path, buried("b", inputs, *core), FIVE)
    assert found.json["ops"] == ["aten::mul.Tensor", "aten::sum.dim_IntList"]
    count = found.condition("numel")
    assert (count["min"], count["passes_at"], "max" in count) == (65540, [65536], False)
    assert found.condition("dim").items() >= {"axis": -1, "min": 4, "max": 16}.items()
    assert sorted(c["quantity"] for c in found.json["conditions"] if "values" not in c) == [
        "dim",
        "numel",
    ]
    alone = {
        r["change"]: r["outcome"] for r in found.json["runs"] if r["group"] == "Operator alone"
    }
    assert alone == {"mul": "works", "sum": "works"}
    assert (found.outcome("add in place of mul"), found.outcome("sub in")) == ({"fails"}, {"works"})
    assert "float16" in found.condition("dtype")["passes_at"]
    assert "matrix product" in found.json["workarounds"][0]
    assert "2^16" in found.report.splitlines()[0]
    assert str(Path.home()) not in found.report and str(Path(__file__).parent) not in found.report
    assert "torch.manual_seed" in (found.folder / "repro.py").read_text()
    assert (found.repro_status(), found.repro_status(WITH_A_RIGHT_BACKEND)) == (1, 0)
    assert run(tmp_path, found.folder / "case.yaml", FIVE).verdicts == {"b": "wrong"}


@pytest.mark.long
def test_fault_c(tmp_path):
    fold = step("core", "col2im", "$h", [1, 513], [1, 257], [1, 1], [0, 0], [1, 1])
    found = explain(
        tmp_path, buried("c", {"x": tensor(1, 257, 257)}, fold, after=["neg"] * 3), FIVE
    )
    assert found.json["ops"] == ["aten::col2im.default"]
    assert found.condition("numel").items() >= {"min": 65537, "passes_at": [65536]}.items()
    assert found.json["original_result"]["mismatch"]["first"] == 256
    assert "The first is at position 256" in found.report


def test_fault_d(tmp_path):
    core = [
        step("mask", "gt.Scalar", "$h", 0.3),
        step("at", "nonzero", "$mask"),
        step("core", "squeeze.dim", "$at", 1),
    ]
    found = explain(tmp_path, buried("d", {"x": tensor(24)}, *core, after=("abs", "neg")), FIVE)
    assert found.json["ops"] == ["aten::nonzero.default", "aten::squeeze.dim"]
    for works in "int64[u0,2]", "int64[u0,1]", "float32[u0]":
        assert found.outcome(works) == {"works"}
    assert (
        found.outcome("int64[u0],") == found.outcome("int64[u0], from a boolean index") == {"fails"}
    )
    output = found.condition("data_dependent")["of"]
    assert found.condition("rank", of=output)["max"] == 1
    assert found.condition("dtype", of=output)["values"] == ["int64"]
    assert any("last axis of 1" in advice for advice in found.json["workarounds"])


def test_fault_e(tmp_path):
    inputs = {"x": tensor(3, 8), "w": tensor(4, 8, constant=True)}
    found = explain(tmp_path, buried("e", inputs, step("core", "linear", "$h", "$w")), FIVE)
    assert found.json["ops"] == ["aten::linear.default"]
    assert "bind_model_inputs" in found.json["result"]["backtrace"][0]
    assert "bind_model_inputs" in found.report


def test_an_unstable_fault_gets_its_rate(tmp_path):
    test = graph("flaky", {"x": tensor(2)}, step("a", "abs", "$x"), step("y", "sin", "$a"))
    found = explain(tmp_path, test, planted("moods"))
    assert 0 < found.json["rate"]["failures"] < found.json["rate"]["tries"]
    assert "unstable" in found.report


def test_a_vector_tail_is_a_remainder(tmp_path):
    found = explain(tmp_path, call("tail", "cos", tensor(3, 37)), planted("moods"))
    assert found.condition("dim")["min"] in range(9, 16)
    assert (
        found.condition("remainder").items()
        >= {"axis": -1, "modulus": 8, "values": [*range(1, 8)]}.items()
    )


@pytest.mark.parametrize("op", ["cosh", "tan"])
def test_a_clean_exit_and_an_exception_still_fail_the_script(tmp_path, op):
    found = explain(tmp_path, call('"""\n| <b>', op, tensor(5)), planted("moods"), "--budget", "3s")
    assert found.repro_status() == 1


def test_a_passing_case_writes_nothing(tmp_path):
    suite = write_suite(tmp_path, [call("fine", "abs", tensor(3))])
    done = opcliff(tmp_path, "explain", suite, "--backend", "torch_cpu_fp32", "--findings", "found")
    assert (done.returncode, "passes" in done.stdout) == (0, True)
    assert [path.name for path in tmp_path.iterdir()] == [suite.name]


def test_an_interrupt_keeps_the_best_so_far(tmp_path):
    suite = write_suite(tmp_path, [call("tail", "cos", tensor(3, 37))])
    command = [OPCLIFF, "explain", suite, "--backend", planted("moods"), "--findings", "found"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as engine:
        assert "probing sizes\n" in iter(engine.stderr.readline, "")
        engine.send_signal(signal.SIGINT)
        engine.communicate()
    found = read_finding(tmp_path)
    assert (engine.returncode, found.json["repro_fails"]) == (130, True)
    assert "interrupted" in found.report
    assert found.json["result"]["mismatch"]["shape"] != [3, 37]


@pytest.mark.parametrize(
    "case", [pytest.param("onnx_pool_divisor", marks=pytest.mark.long), "onnx_amax_nan"]
)
def test_a_real_fault_gives_a_script_that_stands_alone(tmp_path, case):
    if run(tmp_path, REAL, "onnx_cpu_fp32", "--test-ids", case).status == 0:
        pytest.skip("the installed version has the fix")
    found = explain(tmp_path, case, "onnx_cpu_fp32")
    assert (found.repro_status(), found.repro_status(WITH_A_RIGHT_BACKEND)) == (1, 0)
    is_a_kernel = case == "onnx_amax_nan"
    assert found.json["culprit"] == ("execution" if is_a_kernel else "conversion")
    project = "onnxruntime" if is_a_kernel else "onnxscript"
    assert found.json["project"]["tracker"].endswith(f"/{project}/issues")
    assert ("## Describe the issue" in found.report) == is_a_kernel
    saved = found.folder / "repro_runtime.py"
    assert saved.exists() == is_a_kernel
    if is_a_kernel:
        assert "import torch" not in saved.read_text() and saved.read_text() in found.report
        ran = subprocess.run([sys.executable, saved], capture_output=True, text=True)
        assert "AssertionError" in ran.stderr


@pytest.mark.long
def test_two_versions_in_one_run_and_a_real_fusion_traced_to_its_level(tmp_path):
    """ONNX Runtime 1.24 folds a zero pad into a max pool; the pinned version does not."""
    packages = environment_without(tmp_path / "old", "onnxruntime")
    install = ["install", "--quiet", "--no-deps", "--target", packages, "onnxruntime==1.24.*"]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    new, old = "onnx_cpu_fp32", "onnx_cpu_fp32@old"
    done = run(tmp_path, REAL, f"{new},{old}", "--test-ids", "onnx_pad_maxpool")
    assert {r["backend"]: r["verdict"] for r in done.results} == {new: "pass", old: "wrong"}

    for store, backend in ("before", old), ("after", new):
        run(tmp_path, REAL, backend, "--test-ids", "onnx_pad_maxpool", "--store", store)
    changes = opcliff(tmp_path, "compare", "before", "after").stdout
    assert "packages.onnxruntime: 1.24" in changes and "onnx_pad_maxpool: wrong -> pass" in changes

    found = explain(tmp_path, "onnx_pad_maxpool", old)
    assert found.json["ops"] == ["aten::constant_pad_nd.default", "aten::max_pool2d.default"]
    assert found.json["culprit"] == "optimization"
    assert found.condition("option", name="optimization")["passes_at"] == ["none"]
    assert found.json["environment"]["packages"]["onnxruntime"].startswith("1.24")
    assert found.repro_status() == 0  # Under this Python, whose version has the fix.


@pytest.mark.long
def test_the_script_of_a_hanging_compiler_does_not_leave_it_running(tmp_path):
    suite = write_suite(tmp_path, [call("sin", "sin", tensor())])
    backend, pids = planted("deaths", "endless_compiler"), tmp_path / "pids"
    arguments = ["explain", suite, "--backend", backend, "--timeout-s", 2, "--budget", "1s"]
    opcliff(tmp_path, *arguments, env={"PLANTED_PIDS": str(pids)})
    (folder,) = (tmp_path / "findings").iterdir()
    assert json.loads((folder / "finding.json").read_text())["repro_fails"]
    pids.unlink()
    script = [sys.executable, folder / "repro.py"]
    assert subprocess.run(script, env=os.environ | {"PLANTED_PIDS": str(pids)}).returncode == 1
    assert not psutil.pid_exists(int(pids.read_text()))
