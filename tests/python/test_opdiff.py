"""opdiff's flags and format, and each of its faults that opcliff must not share."""

import json

import pytest

import opcliff as api
from kit import call, opcliff, planted, read_lines, run, tensor, values, write_suite

X = {"type": "tensor", "shape": [2, 4], "dtype": "float32"}
MODULES = """
import torch
class Nested(torch.nn.Module):
    def forward(self, x): return {"b": [x + 1, None], "a": (x.shape[0], x.sum())}
class First(torch.nn.Module):
    def forward(self, pair): return pair[0] - pair[1]
"""


def op_test(id, op, *inputs, **more):
    return {"id": id, "op": op, "in": list(inputs), **more}


def module(path, *args):
    return {"type": "module", "path": path, "args": list(args)}


def pair(id, a, b):
    return op_test(
        id, {"type": "template_compare_pair", "vars": {}, "a": module(a), "b": module(b)}, X
    )


def items_of(path):
    meta, *items = read_lines(path)
    return meta["meta"], {item["id"]: item for item in items}


@pytest.fixture(scope="module")
def wrong(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wrong")
    tests = [
        call(
            "large_error",
            "avg_pool2d",
            tensor(1, 1, 2, 2, init="arange"),
            [2, 2],
            [2, 2],
            [0, 0],
            False,
            True,
            3,
        ),
        call("last_bit", "bitwise_not", values(-(2**53) - 2, dtype="int64")),
        call("conjugate", "conj_physical", values([1, 1], dtype="complex64")),
        call("float_for_bool", "isnan", values(1, "nan")),
        call("beside_nan_and_inf", "neg", values("nan", "inf", 1)),
        call("nan_lost", "relu", values("nan", 1)),
    ]
    return run(folder, tests, planted("numerics", "wrong"), "--out", "out"), items_of(
        folder / "out"
    )[1]


def test_a_large_error_is_a_verdict_and_exit_1_while_ok_keeps_its_meaning(wrong):
    done, items = wrong
    (record,) = items["large_error"]["backends"]
    assert (done.status, record["verdict"], record["res"][0]["status"]) == (1, "wrong", "OK")
    assert record["diff_all"] == [{"ok": True, "mse": 0.25, "max_abs": 0.5, "mean_abs": 0.5}]


@pytest.mark.parametrize("case", ["last_bit", "conjugate", "float_for_bool", "beside_nan_and_inf"])
def test_differences_that_opdiff_misses_are_wrong(wrong, case):
    assert wrong[0].verdicts[case] == "wrong"


def test_nan_is_never_bare_in_json(wrong):
    done, items = wrong
    assert done["nan_lost"]["mismatch"]["error"] == "nan"
    assert items["nan_lost"]["backends"][0]["diff_all"][0]["code"] == "NAN_IN_BASELINE"


@pytest.fixture(scope="module")
def onnx(tmp_path_factory):
    folder = tmp_path_factory.mktemp("onnx")
    (folder / "modules.py").write_text(MODULES)
    tests = [
        op_test("nan", "aten::log", X),
        op_test("empty", "aten::relu", X | {"shape": [0, 3]}),
        op_test("none_and_dict", module("file:modules.py::Nested"), X),
        op_test("complex", "aten::mul", *[X | {"dtype": "complex64"}] * 2),
        op_test("in_place", "aten::add_", X, X),
        op_test("tuple", module("file:modules.py::First"), {"type": "tuple", "elems": [X, X]}),
        op_test("exponent", "aten::mul", X, {"type": "const", "value": "EXPONENT"}),
        pair("same_inputs", "torch.nn.ReLU", "torch.nn.ReLU"),
        pair("different_modules", "torch.nn.ReLU", "torch.nn.Tanh"),
    ]
    (folder / "s.yaml").write_text(json.dumps({"tests": tests}).replace('"EXPONENT"', "1e-3"))
    return run(folder, "s.yaml", "onnx_cpu_fp32")


@pytest.mark.parametrize(
    "case", ["nan", "empty", "none_and_dict", "complex", "in_place", "tuple", "exponent"]
)
def test_what_opdiff_raises_a_false_alarm_on_passes(onnx, case):
    assert onnx[case]["verdict"] == "pass", onnx[case]["message"]


def test_both_sides_of_a_pair_get_the_same_inputs(onnx):
    assert (onnx.verdicts["same_inputs"], onnx.verdicts["different_modules"]) == ("pass", "wrong")


def test_float64_is_kept(tmp_path):
    (tmp_path / "narrow.py").write_text(
        "def compile(program): return lambda x: program.module()(x.float().to(x.dtype))\n"
    )
    tests = [op_test(dtype, "aten::neg", X | {"dtype": dtype}) for dtype in ("float32", "float64")]
    done = run(tmp_path, tests, "file:narrow.py::compile", "--no-pack")
    assert done.verdicts == {"float32": "pass", "float64": "wrong"}


def test_a_baseline_runs_in_a_child_and_its_crash_keeps_stage_and_stderr(tmp_path):
    flags = ["--baseline", planted("deaths"), "--out", "out"]
    (result,) = run(tmp_path, [op_test("tan", "aten::tan", X)], "torch_cpu_fp32", *flags).results
    assert (result["verdict"], result["stage"], result["signal"]) == ("invalid", "run", "SIGABRT")
    assert "planted assertion" in result["stderr"]
    baseline = items_of(tmp_path / "out")[1]["tan"]["baseline"]
    assert (baseline["status"], baseline["err"]) == ("TIMED_ERROR", "CRASH: exitcode=-6")


def test_a_child_that_ignores_sigterm_is_ended_and_errors_are_whole(tmp_path):
    tests = [op_test("hang", "aten::asinh", X), op_test("error", "aten::cos", X)]
    backends = f"{planted('deaths')};{planted('deaths', 'picky')}"
    run(tmp_path, tests, backends, "--timeout-s", 3, "--out", "out")
    items = items_of(tmp_path / "out")[1]
    assert items["hang"]["backends"][0]["res"][0]["err"] == "TIMEOUT: timeout_s=3.0"
    assert len(items["error"]["backends"][1]["res"][0]["err"]) > 800


def test_a_misspelt_suite_is_not_silently_empty_and_wipes_nothing(tmp_path):
    (tmp_path / "out").write_text("precious")
    (tmp_path / "a.yaml").write_text(f"test: [{json.dumps(op_test('t', 'aten::abs', X))}]")
    done = opcliff(tmp_path, "run", "a.yaml", "--backends", "torch_cpu_fp32", "--out", "out")
    assert (done.returncode, 'did you mean "tests"' in done.stderr) == (2, True)
    assert (tmp_path / "out").read_text() == "precious"
    suite = write_suite(tmp_path, [op_test("t", "aten::abs", X | {"inti": "normal"})])
    done = opcliff(tmp_path, "list-tests", suite)
    assert (done.returncode, "suite.json:1:" in done.stderr, '"init"' in done.stderr) == (
        0,
        True,
        True,
    )


def test_clean_tmp_deletes_only_what_the_run_made(tmp_path):
    (scratch := tmp_path / "tmp").mkdir()
    for name in "tmpabc", "model.onnx":
        (scratch / name).touch()
    run(
        tmp_path,
        [op_test("t", "aten::abs", X)],
        "onnx_cpu_fp32",
        "--clean-tmp",
        env={"TMPDIR": str(scratch)},
    )
    assert sorted(path.name for path in scratch.iterdir()) == ["model.onnx", "tmpabc"]


def test_the_run_function_with_every_argument(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tests = [op_test(op, f"aten::{op}", X) for op in ("abs", "absolute", "exp", "sin")]
    suite = write_suite(tmp_path, [*tests, op_test("zeros", "aten::zeros_like", X)])
    (tmp_path / "out").write_text("")
    api.run(
        yaml_path=suite,
        target_backends=["onnx_cpu_fp32", "torch_cpu_fp32"],
        test_ids=["abs*", "exp", "zeros"],
        skipped_tests=[{"id": "absolute", "backend": "onnx_cpu_fp32"}],
        baseline_backend="torch_cpu_fp32",
        adhoc_pairs=[
            {"left_yaml": suite, "left_id": "abs", "right_yaml": suite, "right_id": "absolute"}
        ],
        repeats=3,
        num_sampled_inputs=2,
        seed=5,
        allow_all_zero_output=False,
        backend_overrides={
            "onnx_cpu_fp32": {
                "onnx_overrides": {"opset": 19, "export_fp16": True, "fallback_cpu": False}
            }
        },
        mode=2,
        output_path="out",
        output_mode="a",
        timeout_s=60,
    )
    meta, items = items_of(tmp_path / "out")
    assert (meta["format_name"], meta["extra"]["params"]["repeats"]) == ("opdiff_run", 3)
    assert list(items) == ["abs", "absolute", "exp", "zeros", "abs_vs_absolute"]
    record = items["exp"]["backends"][0]
    assert (record["verdict"], len(record["times_all"][0]), len(record["diff_all"])) == (
        "pass",
        3,
        3,
    )
    assert record["res"][0]["ms"] == pytest.approx(sorted(record["times_all"][0])[1], abs=1e-4)
    assert record["diff_all"][0] == record["diff_all"][2] != record["diff_all"][1]
    assert record["diff_all"][0]["max_abs"] > 1e-5  # The override made it float16.
    assert items["exp"]["baseline"]["status"] == "OK"
    assert items["absolute"]["backends"][0]["res"] == [
        {"status": "SKIPPED", "err": None, "ms": None}
    ]
    assert items["zeros"]["backends"][1]["res"][0]["status"] == "TIMING_FAIL"
    sides = items["abs_vs_absolute"]["backends"][1]
    assert ([side["status"] for side in sides["res"]], sides["verdict"]) == (["OK", "OK"], "pass")


def test_the_run_function_raises_on_bad_input(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    overrides = {"onnx_cpu_fp32": {"onnx_overrides": {"opsett": 19}}}
    with pytest.raises(api.OpcliffError, match='did you mean "opset"'):
        api.run(
            yaml_path="demo",
            target_backends=["onnx_cpu_fp32"],
            output_path="out",
            backend_overrides=overrides,
        )
