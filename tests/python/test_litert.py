"""LiteRT, in the environment that `opcliff install litert` has made."""

import json
import subprocess

import quantised_models
from kit import call, opcliff, read_lines, run, tensor, values, write_suite
from opcliff.backends.litert import RUNTIME

MODEL = """
import torch

class Net(torch.nn.Module):
    def forward(self, *xs):
        return tuple(x * (i + 2) for i, x in enumerate(xs))

def make():
    return Net().eval(), tuple(torch.full([2], float(i + 1)) for i in range(11))

if __name__ == "__main__":
    import litert_torch
    litert_torch.convert(*make()).export("net.tflite")
"""


def test_what_it_lacks_is_told_from_what_it_narrows(tmp_path):
    tests = [
        call("narrowed", "add.Tensor", tensor(3, dtype="int64"), 1),
        call("too_wide", "add.Tensor", values(2**40, dtype="int64"), 1),
        call("lacked", "special_bessel_j0", tensor(3)),
    ]
    done = run(tmp_path, tests, "litert_cpu_fp32")
    assert done.verdicts == {"narrowed": "pass", "too_wide": "unsupported", "lacked": "unsupported"}


def test_a_model_is_quantised_by_its_own_flow(tmp_path):
    model = f"file:{quantised_models.__file__}::floats"
    flags = "--backends", "litert_cpu_int8", "--budget", 0, "--results", "r.jsonl"
    done = opcliff(tmp_path, "check", model, *flags)
    (result,) = read_lines(tmp_path / "r.jsonl")
    assert result["verdict"] == "pass" and result["integer_kernels"][0] >= 2, done.stdout


def test_a_file_with_more_than_ten_inputs_is_run_in_order(tmp_path):
    (tmp_path / "net.py").write_text(MODEL)
    subprocess.run([RUNTIME.environment.program, "net.py"], cwd=tmp_path, check=True)
    done = opcliff(tmp_path, "check", "file:net.py::make", "--artifact", "net.tflite")
    assert done.returncode == 0 and "pass  litert_cpu_fp32" in done.stdout, done.stderr


def test_a_finding_has_a_script_that_fails(tmp_path):
    suite = write_suite(tmp_path, [call("nan", "amax", values(1, "nan", 5), [0])])
    opcliff(tmp_path, "explain", suite, "--backend", "litert_cpu_fp32", "--budget", "10s")
    (folder,) = (tmp_path / "findings").iterdir()
    assert json.loads((folder / "finding.json").read_text())["repro_fails"]
