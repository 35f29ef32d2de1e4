"""What a user sees when a shortcut through a private API breaks."""

import pytest

from kit import PLANTED, call, run, tensor

pytest.importorskip("onnxruntime")

CASES = [call(op, op, tensor(3)) for op in ("neg", "sin", "relu")]
BACKENDS = "onnx_cpu_fp32,onnx_cpu_fp32[optimization=none]"


def warnings_of(folder, operator, *flags, shortcuts="1"):
    env = {
        "PYTHONPATH": str(PLANTED / "broken_shortcut"),
        "PLANTED_BREAK": operator,
        "OPCLIFF_SHORTCUTS": shortcuts,
    }
    done = run(folder, CASES, BACKENDS, "--jobs", "1", "--no-cache", *flags, env=env)
    assert [result["verdict"] for result in done.results] == ["pass"] * 6
    return [line for line in done.stderr.splitlines() if line.startswith("warning: ")]


@pytest.mark.parametrize("operator", ["relu", "sin"], ids=["at warm-up", "on one case"])
def test_a_break_is_one_warning_and_no_fault(tmp_path, operator):
    (warning,) = warnings_of(tmp_path, operator)
    assert "TypeError: planted break" in warning and "OPCLIFF_SHORTCUTS=0" in warning


def test_shortcuts_that_are_off_cannot_break(tmp_path):
    assert warnings_of(tmp_path, "relu", shortcuts="0") == []


def test_the_client_of_a_cluster_gets_the_warning(tmp_path):
    pytest.importorskip("distributed")
    (warning,) = warnings_of(tmp_path, "sin", "--cluster", "local")
    assert "planted break" in warning
