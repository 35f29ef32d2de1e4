"""Every backend that runs here, through the engine."""

import sys

import pytest

from kit import call, graph, run, step, tensor

RUNNING = [
    "executorch_cpu",
    "executorch_portable",
    "openvino_cpu",
    "iree_cpu",
    "coreml_converter",
    "export_cpu",
]
CONVERTING = ["coreml_gpu_fp16", "executorch_coreml_fp32"]
LAYER = {"name": "y", "module": {"path": "torch.nn.Conv2d", "args": [3, 4, 3]}, "args": ["$x"]}
TESTS = [
    graph("layer", {"x": tensor(1, 3, 8, 8)}, LAYER),
    graph(
        "chain",
        {"x": tensor(4, 5), "w": tensor(5)},
        step("p", "mul.Tensor", "$x", "$w"),
        step("y", "sigmoid", "$p"),
    ),
    call("cumsum", "cumsum", tensor(3, 4), 1),
]


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    backends = [f"{name}_fp32" for name in RUNNING] + CONVERTING
    return run(tmp_path_factory.mktemp("backends"), TESTS, ",".join(backends))


@pytest.mark.parametrize("backend", RUNNING)
def test_ordinary_cases_pass(done, backend):
    assert [done[case, f"{backend}_fp32"]["verdict"] for case in ("layer", "chain")] == ["pass"] * 2


def test_no_backend_has_to_give_its_shortcuts_up(done):
    assert "shortcuts" not in done.stderr


def test_a_case_that_the_delegate_declines_is_a_fallback_even_in_a_pack(done):
    result = done["cumsum", "executorch_cpu_fp32"]
    assert (result["verdict"], result["packed"]) == ("fallback", 3)
    assert done["cumsum", "executorch_portable_fp32"]["verdict"] == "pass"


@pytest.mark.skipif(sys.platform == "darwin", reason="a Mac predicts")
@pytest.mark.parametrize("backend", CONVERTING)
def test_what_cannot_run_here_is_converted_and_never_passes(done, backend):
    assert done["layer", backend]["verdict"] == "converted"
    assert f"nothing was compared on {backend}" in done.stdout
