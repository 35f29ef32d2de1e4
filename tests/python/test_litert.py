"""LiteRT, in the environment that `opcliff install litert` has made."""

import json
import subprocess

import pytest

import quantised_models
from kit import call, graph, opcliff, read_lines, run, step, tensor, values, write_suite
from opcliff.backends.litert import RUNTIME

MODEL = """
import torch

class Net(torch.nn.Module):
    def forward(self, *xs):
        return tuple(x * (i + 2) for i, x in enumerate(xs))

def make():
    return Net().eval(), tuple(torch.full([2], float(i + 1)) for i in range(11))

class Nested(torch.nn.Module):
    def forward(self, parts, ids):
        early = parts["a"] - 2 * parts["b"]
        return {"heads": (early.sin(), early), "half": early.half(), "positive": ids > 0}

def nested(keys="ab", first_id=1):
    parts = {key: torch.full([2], ord(key) / 7) for key in keys}
    return Nested().eval(), (parts, torch.tensor([first_id, 2]))

def reordered():
    return nested("ba")

def wide():
    return nested(first_id=2**40 + 1)

if __name__ == "__main__":
    import litert_torch
    both = litert_torch.signature("net", *make()).signature("nested", *nested())
    both.convert().export("net.tflite")
"""


def test_what_it_lacks_is_told_from_what_it_narrows(tmp_path):
    tests = [
        call("narrowed", "add.Tensor", tensor(3, dtype="int64"), 1),
        call("too_wide", "add.Tensor", values(2**40, dtype="int64"), 1),
        call("lacked", "special_bessel_j0", tensor(3)),
        call("rounded", "sub.Tensor", *[tensor(64, dtype="float64", mean=1000)] * 2),
        graph(
            "written_twice",
            {"x": tensor(4, dtype="int64", storage="one")},
            step("y", "add_.Tensor", "$x", 3),
            later_calls=[{}],
        ),
    ]
    done = run(tmp_path, tests, "litert_cpu_fp32")
    passing = dict.fromkeys(["narrowed", "rounded", "written_twice"], "pass")
    declined = dict.fromkeys(["too_wide", "lacked"], "unsupported")
    assert done.verdicts == passing | declined, done.stdout


def test_a_model_is_quantised_by_its_own_flow(tmp_path):
    model = f"file:{quantised_models.__file__}::floats"
    flags = "--backends", "litert_cpu_int8", "--budget", 0, "--results", "r.jsonl"
    done = opcliff(tmp_path, "check", model, *flags)
    (result,) = read_lines(tmp_path / "r.jsonl")
    assert result["verdict"] == "pass" and result["integer_kernels"][0] >= 2, done.stdout


@pytest.mark.long
def test_a_files_inputs_and_outputs_are_matched_to_the_models(tmp_path):
    (tmp_path / "net.py").write_text(MODEL)
    subprocess.run([RUNTIME.environment.program, "net.py"], cwd=tmp_path, check=True)

    def check(name, signature):
        flags = "--artifact", "net.tflite", "--budget", 0, "--results", "r.jsonl"
        backend = f"litert_cpu_fp32[signature={signature}]"
        opcliff(tmp_path, "check", f"file:net.py::{name}", "--backends", backend, *flags)
        (result,) = read_lines(tmp_path / "r.jsonl")
        assert "judged in float16" not in (result.get("message") or "")
        return result["verdict"]

    assert check("make", "net") == check("reordered", "nested") == "pass"
    assert check("wide", "nested") == "unsupported"


def test_a_finding_has_a_script_that_fails(tmp_path):
    suite = write_suite(tmp_path, [call("nan", "amax", values(1, "nan", 5), [0])])
    opcliff(tmp_path, "explain", suite, "--backend", "litert_cpu_fp32", "--budget", "10s")
    (folder,) = (tmp_path / "findings").iterdir()
    assert json.loads((folder / "finding.json").read_text())["repro_fails"]
