"""What each release saved still opens whole, and a program that followed its manual still works.

Each folder of `released` is named after the release that made its files, and is never edited. Its
`backend.py` has a planted fault.
"""

import json
import shutil
import subprocess
import sys

import pytest

from kit import ROOT, opcliff, read_lines, run

PLANTED = "file:backend.py::compile"
RELEASES = sorted((ROOT / "tests" / "python" / "released").iterdir())


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def saved(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "saved")


def holds(new, old):
    """Whether `new` has all that `old` has."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_a_saved_store_is_read_whole(saved):
    done = opcliff(
        saved, "merge", "store.sqlite", "--store", "new.sqlite", "--results", "new.jsonl"
    )
    assert done.returncode == 0, done.stderr
    old, new = read_lines(saved / "results.jsonl"), read_lines(saved / "new.jsonl")
    assert [result["verdict"] for result in old] == ["wrong", "pass", "pass"]
    assert holds(new, old)


def test_saved_results_say_what_their_store_does(saved):
    sources = ("results.jsonl", "store.sqlite")
    lines, store = (opcliff(saved, "report", each, "--format", "csv").stdout for each in sources)
    assert lines == store and "72 of 72 elements" in lines


def test_a_saved_finding_is_read_whole(saved):
    done = opcliff(saved, "merge", "explained.sqlite", "--store", "new.sqlite", "--findings", "new")
    assert done.returncode == 0, done.stderr
    (old,), (new,) = (saved / "findings").iterdir(), (saved / "new").iterdir()
    assert holds(*(json.loads((each / "finding.json").read_text()) for each in (new, old)))
    for name in ("repro.py", "report.md"):
        assert (new / name).read_text() == (old / name).read_text()


def test_workers_run_a_saved_suite_into_a_saved_store(saved):
    flags = ["--known", "known.json", "--store", "store.sqlite"]
    done = run(saved, "suite.yaml", PLANTED, *flags)
    assert done.verdicts == {"scaled_cos": "wrong", "short_cos": "pass", "linear": "pass"}
    assert done.status == 0
    compared = opcliff(saved, "compare", "store.sqlite", "store.sqlite")
    assert compared.returncode == 0 and "3 cases in both runs" in compared.stdout


@pytest.mark.parametrize(
    ("rules", "target"), [("rules.json", "torch_cpu_fp32"), ("findings", PLANTED)]
)
def test_workers_match_saved_rules(saved, rules, target):
    done = opcliff(saved, "lint", "file:model.py::make", "--target", target, "--rules", rules)
    assert done.returncode == 1 and "model.py:6" in done.stdout, done.stdout + done.stderr


def test_workers_serve_a_program_written_to_the_manual(saved):
    done = subprocess.run([sys.executable, "program.py"], cwd=saved, capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout.endswith("done\n"), done.stderr


@pytest.mark.parametrize("store", ["store.sqlite", "explained.sqlite"])
def test_saved_known_failures_cover_a_saved_run(saved, store):
    check = ["accept", store, "--check", "--known"]
    assert opcliff(saved, *check, "known.json").returncode == 0
    (saved / "none.json").write_text('{"format": 1, "cases": [], "findings": []}')
    assert opcliff(saved, *check, "none.json").returncode == 1
