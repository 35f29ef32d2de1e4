import json
import re
import sqlite3
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

import models
import opcliff as api
from kit import OPCLIFF, opcliff, planted, read_lines, run, tensor

MODELS = Path(models.__file__)


def function(name):
    return f"file:{MODELS}::{name}"


def check(folder, model, backends, *flags):
    done = opcliff(folder, "check", model, "--backends", backends, "--results", "r.jsonl", *flags)
    print(done.stdout, done.stderr)
    assert done.returncode in (0, 1)
    findings = [json.loads(path.read_text()) for path in folder.glob("findings/*/finding.json")]
    return done, read_lines(folder / "r.jsonl"), findings


def line_of(text):
    return next(i for i, line in enumerate(MODELS.read_text().splitlines(), 1) if text in line)


def save(path, module, *inputs, **keywords):
    torch.export.save(torch.export.export(module.eval(), inputs, keywords), path)
    return path


def test_two_real_faults_in_one_model_are_each_traced_to_their_line(tmp_path):
    done, (result,), findings = check(tmp_path, function("classifier"), "onnx_cpu_fp32")
    assert (done.returncode, result["verdict"]) == (1, "wrong")
    sites = {(s["op"], s["module"], s["file"], s["line"]) for f in findings for s in f["sites"]}
    assert sites == {
        ("aten::avg_pool2d.default", "head", str(MODELS), line_of("divisor_override")),
        ("aten::cross_entropy_loss.default", "", str(MODELS), line_of("label_smoothing")),
    }
    assert all(finding["repro_fails"] for finding in findings)
    assert "the rest of the model passes" in done.stdout


@pytest.mark.long
def test_a_real_model_passes_in_both_precisions(tmp_path):
    _, results, findings = check(tmp_path, function("minilm"), "onnx_cpu_fp32,onnx_cpu_fp16")
    assert ([result["verdict"] for result in results], findings) == (["pass", "pass"], [])


def test_the_first_layer_that_overflows_in_float16_is_named(tmp_path):
    done, _, _ = check(tmp_path, function("overflowing"), "torch_cpu_fp16")
    assert "by depth" in done.stdout
    assert re.search(r"first overflow in float16: pow in 3 \(Call\), .*reaches 9e\+04", done.stdout)


def test_a_fault_at_another_size_of_a_dynamic_axis_is_found(tmp_path):
    _, (result,), (finding,) = check(tmp_path, function("batched"), planted("sizes"))
    assert result["verdict"] == "wrong" and "converted at x[4,6]" in result["message"]
    assert "symbolic" in [condition["quantity"] for condition in finding["conditions"]]


@pytest.mark.parametrize("kind", ["npy", "npz", "safetensors"])
def test_the_users_own_inputs_are_used(tmp_path, kind):
    model = save(tmp_path / "m.pt2", models.Head(), torch.zeros(1, 1, 2, 2))
    x, path = torch.full((1, 1, 2, 2), 3.0), tmp_path / f"x.{kind}"
    if kind == "safetensors":
        safetensors.torch.save_file({"x": x}, path)
    else:
        np.save(path, x.numpy()) if kind == "npy" else np.savez(path, x=x.numpy())
    _, (result,), findings = check(
        tmp_path, model, "onnx_cpu_fp32", "--inputs", path, "--budget", 0
    )
    assert (result["message"], findings) == ("got 3.0, expected 4.0", [])


def test_bad_models_and_inputs_get_errors_that_name_the_cause(tmp_path):
    good = save(tmp_path / "good.pt2", models.Head(), torch.zeros(1, 1, 2, 2))
    (tmp_path / "cut.pt2").write_bytes(good.read_bytes()[:-200])
    torch.save({"w": torch.ones(1)}, tmp_path / "weights.pt2")
    with zipfile.ZipFile(good) as old, zipfile.ZipFile(tmp_path / "later.pt2", "w") as new:
        for name in old.namelist():
            data = re.sub(rb'"major": *\d+', b'"major": 99', old.read(name))
            new.writestr(name, data.replace(torch.__version__.encode(), b"9.1.0"))
    np.savez(tmp_path / "wide.npz", x=np.zeros((1, 1, 2, 3), np.float32))
    for arguments, cause in [
        (["cut.pt2"], "truncated"),
        (["weights.pt2"], "holds no exported program"),
        (["later.pt2"], "written by torch 9.1.0"),
        ([function("unexportable")], "torch.export cannot export Call"),
        ([good, "--inputs", "wide.npz"], "must be float32[1,1,2,2], and is float32[1,1,2,3]"),
    ]:
        done = opcliff(tmp_path, "check", *arguments, "--backends", "export_cpu_fp32")
        assert done.returncode == 2 and cause in done.stderr, done.stderr


def test_a_harvested_suite_has_each_operator_once_and_shows_the_same_faults(tmp_path):
    done = opcliff(tmp_path, "harvest", function("classifier"), "--output", "suite.yaml")
    assert done.returncode == 0, done.stderr
    verdicts = run(tmp_path, tmp_path / "suite.yaml", "onnx_cpu_fp32").verdicts
    assert verdicts["conv2d_1"] == verdicts["conv2d_then_relu__1"] == "pass"
    assert "conv2d_2" not in verdicts and verdicts["avg_pool2d_1"] == "wrong"


def test_the_api_takes_a_module_that_no_other_process_can_import():
    class Local(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(3, 2)

        def forward(self, x, scale):
            return {"y": self.layer(x) * scale}

    module, inputs = Local(), {"x": torch.ones(1, 3), "scale": 2}
    assert api.assert_parity(module, inputs, backends=["torch_cpu_fp32"]).ok
    with pytest.raises(api.ParityError, match=r"linear\.default in layer") as caught:
        api.assert_parity(module, inputs, backends=planted("five"))
    (finding,) = caught.value.report.findings
    assert (finding.verdict, finding.ops, module.training) == (
        "crash",
        ("aten::linear.default",),
        True,
    )
    with pytest.raises(api.OpcliffError, match="onnx_cpu_fp32"):
        api.check(module, inputs, backends="onnx_cpu_fp23")


def test_a_report_is_true_only_on_evidence(tmp_path):
    (tmp_path / "b.py").write_text("def compile(program):\n    raise NotImplementedError('all')\n")

    def report(fail_on):
        backends = ["torch_cpu_fp32", f"file:{tmp_path / 'b.py'}::compile"]
        return api.check(torch.nn.ReLU(), torch.ones(2), backends, explain=False, fail_on=fail_on)

    strict = report(["wrong"])
    assert not strict and [bool(each) for each in strict.results] == [True, False]
    assert report("none")
    for slip in ["wrnog"], [], ["none", "wrong"]:
        with pytest.raises(api.OpcliffError, match=r"fail.on takes"):
            report(slip)


def verdicts(folder, model, *backends, flags=()):
    _, results, _ = check(folder, model, ",".join(backends), "--budget", 0, *flags)
    return [(result["verdict"], result["message"]) for result in results]


def test_an_export_that_differs_from_its_module_is_caught():
    module = models.Call(lambda x: x + torch.compiler.is_exporting())
    with pytest.raises(api.ParityError, match="differs from the module") as caught:
        api.assert_parity(module, torch.ones(2), ["export_cpu_fp32", "torch_cpu_fp32"])
    assert [each.verdict for each in caught.value.report.results] == ["wrong", "pass"]


@pytest.mark.parametrize("model", ["remembering", "remembering_functionally"])
def test_buffers_are_compared_and_must_be_kept(tmp_path, model):
    forgetful = planted("programs", "forgets_state")
    right, wrong = verdicts(tmp_path, function(model), "export_cpu_fp32", forgetful)
    assert (right[0], wrong[0]) == ("pass", "wrong") and "in a second call" in wrong[1]


def test_a_lost_write_to_a_buffer_is_named_and_reduced(tmp_path):
    backend = planted("programs", "drops_writes")
    _, (result,), (finding,) = check(tmp_path, function("remembering"), backend)
    assert "the buffer total" in result["message"]
    assert finding["ops"] == ["aten::add_.Tensor"] and finding["repro_fails"]


def test_a_module_keeps_its_assignments_to_buffers_and_its_hooks(tmp_path):
    backends = f"export_cpu_fp32,{planted('gradients', 'ignores_hooks')}"
    _, results, _ = check(tmp_path, function("reassigning"), backends, "--grad", "--budget", "0")
    assert [result["verdict"] for result in results] == ["pass", "wrong"]


def test_a_suite_compares_writes_to_a_weight_in_each_sample(tmp_path):
    inputs = {"x": tensor(2, 3, sweep=[[4, 3]]), "total": tensor(3, constant=True)}
    steps = [
        {"name": "s", "op": "aten::sum.dim_IntList", "args": ["$x", [0]]},
        {"name": "w", "op": "aten::add_.Tensor", "args": ["$total", "$s"]},
    ]
    tests = [{"id": "total", "inputs": inputs, "graph": steps, "outputs": ["$s"]}]
    done = run(tmp_path, tests, f"export_cpu_fp32,{planted('programs', 'drops_writes')}")
    assert sorted(each["verdict"] for each in done.results) == ["pass", "wrong"]


def test_an_output_in_a_class_of_the_users_own_is_compared(tmp_path):
    ((verdict, message),) = verdicts(
        tmp_path, function("boxed"), planted("programs", "negates_exp")
    )
    assert verdict == "wrong" and "result[1]['box'].inside" in message


def test_strides_reach_the_backend_and_the_finding(tmp_path):
    backend = planted("programs", "ignores_strides")
    _, (result,), (finding,) = check(tmp_path, function("sliced"), backend)
    assert result["verdict"] == "wrong" and finding["repro_fails"]
    (case,) = tmp_path.glob("findings/*/case.yaml")
    assert run(tmp_path, case, backend).verdicts == {"sliced": "wrong"}


def test_a_giant_example_keeps_its_values(tmp_path):
    ((_, message),) = verdicts(tmp_path, function("huge"), planted("programs", "negates_exp"))
    assert "expected 20.08" in message


def test_a_verdict_is_in_the_store_once_it_is_shown(tmp_path):
    command = [
        OPCLIFF,
        "check",
        function("boxed"),
        "--backends",
        planted("programs", "negates_exp"),
    ]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as engine:
        assert any(line.startswith("wrong") for line in engine.stdout)
        engine.kill()
    store = sqlite3.connect(tmp_path / ".opcliff" / "store.sqlite")
    assert store.execute("SELECT verdict FROM results").fetchall() == [("wrong",)]
    store.close()


@pytest.mark.long
def test_resuming_sees_a_change_that_the_exported_graph_does_not(tmp_path):
    def resumed(outside_export):
        (tmp_path / "m.py").write_text(
            "import torch\n"
            "class M(torch.nn.Module):\n"
            "    def forward(self, x):\n"
            f"        return x * (2 if torch.compiler.is_exporting() else {outside_export})\n"
            "def make():\n"
            "    return M(), torch.ones(2)\n"
        )
        done, (result,), _ = check(tmp_path, "file:m.py::make", "export_cpu_fp32", "--resume")
        return result["verdict"], "running make" in done.stdout + done.stderr

    assert [resumed(2), resumed(2), resumed(3)] == [
        ("pass", True),
        ("pass", False),
        ("wrong", True),
    ]


def test_a_fault_under_the_other_table_of_decompositions_is_reported(tmp_path):
    backend = "coreml_converter_fp32"
    done, results, _ = check(tmp_path, function("faint_norm"), backend, "--budget", "0")
    assert done.returncode == 1
    assert [(each["backend"], each["verdict"]) for each in results] == [
        (backend, "pass"),
        (f"{backend}[use_default_decompositions=false]", "wrong"),
    ]
