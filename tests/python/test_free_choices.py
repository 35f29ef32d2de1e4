"""Where several results are right, an excuse covers only the elements and values that it must."""

import math

import pytest

from kit import call, graph, planted, run, step, tensor, values

NAN_ROW = tensor(2, 1, values=["nan", 1])
TWO_PLANES = tensor(1, 2, 3, values=[1, "nan", 2, 4, 5, 6])
TWICE = tensor(2, 1, 2, dtype="int64", values=[3, 3, 0, 5])
SYMMETRIC = tensor(3, 3, values=[4, 1, 0, 1, 2, 1, 0, 1, -3])


def then(id, first, op, *args, **inputs):
    """The call, and one more step on its result `$y`."""
    return graph(id, first["inputs"] | inputs, *first["graph"], step("z", op, *args))


# Each has the verdict of the backend that only chooses otherwise. The other backend is wrong.
CASES = [
    ("pass", then("argmax_of_near_ties", call("", "exp", values(5, 0, 0, 0, 5)), "argmax", "$y")),
    ("pass", call("pool_ties", "max_pool2d_with_indices", tensor(1, 4, 4, init="ones"), [2, 2])),
    ("pass", call("eigenvectors", "linalg_eigh", SYMMETRIC)),
    ("pass", call("singular_vectors", "linalg_svd", tensor(5, 3), False)),
    ("pass", then("product_of_factors", call("", "linalg_qr", tensor(5, 3)), "mm", "$y.0", "$y.1")),
    ("pass", call("any_order", "topk", tensor(4, 32), 4, -1, True, False)),
    ("pass", call("two_modes", "mode", tensor(1, 6, values=[1, 1, 2, 2, 3, 4]))),
    (
        "pass",
        graph(
            "ties_in_out_tensors",
            {"x": values(1, 0, 1, 0), "v": tensor(4), "i": tensor(4, dtype="int64")},
            step("y", "sort.values", "$x", values="$v", indices="$i"),
        ),
    ),
    (
        "pass",
        graph(
            "written_twice_to_out",
            {"x": tensor(3), "i": values(1, 1, dtype="int64"), "s": tensor(2), "o": tensor(3)},
            step("y", "scatter.src_out", "$x", 0, "$i", "$s", out="$o"),
        ),
    ),
    ("pass", call("unpooled_twice", "max_unpool2d", tensor(2, 1, 2), TWICE, [2, 4])),
    ("pass", call("with_replacement", "multinomial", tensor(64, 32, init="ones"), 32, True)),
    ("pass", call("unsorted_draws", "multinomial", tensor(64, 7, init="ones"), 8, True)),
    ("pass", call("permutation", "randperm", 256)),
    ("pass", call("drawn_twice", "multinomial", tensor(8, 64, init="ones"), 32)),
    ("pass", call("by_weight", "multinomial", tensor(64, 64, init="bernoulli"), 8, True)),
    (
        "pass",
        then(
            "sampling", call("", "softmax.int", tensor(64, 500, std=3), 0), "multinomial", "$y", 1
        ),
    ),
    ("pass", call("never", "bernoulli", tensor(256, init="uniform", low=0, high=1, sprinkle=[0]))),
    ("pass", call("whole_channels", "feature_dropout", tensor(8, 8, 16), 0.5, True)),
    ("pass", call("misread_tail", "alpha_dropout", tensor(64, 64), 0.1, True)),
    ("pass", call("restarting_generator", "exponential", tensor(4096))),
    ("pass", call("even_only", "randint", 10**6, [256])),
    (
        "pass",
        then(
            "lost_bias",
            call("", "bernoulli.p", tensor(64, 16), 0.5),
            "linear",
            "$y",
            "$w",
            "$b",
            w=tensor(64, 16),
            b=tensor(64),
        ),
    ),
    ("pass", call("clipped_tails", "randn", [4096])),
    (
        "pass",
        call("longer_tails", "normal.float_float", 0, 1, [16384], dtype={"dtype": "bfloat16"}),
    ),
    (
        "pass",
        graph(
            "tails_of_a_written_input",
            {"x": tensor(4096, dtype="bfloat16"), "y": tensor(4096), "z": tensor(4)},
            step("a", "normal_", "$x"),
            step("b", "normal_", "$y", 0, 10),
            step("c", "neg", "$z"),
        ),
    ),
    ("pass", call("never_the_last", "poisson", tensor(8192, init="ones"))),
    (
        "pass",
        then(
            "short_sum",
            call("", "dropout", tensor(8, 64), 0.0625, True),
            "matmul",
            "$y",
            "$w",
            w=tensor(64, 8),
        ),
    ),
    (
        "pass",
        then("whole_steps", call("", "arange.start_step", 0.0, 128.0, 1.0), "ge.Scalar", "$y", 64),
    ),
    ("pass", call("just_below_zero", "rand", [256])),
    ("pass", call("just_past_the_end", "uniform", tensor(256), 2.0, 3.0)),
    ("pass", call("one_past_the_end", "randint_like", tensor(64), 10)),
    ("pass", call("mask_of_dropout", "native_dropout", tensor(256), 0.5, True)),
    ("pass", then("nan_near_an_edge", call("", "sigmoid", values(-20, 1)), "log", "$y")),
    (
        "inconclusive",
        graph(
            "all_at_a_jump",
            {"x": tensor(500)},
            step("q", "div.Tensor", "$x", 41),
            step("p", "mul.Tensor", "$q", 41),
            step("y", "ge.Tensor", "$p", "$x"),
            step("z", "mul.Tensor", "$y", 2),
        ),
    ),
    ("pass", call("remainder_by_infinity", "remainder.Tensor", values(1.5, 2), values("inf", 3))),
    ("pass", call("baked_in_randomness", "rand_like", tensor(256))),
    ("pass", call("one_row_of_randomness", "randn_like", tensor(16, 16))),
    ("pass", call("unscaled_dropout", "dropout", tensor(512), 0.25, True)),
    (
        "pass",
        graph(
            "fault_under_small_noise",
            {"x": tensor(256)},
            step("f", "flip", "$x", [0]),
            step("r", "bernoulli.p", "$x", 0.5),
            step("y", "add.Tensor", "$f", "$r", alpha=0.001),
        ),
    ),
    ("inconclusive", call("floor_of_infinity", "floor_divide", values("inf", 7), 2)),
    ("inconclusive", call("softmax", "softmax.int", tensor(2, 2, values=["inf", 1, "nan", 1]), 1)),
    ("inconclusive", call("unread", "addmm", tensor(2, 1), NAN_ROW, tensor(1, 1), alpha=0)),
    ("inconclusive", call("largest_gap", "cdist", NAN_ROW, tensor(1, 1), math.inf)),
    ("inconclusive", call("neighbour", "upsample_linear1d.vec", TWO_PLANES, [3], True, None)),
    (
        "inconclusive",
        call("width_1", "_upsample_bilinear2d_aa.vec", tensor(1, 1, 2, 2), [3, 1], False, None),
    ),
    ("inconclusive", then("after_sign", call("", "sign", values("nan", 1)), "mul.Tensor", "$y", 3)),
    (
        "inconclusive",
        then(
            "after_cast",
            call("", "to.dtype", values(1e20, 2), {"dtype": "int32"}),
            "mul.Tensor",
            "$y",
            3,
        ),
    ),
    (
        "inconclusive",
        then(
            "after_ties",
            call("", "argsort", values(1, 1, 2, 3)),
            "gather",
            "$v",
            0,
            "$y",
            v=values(10, 20, 30, 40),
        ),
    ),
]
EXPECTED = {case["id"]: verdict for verdict, case in CASES}


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    backends = f"{planted('choices', 'right')},{planted('choices', 'wrong')}"
    return run(tmp_path_factory.mktemp("choices"), [case for _, case in CASES], backends)


def test_a_program_whose_cast_is_left_out_earns_no_pass(tmp_path):
    narrow = call("", "to.dtype", tensor(256), {"dtype": "bfloat16"})
    backend = planted("choices", "castless")
    done = run(tmp_path, [then("residue", narrow, "sub.Tensor", "$x0", "$y")], backend)
    assert done["residue", backend]["verdict"] == "inconclusive"


@pytest.mark.parametrize("case", EXPECTED)
def test_another_choice_is_no_fault(done, case):
    result = done[case, planted("choices", "right")]
    assert result["verdict"] == EXPECTED[case], result["message"]


@pytest.mark.parametrize("case", EXPECTED)
def test_a_fault_beside_the_choice_is_wrong(done, case):
    result = done[case, planted("choices", "wrong")]
    assert result["verdict"] == "wrong", result["message"]
