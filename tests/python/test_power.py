"""Rounding neither hides a fault nor is taken for one, in 16 bits or on awkward values."""

from kit import call, graph, planted, run, step, tensor

POSITIVE = {"init": "uniform", "low": 0, "high": 1}


def sums(dtype):
    def x(*shape, **more):
        return tensor(*shape, dtype=dtype, **more)

    return [
        call(f"sum_{dtype}", "sum", x(2000)),
        call(f"positive_sum_{dtype}", "sum", x(2000, **POSITIVE)),
        call(f"equal_terms_{dtype}", "mean.dim", x(4, 700, init="full", value=0.3), [1]),
        call(f"product_{dtype}", "mm", x(8, 512), x(512, 8)),
        call(f"convolution_{dtype}", "conv2d", x(1, 8, 9, 9), x(4, 8, 3, 3)),
        call(f"softmax_{dtype}", "softmax.int", x(4, 96), -1),
        call(f"norm_{dtype}", "layer_norm", x(8, 96, mean=20), [96]),
    ]


def layers(id, dtype, count):
    steps, last = [], "$x"
    for i in range(count):
        steps += [
            step(f"p{i}", "mm", last, "$w"),
            step(f"t{i}", "tanh", f"$p{i}"),
            step(f"n{i}", "layer_norm", f"$t{i}", [64]),
        ]
        last = f"$n{i}"
    weight = tensor(64, 64, dtype=dtype, std=0.12, constant=True)
    return graph(id, {"x": tensor(64, 64, dtype=dtype), "w": weight}, *steps)


def test_zeros_are_wrong_however_ill_conditioned_the_case(tmp_path):
    cases = [
        call("norm16", "layer_norm", tensor(4, 32, dtype="bfloat16", mean=200), [32]),
        call("norm32", "layer_norm", tensor(4, 32, mean=2e7), [32]),
        call("sine", "sin", tensor(64, dtype="float16", mean=2000)),
        call("softmax", "softmax.int", tensor(4, 32, dtype="bfloat16", mean=500), -1),
        layers("deep", "bfloat16", 8),
    ]
    assert set(run(tmp_path, cases, planted("subtle", "zeros")).verdicts.values()) == {"wrong"}


def test_one_percent_is_wrong_in_float16_even_in_a_long_sum(tmp_path):
    cases = [case for case in sums("float16") if not case["id"].startswith("norm")]
    done = run(tmp_path, cases, planted("subtle", "one_percent"))
    assert done.verdicts == dict.fromkeys(done.verdicts, "wrong")


def test_sixteen_bit_accumulators_are_never_wrong(tmp_path):
    x = tensor(64, 64, dtype="bfloat16")
    near_ties = ([0.5, -1.25, 2.0] * 15 + [-3.0, -2.921875, -2.921875]) * 16
    cases = [*sums("float16"), *sums("bfloat16"), layers("deep", "float16", 4)]
    cases += [
        call(
            "loses_then_gains", "sum.dim_IntList", tensor(16, 250, dtype="bfloat16", mean=19), [-1]
        ),
        call("short_rows", "layer_norm", tensor(256, 3, dtype="bfloat16", values=near_ties), [3]),
        call("equal_tails", "gelu", tensor(900, dtype="float16", init="full", value=-2.5)),
        call("stalled_softmax", "softmax.int", tensor(4096, dtype="bfloat16"), 0),
        graph(
            "last_subnormal",
            {"x": tensor(4, dtype="float16", values=[0, 0, -0.693, -16.27])},
            step("p", "softmax.int", "$x", 0),
            step("l", "log", "$p"),
        ),
        graph(
            "equal",
            {"x": x, "y": x | {"std": 8}},
            step("p", "mm", "$x", "$x"),
            step("e", "eq.Tensor", "$p", "$y"),
        ),
        graph("largest", {"x": x}, step("p", "mm", "$x", "$x"), step("i", "argmax", "$p", 1)),
    ]
    done = run(tmp_path, cases, planted("narrow"))
    assert set(done.verdicts.values()) <= {"pass", "imprecise"}, done.verdicts
    assert done["product_float16"]["verdict"] == "pass"


def test_a_scaled_term_may_be_rounded_before_it_is_added(tmp_path):
    (tmp_path / "twice.py").write_text(
        "def compile(program):\n    return lambda x, y: (x - 5 * y).double()\n"
    )
    inputs = {"x": tensor(1, values=[-1.976195]), "y": tensor(1, values=[-0.3882435])}
    steps = (
        step("d", "sub.Tensor", "$x", "$y", alpha=5.0),
        step("w", "to.dtype", "$d", {"dtype": "float64"}),
    )
    done = run(tmp_path, [graph("cancels", inputs, *steps)], "file:twice.py::compile")
    assert done.verdicts == {"cancels": "pass"}


def test_rounding_makes_no_random_value_impossible(tmp_path):
    wide = {"init": "uniform", "low": -8, "high": 8}
    operands = tensor(16, 2, 6, **wide), tensor(16, 4, 6, **wide), tensor(16, 4, 6)
    case = call("dropout", "scaled_dot_product_attention", *operands, None, 0.5, True)
    done = run(tmp_path, [case], planted("float64"), "--num-sampled-inputs", "3")
    assert done.verdicts == {"dropout": "pass"}


def test_a_fault_under_a_models_rounding_is_found_through_float32(tmp_path):
    backends = f"{planted('subtle', 'other_epsilon')},{planted('float64')}"
    faulty, right = sorted(
        run(tmp_path, [layers("deep", "float16", 4)], backends).results,
        key=lambda result: "float64" in result["backend"],
    )
    assert (faulty["verdict"], right["verdict"]) == ("wrong", "pass")
    assert "float32" in faulty["message"]


def test_a_term_that_one_sample_of_a_sweep_loses_is_found_through_float32(tmp_path):
    x = tensor(8, 100, dtype="bfloat16", sweep=[[8, 3001], [8, 4000]])
    case = call("sum", "sum.dim_IntList", x, [-1])
    done = run(tmp_path, [case], planted("subtle", "last_odd_term"))
    assert done.verdicts == {"sum": "wrong"}
    assert "[8,3001]" in done["sum"]["message"]


def test_a_case_in_which_eager_pytorch_would_overrun_an_operand_is_not_compared(tmp_path):
    x = tensor(1, 2, 3, 4)
    op = "scaled_dot_product_attention"
    cases = [call(f"values_{n}", op, x, x, tensor(1, 2, n, 4)) for n in (3, 16)]
    cases += [call(f"gains_{n}", "_weight_norm", tensor(3, 4), tensor(n, 1)) for n in (1, 3)]
    op = "_adaptive_avg_pool2d_backward"
    cases += [call(f"planes_{n}", op, tensor(n, 2, 2), tensor(3, 4, 4)) for n in (1, 3)]
    for n in (2, 3):
        pool = call(f"pool_{n}", "max_pool3d", tensor(1, 1, n, 3, 3), [2] * 3, [1] * 3, [1] * 3)
        pool["graph"][0]["kwargs"] = {"dilation": [3, 1, 1]}
        cases += [pool, pool | {"id": f"gradient_{n}", "grad": True}]
    done = run(tmp_path, cases, planted("float64"))
    refused = {case: verdict for case, verdict in done.verdicts.items() if verdict != "pass"}
    assert refused.pop("gradient_2") == "inconclusive"
    assert refused == dict.fromkeys(["values_16", "gains_1", "planes_1"], "invalid")


def test_a_norm_may_update_statistics_that_are_views_of_a_weight(tmp_path):
    case = graph(
        "viewed",
        {"x": tensor(4, 3), "both": tensor(2, 3, init="ones", constant=True)},
        step("pair", "unbind.int", "$both", 0),
        step("y", "batch_norm", "$x", None, None, "$pair.0", "$pair.1", True, 0.5, 0.1, False),
    )
    assert run(tmp_path, [case], planted("float64")).verdicts == {"viewed": "pass"}
