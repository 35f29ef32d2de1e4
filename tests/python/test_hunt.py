import json

import pytest

from kit import opcliff, planted, read_lines


def hunt(folder, backend, *flags):
    arguments = ["--backends", backend, "--findings", "found", "--results", "results.jsonl", *flags]
    done = opcliff(folder, "hunt", *arguments)
    print(done.stdout)
    assert done.returncode in (0, 1), done.stderr
    findings = [json.loads(path.read_text()) for path in folder.glob("found/*/finding.json")]
    return done, findings, sorted(result["case"] for result in read_lines(folder / "results.jsonl"))


def test_a_planted_fault_gives_one_finding_however_many_cases_show_it(tmp_path):
    flags = ["--ops", "torch.nn.InstanceNorm3d", "--cases", 12]
    done, findings, cases = hunt(tmp_path, planted("five"), *flags)
    assert (done.returncode, len(cases)) == (1, 12)
    assert [(f["verdict"], f["ops"]) for f in findings] == [
        ("crash", ["aten::instance_norm.default"])
    ]
    assert ", 12 cases" in done.stdout and "never reached:" in done.stdout

    # Going on with it adds cases to the same finding.
    done, again, more = hunt(tmp_path, planted("five"), *flags[:-1], 14, "--resume")
    assert (again, len(more), set(cases) <= set(more)) == (findings, 14, True)


@pytest.mark.long
def test_a_seed_fixes_the_cases_whatever_the_jobs_and_a_right_backend_gives_no_finding(tmp_path):
    def cases(*flags):
        done, findings, ids = hunt(
            tmp_path, "torch_cpu_fp32", "--ops", "aten::tril", "--cases", 300, *flags
        )
        assert (done.returncode, findings) == (0, [])
        return ids

    assert cases("--seed", 1, "--jobs", 1) == cases("--seed", 1, "--jobs", 2) != cases("--seed", 2)


def test_two_faults_of_one_dtype_are_two_findings(tmp_path):
    flags = ["--ops", "aten::bitwise_or.Tensor,aten::roll", "--cases", 100]
    _, findings, _ = hunt(tmp_path, planted("lookalikes", "eight_bits"), *flags)
    assert sorted(f["ops"][0] for f in findings) == [
        "aten::bitwise_or.Tensor",
        "aten::roll.default",
    ]


@pytest.mark.long
def test_a_known_fault_that_spreads_to_another_dtype_is_new(tmp_path):
    def status(*flags, release="1"):
        arguments = ["--backends", planted("lookalikes", "spreading"), "--ops", "aten::tril"]
        env = {"PLANTED_RELEASE": release}
        return opcliff(tmp_path, "hunt", *arguments, "--cases", 300, *flags, env=env).returncode

    assert status() == 1
    opcliff(tmp_path, "accept", "--known", "known.json")
    assert status("--known", "known.json") == 0
    assert status("--known", "known.json", release="2") == 1


@pytest.mark.long
def test_cases_that_fail_only_together_give_a_finding_and_still_do_on_resuming(tmp_path):
    backend = planted("deaths", "only_together")
    flags = ["--ops", "aten::sin,aten::cos", "--cases", 8]
    for more in [], ["--resume", "--findings", "elsewhere"]:
        done = opcliff(tmp_path, "hunt", "--backends", backend, *flags, *more)
        assert done.returncode == 1 and "crashes with SIGABRT" in done.stdout
        (finding,) = tmp_path.glob(f"{more[-1] if more else 'findings'}/*/finding.json")
        assert len(json.loads(finding.read_text())["ops"]) == 2


def test_a_hunt_from_a_model_finds_a_fault_near_its_own_sizes(tmp_path):
    (tmp_path / "model.py").write_text(
        "import torch\n"
        "def make():\n"
        "    layers = torch.nn.Linear(8, 24), torch.nn.Tanh(), torch.nn.Softmax(-1)\n"
        "    return torch.nn.Sequential(*layers).eval(), (torch.randn(2, 8),)\n"
    )
    flags = ["--from", "file:model.py::make", "--cases", 80]
    done, findings, _ = hunt(tmp_path, planted("lookalikes", "wide_rows"), *flags)
    assert [f["ops"] for f in findings] == [["aten::tanh.default"]]
    assert (
        "more than 32" in findings[0]["title"] and "tried 6 of 6 pieces of the model" in done.stdout
    )


def test_an_unknown_operator_is_refused(tmp_path):
    done = opcliff(tmp_path, "hunt", "--backends", "torch_cpu_fp32", "--ops", "aten::sofmax")
    assert (done.returncode, 'did you mean "aten::softmax"' in done.stderr) == (2, True)
