"""The oracle end to end: against ONNX Runtime, and against planted right and wrong backends."""

import pytest

from kit import call, graph, planted, run, step, tensor, values

UNIFORM = {"init": "uniform", "low": 0, "high": 1}
TIES = tensor(3, 12, init="randint", low=0, high=3)
REPEATED = values(0, 0, 1, 1, 1, dtype="int64")
QKV = [tensor(2, 4, 64, 32)] * 3
POOL = ([3, 3], [3, 3], [0, 0], False, True)

RIGHT_ON_ONNX = [
    call("softmax", "softmax.int", tensor(64, 1000, std=4), -1),
    call("gelu", "gelu", tensor(20000, std=3)),
    call("sigmoid_tail", "sigmoid", tensor(2000, init="uniform", low=-30, high=5)),
    call("matmul", "mm", tensor(32, 4096), tensor(4096, 32)),
    call("conv3d", "conv3d", tensor(1, 16, 8, 8, 8), tensor(8, 16, 3, 3, 3, constant=True)),
    call("attention", "scaled_dot_product_attention", *QKV),
    call("layer_norm", "layer_norm", tensor(16, 768), [768]),
    call("bicubic", "upsample_bicubic2d.vec", tensor(1, 3, 16, 16), [37, 29], False, None),
    call("sum_2_16", "sum", tensor(1 << 16, **UNIFORM)),
    call("sum_2_20", "sum", tensor(1 << 20)),
    call("sum_2_24", "sum", tensor(1 << 24)),
]
FLAGGED_ON_ONNX = {
    "imprecise": [call("logsigmoid", "log_sigmoid", tensor(1000, init="uniform", low=-9, high=9))],
    "wrong": [
        call("layer_norm_2_24", "layer_norm", tensor(1, 1 << 24, **UNIFORM), [1 << 24]),
        call("pool_divisor", "avg_pool2d", tensor(1, 3, 9, 9), *POOL, 2),
    ],
}
PLANTED_WRONG = [
    call("floor_off_by_one", "floor", values(0.5, 2, -1.25, 7)),
    call("round_halves_away", "round", values(0.5, 1.25, 2.5)),
    call("one_bad_term", "sum", tensor(65537)),
    call("one_bad_term_among_positives", "sum", tensor(65537, **UNIFORM)),
    *(
        call(f"divisor_{dtype}", "avg_pool2d", tensor(1, 3, 9, 9, dtype=dtype), *POOL, 8)
        for dtype in ("float16", "bfloat16", "float32", "float64")
    ),
    call("small_among_huge", "exp", values(80, 85, 88, 0)),
    call("int64_last_bit", "bitwise_not", values(-(2**53) - 2, dtype="int64")),
    call("conjugate", "conj_physical", values([1, 1], dtype="complex64")),
    call("float_for_bool", "isnan", values(1, "nan")),
    call("nan_lost", "relu", values(1, "nan", "inf")),
    call("error_beside_nan_and_inf", "neg", values("nan", "inf", 1)),
    call("error_beside_an_undocumented_nan", "sign", values("nan", 1)),
    call("argmax_not_first", "argmax", values(1, 5, 5)),
    call("mode_not_frequent", "mode", values(1, 5, 1)),
    call("topk_repeats_an_index", "topk", TIES, 2),
    call("short_data_dependent", "nonzero", values(1, 0, 1)),
    call("input_not_written", "add_.Tensor", tensor(4), tensor(4)),
    call("input_overwritten", "cos", tensor(4)),
    call("random_is_constant", "rand_like", tensor(64)),
    call("scatter_adds", "scatter.src", tensor(3), 0, REPEATED, tensor(5)),
    call("dropout_while_off", "dropout", tensor(64), 0.5, False),
    graph(
        "floor_of_exact_quotient",
        {"x": values(2, 4, 8)},
        step("q", "div.Tensor", "$x", 2),
        step("y", "floor", "$q"),
    ),
    graph(
        "floor_of_exact_product",
        {"x": values(0.5, 1.5, 4)},
        step("p", "mul.Tensor", "$x", 2),
        step("y", "floor", "$p"),
    ),
]
PLANTED_RIGHT = [
    *(call(f"in_sequence_2_{n}", "sum", tensor(1 << n, **UNIFORM)) for n in (16, 20, 24)),
    call("topk_ties", "topk", TIES, 5),
    call("mode_ties", "mode", values(1, 3, 1, 2, 3)),
    call("topk_unsorted", "topk", tensor(3, 12), 5, -1, True, False),
    call("scatter_repeats", "scatter.src", tensor(3), 0, REPEATED, tensor(5)),
    graph(
        "put_repeats",
        {"x": tensor(3), "i": REPEATED, "v": tensor(5)},
        step("y", "index_put", "$x", ["$i"], "$v"),
    ),
    graph(
        "one_of_two_puts_repeats",
        {
            "x": tensor(3),
            "j": values(2, dtype="int64"),
            "w": tensor(1),
            "i": REPEATED,
            "v": tensor(5),
        },
        step("once", "index_put", "$x", ["$j"], "$w"),
        step("y", "index_put", "$once", ["$i"], "$v"),
    ),
    call("cast_out_of_range", "to.dtype", values(1.5, 1e20, "nan", -3), {"dtype": "int32"}),
    call("uninitialised", "empty_like", tensor(8)),
    call("random", "randn_like", tensor(256)),
    call("empty", "relu", tensor(0, 3)),
    call("specials", "log", values("nan", "inf", "-inf", 0, -1, 1e-40)),
    call("several_outputs", "var_mean.dim", tensor(4, 50, mean=1000), [1]),
    call("spread_of_equals", "var.correction", tensor(9923, init="full", value=0.3)),
    call("complex", "fft_fft", tensor(3, 50, dtype="complex64")),
    call("in_place", "mul_.Tensor", tensor(5), 3),
    call("data_dependent", "masked_select", tensor(9), tensor(9, dtype="bool")),
    graph(
        "floor_of_quotient",
        {"x": tensor(2000, init="arange")},
        step("q", "div.Tensor", "$x", 41),
        step("y", "floor", "$q"),
    ),
]


@pytest.fixture(scope="module")
def onnx(tmp_path_factory):
    tests = RIGHT_ON_ONNX + FLAGGED_ON_ONNX["imprecise"] + FLAGGED_ON_ONNX["wrong"]
    return run(tmp_path_factory.mktemp("onnx"), tests, "onnx_cpu_fp32")


@pytest.fixture(scope="module")
def wrong(tmp_path_factory):
    tests = [*PLANTED_WRONG, call("slightly_off", "tanh", tensor(100))]
    return run(tmp_path_factory.mktemp("wrong"), tests, planted("numerics", "wrong"))


@pytest.fixture(scope="module")
def right(tmp_path_factory):
    return run(tmp_path_factory.mktemp("right"), PLANTED_RIGHT, planted("numerics", "right"))


def ids(cases):
    return [case["id"] for case in cases]


@pytest.mark.parametrize("case", ids(RIGHT_ON_ONNX))
def test_onnx_runtime_passes(onnx, case):
    assert onnx[case]["verdict"] == "pass", onnx[case]["message"]


@pytest.mark.parametrize(
    ("verdict", "case"), [(v, c) for v, cs in FLAGGED_ON_ONNX.items() for c in ids(cs)]
)
def test_onnx_runtime_is_flagged(onnx, verdict, case):
    assert onnx[case]["verdict"] == verdict


@pytest.mark.parametrize("case", ids(PLANTED_WRONG))
def test_planted_fault_is_wrong(wrong, case):
    assert wrong[case]["verdict"] == "wrong", wrong[case]


@pytest.mark.parametrize("case", ids(PLANTED_RIGHT))
def test_another_right_answer_passes(right, case):
    assert right[case]["verdict"] == "pass", right[case]["message"]


def test_a_few_lost_bits_are_imprecise(wrong):
    assert wrong["slightly_off"]["verdict"] == "imprecise"


def test_the_bad_elements_are_located(wrong):
    found = wrong["floor_off_by_one"]["mismatch"]
    assert (found["bad"], found["first"], found["last"]) == (2, 1, 3)


def test_the_users_own_tolerance_replaces_the_noise(tmp_path):
    tests = [call("off_by_4e-5", "tanh", tensor(100)), call("off_by_1e-2", "exp", tensor(100))]
    done = run(tmp_path, tests, planted("numerics", "wrong"), "--rtol", "1e-3")
    assert done.verdicts == {"off_by_4e-5": "pass", "off_by_1e-2": "wrong"}


def test_half_precision_backends_are_held_to_their_own_precision(tmp_path):
    tests = [*RIGHT_ON_ONNX[:8], call("divisor", "avg_pool2d", tensor(1, 3, 9, 9), *POOL, 8)]
    done = run(tmp_path, tests, "onnx_cpu_fp16,torch_cpu_bf16")
    failing = {
        (r["case"], r["backend"]): r["verdict"] for r in done.results if r["verdict"] != "pass"
    }
    assert failing == {("divisor", "onnx_cpu_fp16"): "wrong"}


def test_the_reference_is_right_where_eager_misreads_an_expanded_tensor(tmp_path):
    steps = step("e", "expand", "$x", [6, 5]), step("m", "median.dim", "$e", 1)
    case = graph("median", {"x": tensor(6, 1)}, *steps, outputs=["$m.0"])
    assert run(tmp_path, [case], planted("float64")).verdicts == {"median": "pass"}


def test_an_operator_that_hands_on_an_expanded_tensor_gives_the_reference_a_view_too(tmp_path):
    steps = step("e", "expand", "$x", [6, 5]), step("same", "atleast_1d", "$e")
    written = step("w", "add_.Tensor", "$x", 1), step("out", "neg", "$same")
    cases = [
        graph("returned", {"x": tensor(6, 1)}, *steps),
        graph("read_after_a_write", {"x": tensor(6, 1)}, *steps, *written),
    ]
    assert set(run(tmp_path, cases, "torch_cpu_fp32").verdicts.values()) == {"pass"}
