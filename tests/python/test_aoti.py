"""AOTInductor. Each package takes seconds to compile, so there are few."""

import torch

from kit import call, graph, run, step, tensor


def test_results_writes_and_state_are_compared_and_a_lost_result_is_wrong(tmp_path):
    state = tensor(3, constant=True)
    complex_pair = [tensor(2, dtype="complex64")] * 2
    tests = [
        graph(
            "state",
            {"x": tensor(3), "total": state},
            step("sum", "add_.Tensor", "$total", "$x"),
            step("y", "mul_.Tensor", "$x", "$sum"),
            later_calls=[{}],
        ),
        call("complex", "sub.Tensor", *complex_pair),
        call("gradient", "sin", tensor(2)) | {"grad": True},
    ]
    done = run(tmp_path, tests, "aoti_cpu_fp32")
    assert (done.verdicts["state"], done.verdicts["gradient"]) == ("pass", "unsupported")
    if torch.__version__.startswith("2.13"):
        assert done.verdicts["complex"] in ("wrong", "error")
