import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

import models
import opcliff as api
from kit import opcliff, planted, read_lines, run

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
        done = opcliff(tmp_path, "check", *arguments, "--backends", "torch_cpu_fp32")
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
