import json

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


def test_a_seed_fixes_the_cases_whatever_the_jobs_and_a_right_backend_gives_no_finding(tmp_path):
    def cases(*flags):
        done, findings, ids = hunt(
            tmp_path, "torch_cpu_fp32", "--ops", "aten::tril", "--cases", 300, *flags
        )
        assert (done.returncode, findings) == (0, [])
        return ids

    assert cases("--seed", 1, "--jobs", 1) == cases("--seed", 1, "--jobs", 2) != cases("--seed", 2)


def test_an_unknown_operator_is_refused(tmp_path):
    done = opcliff(tmp_path, "hunt", "--backends", "torch_cpu_fp32", "--ops", "aten::sofmax")
    assert (done.returncode, 'did you mean "aten::softmax"' in done.stderr) == (2, True)
