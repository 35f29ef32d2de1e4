import json
import subprocess
import sys

from kit import call, opcliff, planted, run, tensor, write_suite

SWEPT = tensor(4, 6, sweep=[[2, 6], [37, 6]])


def test_real_backends_run_other_sizes_through_one_conversion(tmp_path):
    tests = [call("softmax", "softmax.int", SWEPT, 0), call("unbind", "unbind.int", SWEPT, 0)]
    backends = ["onnx_cpu_fp32", "executorch_portable_fp32", "openvino_cpu_fp32"]
    done = run(tmp_path, tests, ",".join(backends))
    for backend in backends:
        assert done["softmax", backend]["verdict"] == "pass"
        assert "torch.export does not allow the sizes" in done["unbind", backend]["message"]


def test_a_baked_in_size_is_explained_with_a_script_that_shows_it(tmp_path):
    suite = write_suite(tmp_path, [call("sum", "sum.dim_IntList", SWEPT, [0])])
    done = opcliff(tmp_path, "explain", suite, "--backend", planted("sizes"))
    assert "x0: float32[4->37,6]" in done.stdout and "a symbolic axis -2" in done.stdout
    (folder,) = tmp_path.glob("findings/*")
    assert json.loads((folder / "finding.json").read_text())["repro_fails"]
    assert run(tmp_path, folder / "case.yaml", planted("sizes")).verdicts == {"sum": "wrong"}
    fixed = (folder / "repro.py").read_text().replace("backend.compile(", "backend.one_row(")
    (folder / "fixed.py").write_text(fixed)
    assert subprocess.run([sys.executable, folder / "fixed.py"], check=False).returncode == 0
