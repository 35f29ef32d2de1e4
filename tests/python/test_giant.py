import pytest
import torch

from kit import call, graph, planted, run, step, tensor
from opcliff.worker.parts import _distances


@pytest.mark.long
def test_fault_c_at_its_real_size_needs_under_2_gb_and_depends_on_the_index(tmp_path):
    def col2im(bits):
        flags = ["--test-ids", "c_col2im", "--memory-limit", "1800M"]
        env = {"PLANTED_INDEX_BITS": bits}
        return run(tmp_path, "five-faults", planted("five"), *flags, env=env)["c_col2im"]

    wrapped = col2im("32")
    assert (wrapped["verdict"], wrapped["mismatch"]["first"]) == ("wrong", 65536)
    assert col2im("64")["verdict"] == "pass"


def test_one_bad_row_anywhere_in_a_giant_output_is_found(tmp_path):
    x = tensor(600_000, 256, dtype="int8", low=1, high=99)
    tests = [
        call("neg", "neg", x),
        call("abs", "abs", x),
        call("endless", "abs", tensor(1 << 19, 1 << 19)),
        graph("scan", {"x": tensor(1 << 26, 256)}, step("y", "cumsum", "$x", 0)),
    ]
    done = run(tmp_path, tests, planted("sizes", "one_row"))
    assert done.verdicts == {"neg": "wrong", "abs": "pass", "endless": "skipped", "scan": "skipped"}
    assert done["neg"]["mismatch"]["first"] == 200_000 * 256 and done["neg"]["by_rows"]
    assert "needs about" in done["scan"]["message"]


def test_one_bad_element_anywhere_along_a_giant_axis_is_found(tmp_path):
    line = tensor(1, 2, 70_000_003, dtype="int8", low=1, high=99)
    signal = tensor(1, 1, 140_000_003)
    tests = [
        call("pool", "max_pool1d", signal, [3], [2], [1]),
        call("end", "constant_pad_nd", line, [2, 3]),
        call("mirror", "reflection_pad1d", signal, [3, 1]),
        call("average", "avg_pool1d", signal, [5], [3], [2], True, False),
        call("circle", "pad", tensor(1, 1, 134_222_400, dtype="bool"), [1, 0], "circular"),
        call("cropped", "constant_pad_nd", line, [-2000, -2000]),
    ]
    done = run(tmp_path, tests, planted("sizes", "one_place"))
    assert {name for name, verdict in done.verdicts.items() if verdict != "pass"} == {
        "pool",
        "end",
        "cropped",
    }
    assert done["pool"]["mismatch"]["first"] == 50_000_001
    assert done["end"]["mismatch"]["first"] == 2 * 70_000_008 - 1
    by_stretches = {name for name in done.verdicts if done[name].get("by_stretches")}
    assert by_stretches == {"pool", "end", "mirror", "average"}


def test_a_write_to_a_giant_input_is_found_though_its_result_is_right(tmp_path):
    x = tensor(600_000, 256, dtype="int8", low=1, high=99)
    done = run(tmp_path, [call("neg", "neg", x)], planted("sizes", "spoils_input"))
    assert (done["neg"]["verdict"], done["neg"]["mismatch"]["kind"]) == ("wrong", "clobbered")


def test_rows_are_compared_by_value_where_a_result_is_only_marked_as_conjugated():
    whole = torch.tensor([[1 + 2j], [3 + 4j]]).conj()
    sliced = torch.tensor([[1 - 2j], [3 + 4j]])
    assert (_distances(whole, sliced) > 0).tolist() == [False, True]


def test_a_giant_case_whose_rows_depend_on_their_place_is_judged_whole(tmp_path):
    x = tensor(600_000, 256, dtype="int8", low=1, high=99)
    done = run(tmp_path, [call("upper", "triu", x, -50)], "torch_cpu_fp32", "--memory-limit", "3G")
    assert done["upper"]["verdict"] == "pass"
    assert "by_rows" not in done["upper"]
