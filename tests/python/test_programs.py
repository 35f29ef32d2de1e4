"""Layouts, shared memory, calls, gradients, control flow and custom operators, end to end."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from kit import call, graph, opcliff, planted, run, step, tensor, write_suite

TIES = tensor(6, 40, init="randint", low=-2, high=3)
ROWS = tensor(3, 4)


def body(*steps, **more):
    return {"graph": list(steps), **more}


def region(op, args, *bodies):
    return {"name": "r", "op": op, "args": args, "bodies": list(bodies)}


REGIONS = [
    graph(
        "cond",
        {"x": ROWS, "p": tensor(dtype="bool", init="zeros")},
        region("cond", ["$p"], body(step("a", "sin", "$x")), body(step("b", "exp", "$x"))),
    ),
    graph(
        "while_loop",
        {"x": ROWS, "i": tensor(dtype="int64", init="zeros")},
        region(
            "while_loop",
            ["$i", "$x"],
            body(step("go", "lt.Scalar", "$n", 2), inputs=["n", "unused"]),
            body(
                step("next", "add.Tensor", "$m", 1),
                step("e", "exp", "$y"),
                inputs=["m", "y"],
                outputs=["$next", "$e"],
            ),
        ),
    ),
    graph(
        "scan",
        {"x": ROWS, "start": tensor(4)},
        region(
            "scan",
            [["$start"], ["$x"]],
            body(
                step("next", "add.Tensor", "$total", "$row"),
                step("e", "exp", "$next"),
                inputs=["total", "row"],
                outputs=["$next", "$e"],
            ),
        ),
    ),
    graph(
        "map", {"x": ROWS}, region("map", ["$x"], body(step("e", "exp", "$row"), inputs=["row"]))
    ),
    graph("mode", {"x": ROWS}, region("enable_grad", [], body(step("e", "exp", "$x")))),
]


def explain(folder, case, backend, *flags):
    done = opcliff(folder, "explain", write_suite(folder, [case]), "--backend", backend, *flags)
    (found,) = folder.glob("findings/*/finding.json")
    script = subprocess.run([sys.executable, found.with_name("repro.py")], capture_output=True)
    assert script.returncode == 1 and b"AssertionError" in script.stderr, script.stderr
    return done.stdout


@pytest.mark.long
def test_the_public_faults_pass_on_eager_and_fail_on_their_backends(tmp_path):
    assert set(run(tmp_path, "programs", "torch_cpu_fp32").verdicts.values()) == {"pass"}
    for runtime in ("inductor", "executorch", "onnx"):
        done = run(tmp_path, "programs", f"{runtime}_cpu_fp32", "--test-ids", f"{runtime}_*")
        assert done.verdicts and set(done.verdicts.values()) <= {"wrong", "error"}, done.stdout


def test_a_fault_is_seen_inside_each_kind_of_region(tmp_path):
    faulty = planted("programs", "negates_in_regions")
    done = run(tmp_path, REGIONS, f"export_cpu_fp32,{faulty}")
    verdicts = [(r["backend"] == "export_cpu_fp32", r["verdict"]) for r in done.results]
    assert sorted(verdicts) == [(False, "wrong")] * 5 + [(True, "pass")] * 5, done.stdout


def test_a_lost_buffer_needs_a_second_call(tmp_path):
    case = graph(
        "counts",
        {"x": tensor(2), "total": tensor(2, init="ones", constant=True)},
        step("sum", "add_.Tensor", "$total", "$x"),
        step("y", "neg", "$sum"),
        later_calls=[{}, {}, {}],
    )
    assert "a second call" in explain(tmp_path, case, planted("programs", "forgets_state"))


def test_any_derivative_is_right_at_a_tie_but_not_their_sum(tmp_path):
    cases = [call("relu", "relu", TIES), call("abs", "abs", TIES), call("amax", "amax", TIES, [1])]
    others, doubled = (
        planted("gradients", "other_derivatives"),
        planted("gradients", "doubles_ties"),
    )
    done = run(tmp_path, cases, f"{others},{doubled}", "--grad")
    failed = [(r["case"], r["verdict"]) for r in done.results if r["verdict"] != "pass"]
    assert failed == [("amax", "wrong")] and done["amax", doubled]["verdict"] == "wrong"


@pytest.mark.parametrize(
    ("fault", "op", "words"),
    [
        ("wrong_formula", "tanh", "the gradient of x0"),
        ("rounds_saved", "sin", "the gradient of x0"),
        ("spoils_in_backward", "exp", "got 0.0"),
        ("spoils_in_backward", "sin", "wrote to the upstream gradient"),
        ("keeps_detached", "detach", "the gradient of x0"),
    ],
)
def test_a_fault_of_the_backward_pass_shows_only_with_grad(tmp_path, fault, op, words):
    cases = [call("plain", op, ROWS), call("grad", op, ROWS) | {"grad": True}]
    done = run(tmp_path, cases, planted("gradients", fault))
    assert done.verdicts["plain"] == "pass" and done.verdicts["grad"] in ("wrong", "imprecise")
    assert words in done["grad"]["message"]


def test_a_tie_between_computed_values_has_one_gradient_to_share(tmp_path):
    def shifted(id, *shape):
        each = tensor(*shape, init="randint", low=0, high=2)
        steps = step("z1", "add.Tensor", "$z", 1), step("y", "maximum", "$x", "$z1")
        return graph(id, {"x": each | {"low": 1, "high": 3}, "z": each}, *steps)

    cases = [shifted("few", 8), shifted("many", 50, 60)]
    done = run(tmp_path, cases, planted("gradients", "drops_ties"), "--grad")
    assert set(done.verdicts.values()) == {"wrong"}
    cases += [call("sort", "sort", TIES), call("alike", "sort", tensor(40, 81, init="zeros"))]
    done = run(tmp_path, cases, planted("gradients", "takes_other_ties"), "--grad")
    assert set(done.verdicts.values()) == {"pass"}, done.stdout


def test_memory_that_the_caller_or_the_model_still_holds_is_left_alone(tmp_path):
    weight = tensor(3, 4, constant=True)
    twice = call("twice", "exp", ROWS) | {"later_calls": [{"x0": ROWS}]}
    after_reshape = graph(
        "after_reshape",
        {"x": ROWS},
        step("flat", "reshape", "$x", [12]),
        step("a", "sin", "$flat"),
        step("b", "clone", "$a"),
        outputs=["$a", "$b"],
    )
    faults = {
        "drops_clones": [call("copy", "clone", weight), after_reshape],
        "spoils_weights": [call("product", "mul", ROWS, weight)],
        "reuses_results": [twice],
    }
    said = [
        result["message"].partition(",")[0]
        for fault, cases in faults.items()
        for result in run(tmp_path, cases, planted("programs", fault)).results
    ]
    assert sorted(said) == [
        "call 2: shares memory with output 0 of call 1",
        "output 1: shares memory with output 0",
        "shares memory with a weight",
        "wrote to input x1",
    ]
    done = run(tmp_path, [twice], planted("programs", "owns_its_buffers"))
    assert done.verdicts == {"twice": "pass"}


def test_misread_upstream_strides_become_a_condition(tmp_path):
    faulty = planted("gradients", "ignores_upstream_strides")
    said = explain(tmp_path, call("exp", "exp", ROWS), faulty, "--grad")
    assert "only in the gradient of x" in said and "upstream" in said


def test_gradients_that_were_not_compared_are_no_pass(tmp_path):
    backends = f"onnx_cpu_fp32,{planted('gradients', 'outside_autograd')}"
    done = run(tmp_path, [call("exp", "exp", ROWS)], backends, "--grad")
    assert [result["verdict"] for result in done.results] == ["unsupported"] * 2


def test_a_custom_operator_is_imported_by_workers_and_by_the_script(tmp_path):
    case = graph(
        "shift",
        {"x": tensor(5)},
        step("copy", "clone", "$x"),
        {"op": "tests::shift_into", "args": ["$copy", "$x"]},
        step("y", "neg", "$x"),
    )
    library = Path(__file__).with_name("custom_ops.py")
    assert run(tmp_path, [case], "export_cpu_fp32", "--import", library).verdicts == {
        "shift": "pass"
    }
    explain(tmp_path, case, planted("programs", "drops_clones"), "--import", library)
    (found,) = tmp_path.glob("findings/*/finding.json")
    assert "tests::shift_into" in json.dumps(json.loads(found.read_text()))
