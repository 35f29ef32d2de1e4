"""Quantised models, and the precision int8."""

import json
import re
import subprocess
import sys

import pytest
import torch

import quantised_models
from kit import call, graph, opcliff, planted, read_lines, run, step, tensor, write_suite

INT8 = "executorch_cpu_int8,onnx_cpu_int8,openvino_cpu_int8"


def function(name):
    return f"file:{quantised_models.__file__}::{name}"


def check(folder, model, backends, *flags):
    arguments = ["--backends", backends, "--budget", 0, "--results", "r.jsonl", *flags]
    done = opcliff(folder, "check", model, *arguments)
    print(done.stdout, done.stderr)
    assert done.returncode in (0, 1)
    return done.stdout, read_lines(folder / "r.jsonl")


def verdict_on_this_processor():
    """Of ONNX Runtime and OpenVINO. On x86 without VNNI, they add two products in 16 bits."""
    import onnx.parser
    import onnxruntime

    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        pair (uint8[1,2] x) => (int32[1,1] y) <int8[2,1] w = {127, 127}> { y = MatMulInteger(x, w) }
    """)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    (total,) = session.run(None, {"x": torch.full([1, 2], 255, dtype=torch.uint8).numpy()})
    return "pass" if total.item() == 2 * 255 * 127 else "wrong"


def losses_in(text):
    return {layer: float(db) for db, layer in re.findall(r"([\d.]+) dB  #* +(.+)", text)}


def test_planted_faults_are_wrong_and_other_rounding_is_not(tmp_path):
    torch.export.save(torch.export.export(*quantised_models.static()), tmp_path / "static.pt2")
    faults = ["none", "zero_point", "input_zero_point", "first_scale", "one_scale", "wraps"]
    backends = ",".join(f"{planted('integers')}[fault={each}]" for each in faults)
    _, results = check(tmp_path, "static.pt2", f"onnx_cpu_fp32,{backends}")
    verdicts = [each["verdict"] for each in results]
    assert verdicts == [verdict_on_this_processor(), "pass"] + ["wrong"] * 5
    assert results[0]["integer_kernels"] == [2, 2]


@pytest.mark.long
def test_a_dynamic_model_passes_in_integer_kernels_and_its_loss_is_shown_apart(tmp_path):
    flags = "--float", function("floats")
    text, (result,) = check(tmp_path, function("dynamic"), "executorch_cpu_fp32", *flags)
    assert (result["verdict"], result["integer_kernels"]) == ("pass", [2, 3])
    assert list(losses_in(text)) == ["0", "1", "2", "output 0"]
    assert all(30 < each < 60 for each in losses_in(text).values())


def test_weights_that_are_tensor_subclasses_are_checked(tmp_path):
    _, (result,) = check(tmp_path, function("weight_only"), "onnx_cpu_fp32")
    assert result["verdict"] == "pass"


def test_each_backend_quantises_a_model_by_its_own_flow(tmp_path):
    text, results = check(tmp_path, function("convolutions"), INT8)
    assert [each["verdict"] for each in results] == ["pass"] + [verdict_on_this_processor()] * 2
    assert all(each["integer_kernels"][0] >= 2 for each in results)
    # The convolution has the norm folded into it, and is compared with what that gave.
    assert text.count("output 0") == 3 and min(losses_in(text).values()) > 20


def test_what_a_quantiser_cannot_take_is_no_pass_and_no_fault(tmp_path):
    cases = [
        call("sum", "add.Tensor", tensor(4, 9), tensor(4, 9)),
        call("floats", "sin", tensor(4)),
        call("nan", "add.Tensor", tensor(2, values=["nan", 1]), tensor(2)),
        call("invalid", "add.Tensor", tensor(2), tensor(3)),
    ]
    done = run(tmp_path, cases, "onnx_cpu_int8")
    expected = {"sum": "pass", "floats": "fallback", "nan": "skipped", "invalid": "invalid"}
    assert done.verdicts == expected and done["sum"]["ops"] == ["aten::add.Tensor"]


def test_a_shift_is_explained_with_a_script_that_needs_no_quantiser(tmp_path):
    parameters = 0.05, 0, -128, 127, {"dtype": "int8"}
    steps = [
        step("y", "tanh", "$x"),
        step("q", "", "$y", *parameters) | {"op": "quantized_decomposed::quantize_per_tensor"},
    ]
    suite = write_suite(tmp_path, [graph("shift", {"x": tensor(64)}, *steps)])
    backend = f"{planted('integers')}[fault=truncates]"
    done = opcliff(tmp_path, "explain", suite, "--case", "shift", "--backend", backend)
    (folder,) = (tmp_path / "findings").iterdir()
    assert json.loads((folder / "finding.json").read_text())["repro_fails"], done.stdout
    script = folder / "repro.py"
    script.write_text(script.read_text().replace("'truncates'", "'none'"))
    assert subprocess.run([sys.executable, script]).returncode == 0
