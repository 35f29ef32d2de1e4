"""`opcliff kernel` and its API, on planted kernels and on the manual's walk-through."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
import torch

import opcliff as api
from kit import PLANTED, ROOT, graph, opcliff, planted, run, tensor, write_suite

#: Where `make test` puts Triton, so that the other backends do not find it.
TRITON = {"PYTHONPATH": str(ROOT / "build" / "triton")}
needs_triton = pytest.mark.skipif(sys.platform != "linux", reason="Triton has no build for macOS")


def check(folder, kernel, *flags, env=None, cases=250):
    """The command's result, and each finding's facts with its folder."""
    if kernel.isidentifier():
        kernel = planted("plain_kernels", kernel)
    flags = "--budget", "4m", "--cases", cases, "--jobs", 1, *flags
    done = opcliff(folder, "kernel", kernel, *flags, env=env)
    paths = sorted(folder.glob("findings/*/finding.json"))
    found = [json.loads(path.read_text()) | {"folder": path.parent} for path in paths]
    assert done.returncode == bool(found), done.stdout + done.stderr
    assert all(each["repro_fails"] for each in found)
    return done, found


def needs(finding):
    return {(each["quantity"], each.get("name", each.get("of"))) for each in finding["conditions"]}


def status_of(script, env=None):
    command = [sys.executable, script]
    return subprocess.run(command, env=os.environ | (env or {}), capture_output=True).returncode


def test_two_faults_get_a_finding_each_and_their_cases_run_again(tmp_path):
    done, found = check(tmp_path, "tail_and_strides")
    strides, tail = sorted(found, key=lambda each: each["conditions"][0]["quantity"])
    assert tail["conditions"] == [
        {"quantity": "remainder", "of": "x", "axis": -1, "modulus": 8, "values": [*range(1, 8)]}
    ]
    assert needs(strides) == {("layout", "x")}
    assert sorted(strides["conditions"][0]["values"]) == ["sliced", "strided", "transposed"]
    assert "only float32 is supported" in done.stdout
    again = run(tmp_path, tail["folder"] / "case.yaml", f"{tail['backend']},torch_cpu_fp32")
    verdicts = {each["backend"]: each["verdict"] for each in again.results}
    assert verdicts == {tail["backend"]: "wrong", "torch_cpu_fp32": "skipped"}


@pytest.mark.parametrize(
    ("kernel", "words", "conditions"),
    [
        ("writes_past_the_end", "writes out of bounds", {("remainder", "x")}),
        ("reads_past_the_end", "reads outside its tensors", {("remainder", "x")}),
        ("in_a_custom_operator", "memory that it has not written", {("remainder", "x")}),
        ("leaves_rows_unwritten", "fails at 65,536, passes at 65,535", {("dim", "x")}),
        ("takes_equal_lengths", "unlike axis -2 of k", {("unequal", "q")}),
        ("misses_the_last_index", "fails at 257, passes at 256", {("dim", "table")}),
        ("ignores_a_flag", "absolute=True", {("attribute", "absolute")}),
        ("ignores_a_fresh_weight", "weights=varied", {("attribute", "weights")}),
        ("against_numpy", "measured from outside", {("value_class", "x")}),
        (
            "keeps_a_stale_table",
            "a second call",
            {("calls", None), ("changes", "scale"), ("dim", "x")},
        ),
    ],
)
def test_a_planted_fault_gets_its_conditions(tmp_path, kernel, words, conditions):
    done, (finding,) = check(tmp_path, kernel)
    assert words in done.stdout
    assert needs(finding) == conditions


def test_runs_that_differ_get_a_rate(tmp_path):
    _, (finding,) = check(tmp_path, "races")
    assert 0 < finding["rate"]["failures"] < finding["rate"]["tries"]


def test_the_search_goes_on_past_an_overwritten_input_which_may_be_allowed(tmp_path):
    _, found = check(tmp_path, "overwrites_and_overflows", cases=100)
    assert sorted(each["result"]["mismatch"]["kind"] for each in found) == [
        "clobbered",
        "nonfinite",
    ]
    shutil.rmtree(tmp_path / "findings")
    flags = "--may-overwrite", "logits", "--assume", "logits > -20", "--assume", "logits < 20"
    assert check(tmp_path, "overwrites_and_overflows", *flags, cases=100)[1] == []


@pytest.mark.parametrize(
    "kernel",
    [
        "against_numpy",
        "with_a_count",
        "in_segments",
        "with_other_ties",
        "in_place",
        "beside_a_lock",
    ],
)
def test_a_right_kernel_gets_no_finding(tmp_path, kernel):
    assert check(tmp_path, f"right_{kernel}")[1] == []


def test_a_row_whose_first_block_is_masked(tmp_path):
    _, (finding,) = check(tmp_path, "forgets_masked_blocks", cases=200)
    kinds, size = sorted(finding["conditions"], key=lambda each: "min" in each)
    assert kinds["values"] == ["masked"]
    assert size["min"] == 4096 + 16


def test_a_gradient_that_is_wrong_only_without_another(tmp_path):
    _, (finding,) = check(tmp_path, "skips_both_gradients", cases=60)
    assert finding["title"].startswith("skips_both_gradients on cpu")
    assert finding["title"].endswith("given no gradient of x")


def giant_case(name, kernel, rows, dtype="float16", **more):
    step = {"kernel": {"path": planted("plain_kernels", kernel)}, "args": ["$x"]}
    return graph(name, {"x": tensor(rows, 2048, dtype=dtype)}, step, **more)


def test_a_giant_is_judged_by_rows_and_its_script_compares_one(tmp_path):
    suite = write_suite(tmp_path, [giant_case("giant", "stops_short_of_a_giants_end", 65537)])
    flags = "--case", "giant", "--backend", "kernel_cpu_fp32", "--budget", "1s"
    assert opcliff(tmp_path, "explain", suite, *flags).returncode == 1
    (path,) = tmp_path.glob("findings/*/finding.json")
    assert json.loads(path.read_text())["repro_fails"]
    assert re.search(r"slice\(\d+, \d+\)", path.with_name("repro.py").read_text())


@pytest.mark.long
def test_a_giants_gradient_is_judged_by_rows(tmp_path):
    grad = {"of": ["x"], "upstream": "repeated"}
    cases = [
        giant_case("wraps", "wraps_in_a_giants_upstream", 65600, grad=grad),
        giant_case("overwrites", "overwrites_a_giants_upstream", 65537, grad=grad),
        giant_case("right", "right_gradient_of_a_giant", 65537, grad=grad),
    ]
    suite = write_suite(tmp_path, cases)
    done = run(tmp_path, suite, "kernel_cpu_fp32", "--jobs", "1")
    assert done.verdicts == {"wraps": "wrong", "overwrites": "wrong", "right": "pass"}
    assert all(each["by_rows"] for each in done.results)
    flags = "--case", "wraps", "--backend", "kernel_cpu_fp32", "--budget", "1s"
    assert opcliff(tmp_path, "explain", suite, *flags).returncode == 1
    (path,) = tmp_path.glob("findings/*/finding.json")
    finding = json.loads(path.read_text())
    assert finding["repro_fails"]
    assert "the gradient of x" in finding["result"]["message"]
    script = path.with_name("repro.py")
    script.write_text(
        script.read_text().replace("wraps_in_a_giants_upstream", "right_gradient_of_a_giant")
    )
    assert status_of(script) == 0


def test_a_giant_that_is_too_large_to_compare_is_still_run_for_crashes(tmp_path):
    cases = [giant_case(str(rows), "dies_on_a_giant", rows, "float32") for rows in (65537, 65539)]
    flags = "--jobs", "1", "--memory-limit", "2g"
    done = run(tmp_path, write_suite(tmp_path, cases), "kernel_cpu_fp32", *flags)
    assert done.verdicts == {"65537": "inconclusive", "65539": "crash"}


def test_a_float64_gradient_may_lose_what_float32_does(tmp_path):
    inputs = {
        "x": tensor(3, 3, dtype="float64", values=[0, -30, -200, -131, 0, -300, -190, -199, 0]),
        "target": tensor(3, dtype="int64", values=[0, 1, 0]),
    }
    kernel = {"path": planted("plain_kernels", "right_in_float32")}
    case = graph("loss", inputs, {"kernel": kernel, "args": ["$x", "$target"]}, grad={"of": ["x"]})
    assert run(tmp_path, [case], "kernel_cpu_fp32").verdicts == {"loss": "pass"}


def test_a_second_run_for_ties_does_not_pass_a_fault_that_comes_and_goes(tmp_path):
    kernel = {"path": planted("plain_kernels", "wrong_at_first_among_ties")}
    case = graph("top", {"x": tensor(4, 64)}, {"kernel": kernel, "args": ["$x"]})
    (result,) = run(tmp_path, write_suite(tmp_path, [case]), "kernel_cpu_fp32").results
    assert result["verdict"] == "wrong"


def test_a_file_in_kernel_benchs_form(tmp_path):
    _, (finding,) = check(tmp_path, str(PLANTED / "bench_kernel.py"), "--grad", cases=120)
    assert needs(finding) == {("value_class", "x")}
    assert finding["conditions"][0]["values"][0] == "negative"


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("def make(): return abs, abs", "must return (kernel, reference, example_inputs)"),
        ("def make(): return abs, abs, (1.0,)", "hold no tensor"),
        ("def make(): return lambda x: 1 / 0, abs, (torch.ones(2),)", "the kernel raises on"),
        ("def make(): return abs, lambda x: 1 / 0, (torch.ones(2),)", "the reference raises on"),
        ("import nowhere", "No module named 'nowhere'"),
    ],
)
def test_bad_input_names_its_cause(tmp_path, source, words):
    (tmp_path / "k.py").write_text(f"import torch\n{source}\n")
    done = opcliff(tmp_path, "kernel", "file:k.py::make")
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr


def test_the_api_takes_a_closure_and_its_script_stands_alone(tmp_path):
    class Scale(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return 3 * x

        @staticmethod
        def backward(ctx, g):
            return 3 * g.flatten()[:1].expand(g.numel()).view(g.shape)

    example = (torch.randn(4, 4, requires_grad=True),)
    options = {"cases": 60, "budget_s": 200, "jobs": 1}
    with pytest.raises(api.KernelError, match="Scale on cpu gives a wrong gradient") as raised:
        api.assert_kernel(Scale.apply, lambda x: 3 * x, example, findings=tmp_path, **options)
    (finding,) = raised.value.report.findings
    assert ("gradient", "x") in needs(finding.details)
    assert status_of(finding.folder / "repro.py") == 1
    right = api.assert_kernel(lambda x: x + x + x, lambda x: 3 * x, example, **options)
    assert (right.findings, right.compared) == ((), 60)


@needs_triton
def test_a_triton_kernel_of_a_script_is_sent_to_the_workers(tmp_path):
    source = (ROOT / "examples" / "kernel" / "softmax.py").read_text()
    call = "import opcliff\nprint(opcliff.check_kernel(*make(), cases=20, budget_s=200, jobs=1))"
    (tmp_path / "script.py").write_text(f"{source}\n{call}\n")
    command = [sys.executable, "script.py"]
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | TRITON, capture_output=True, text=True
    )
    assert "softmax on cpu gives wrong values" in done.stdout, done.stderr


@needs_triton
def test_a_triton_backward_pass_that_misreads_its_upstream_gradient(tmp_path):
    kernel = planted("triton_kernels", "rms_upstream_strides")
    _, (finding,) = check(tmp_path, kernel, env=TRITON, cases=30)
    assert needs(finding) == {("gradient", "x"), ("layout", "upstream")}


@needs_triton
@pytest.mark.parametrize(
    ("kernel", "conditions"),
    [
        ("tuned_second", {("attribute", "configuration")}),
        ("tuned_in_place", set()),
        ("zeroed_only_when_tuned", {("calls", None)}),
    ],
    ids=["one configuration", "a trial run that is not undone", "a call that is not tuned"],
)
def test_each_configuration_of_an_autotuner_is_run(tmp_path, kernel, conditions):
    flags = "--assume", "x.dtype == float32", "--assume", "x.numel < 100"
    _, (finding,) = check(tmp_path, planted("tuned_kernels", kernel), *flags, env=TRITON, cases=80)
    assert needs(finding) - {("dim", "x")} == conditions


@needs_triton
def test_the_interpreters_own_bfloat16_is_not_the_kernels_fault(tmp_path):
    done, found = check(tmp_path, planted("triton_kernels", "right_square"), env=TRITON, cases=30)
    assert not found
    assert "cannot compute in bfloat16" in done.stdout


@needs_triton
def test_the_manuals_walk_through(tmp_path):
    manual = (ROOT / "docs" / "kernels.md").read_text()
    source, command, output, fix = re.findall(r"```\w*\n(.*?)```", manual, re.DOTALL)[:4]
    file = tmp_path / "softmax.py"
    shutil.copy(ROOT / "examples" / "kernel" / "softmax.py", file)
    assert file.read_text().endswith(source)
    done, found = check(tmp_path, command.split()[2], env=TRITON, cases=120)
    shown = [line for line in output.splitlines() if line.startswith(("wrong", "       needs"))]
    assert len(found) == 2
    assert shown and set(shown) <= set(done.stdout.splitlines())

    for old, new in re.findall(r"^-(.*)\n\+(.*)", fix, re.MULTILINE):
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))
    assert [status_of(each["folder"] / "repro.py", TRITON) for each in found] == [0, 0]
    shutil.rmtree(tmp_path / "findings")
    assert check(tmp_path, command.split()[2], env=TRITON, cases=120)[1] == []
