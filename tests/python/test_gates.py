"""compare, known failures, and merge."""

import json
import sqlite3

import pytest

from kit import call, good_cases, opcliff, planted, read_lines, run, tensor

CHANGING = planted("host", "changing")
CASES = [call(op, op, tensor(3)) for op in ("sin", "sinh", "cos", "tan", "exp", "abs")]
RELEASE_2 = {"PLANTED_RELEASE": "2"}


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("releases")
    run(folder, CASES, CHANGING, "--store", "old", "--repeats", 5)
    run(folder, CASES, CHANGING, "--store", "new", "--repeats", 5, env=RELEASE_2)
    return folder


def test_compare_names_each_kind_of_change(releases):
    done = opcliff(releases, "compare", "old", "new", "--format", "json", "--slowdown", 10)
    (backend,) = json.loads(done.stdout)["backends"]
    assert {change["case"]: change["kind"] for change in backend["changes"]} == {
        "sin": "new_fault",
        "cos": "lost_support",
        "exp": "slower",
        "sinh": "fixed",
    }
    assert backend["environment"] == [
        {"key": "own_variables.PLANTED_RELEASE", "old": "", "new": "2"}
    ]
    assert done.returncode == 1
    assert opcliff(releases, "compare", "old", "new", "--fail-on", "none").returncode == 0
    same = opcliff(releases, "compare", "old", "old")
    assert (same.returncode, same.stdout.splitlines()[-1]) == (0, "nothing changed")


def test_fault_e_stands_beside_the_difference_between_the_hosts(tmp_path):
    for host in "physical", "virtual":
        flags = ["--test-ids", "e_*", "--store", "nightly"]
        run(tmp_path, "five-faults", planted("host"), *flags, env={"PLANTED_HOST": host})
    done = opcliff(tmp_path, "compare", "nightly", "nightly")
    _, difference, fault, *_ = (" ".join(line.split()) for line in done.stdout.splitlines())
    assert difference == "environment own_variables.PLANTED_HOST: physical -> virtual"
    assert fault.startswith("new fault e_small_delegated_model: pass -> crash; SIGSEGV")
    assert "bind_model_inputs" in fault and done.returncode == 1


def test_only_new_failures_fail_and_the_fixed_are_named(releases):
    known = releases / "known.json"
    assert opcliff(releases, "accept", "old", "--known", known).returncode == 0
    content = json.loads(known.read_text())
    assert [entry["case"] for entry in content["cases"]] == ["sinh", "tan"]
    content["cases"][1]["ticket"] = "ACME-7"
    content["cases"].append({"backend": "elsewhere", "case": "sinh", "verdict": "crash"})
    known.write_text(json.dumps(content))

    same = run(releases, CASES, CHANGING, "--known", known)
    assert (same.status, same.stdout.splitlines()[-1]) == (0, "2 known failures, 0 new, 0 fixed")
    later = run(releases, CASES, CHANGING, "--known", known, env=RELEASE_2)
    assert later.status == 1 and f"fixed  {CHANGING}  sinh\n" in later.stdout

    assert opcliff(releases, "accept", "--known", known, "--check").returncode == 1
    assert json.loads(known.read_text()) == content
    opcliff(releases, "accept", "--known", known)
    entries = json.loads(known.read_text())["cases"]
    assert [(entry["case"], entry.get("ticket")) for entry in entries] == [
        ("sinh", None),
        ("sin", None),
        ("tan", "ACME-7"),
    ]
    assert opcliff(releases, "accept", "--known", known, "--check").returncode == 0


def test_a_damaged_known_file_is_refused_and_kept(releases):
    (releases / "bad.json").write_text("<<<<<<< HEAD\n{}")
    done = opcliff(releases, "accept", "old", "--known", "bad.json")
    assert done.returncode == 2 and "bad.json is not a known-failures file" in done.stderr
    assert (releases / "bad.json").read_text() == "<<<<<<< HEAD\n{}"


def test_merged_shards_equal_an_unsharded_run(tmp_path):
    def table(store):
        return opcliff(tmp_path, "report", store, "--format", "csv").stdout

    tests = CASES + good_cases(5)
    run(tmp_path, tests, CHANGING, "--store", "whole")
    for shard in 1, 2:
        run(tmp_path, tests, CHANGING, "--store", shard, "--shard", f"{shard}/2")
    done = opcliff(tmp_path, "merge", 2, 1, 2, "--store", "merged", "--results", "merged.jsonl")
    assert (done.returncode, done.stderr) == (0, "")
    assert table("merged") == table("whole") and len(read_lines(tmp_path / "merged.jsonl")) == 11
    assert "shard 2/2 is missing" in opcliff(tmp_path, "merge", 1, "--store", "part").stderr
    assert "<error " in opcliff(tmp_path, "report", "part", "--format", "junit").stdout


@pytest.mark.long
def test_shards_of_a_hunt_merge_and_its_findings_become_known(tmp_path):
    def hunt(*flags, env=None):
        ops = ["--ops", "aten::sin.default,aten::sinh.default", "--cases", 6]
        return opcliff(tmp_path, "hunt", "--backends", CHANGING, *ops, *flags, env=env)

    for shard in 1, 2:
        hunt("--store", shard, "--shard", f"{shard}/2", "--findings", f"found{shard}")
    opcliff(tmp_path, "merge", 1, 2, "--store", "merged", "--findings", "all")
    (folder,) = (tmp_path / "all").iterdir()
    (original,) = tmp_path.glob(f"found?/{folder.name}")
    assert {f.name: f.read_bytes() for f in folder.iterdir()} == {
        f.name: f.read_bytes() for f in original.iterdir()
    }

    opcliff(tmp_path, "accept", "merged", "--known", "known.json")
    again = hunt("--known", "known.json")
    assert again.returncode == 0 and "still there: 1 known fault" in again.stdout
    later = hunt("--known", "known.json", env=RELEASE_2)
    assert later.returncode == 1 and f"known:{folder.name}" in later.stdout
    assert "1 new, 1 fixed" in opcliff(tmp_path, "accept", "--known", "known.json").stdout


def test_a_store_of_version_1_is_read_unchanged_and_migrated_when_written(releases, tmp_path):
    path = tmp_path / "first"
    path.write_bytes((releases / "old").read_bytes())
    database = sqlite3.connect(path)
    database.executescript("DROP TABLE finding_files; PRAGMA user_version = 1")
    database.close()
    before = path.read_bytes()
    table = opcliff(tmp_path, "report", path, "--format", "csv").stdout
    assert (table.count("\n"), path.read_bytes()) == (7, before)
    assert opcliff(tmp_path, "merge", releases / "new", "--store", path).returncode == 0
    assert opcliff(tmp_path, "report", path, "--format", "csv", "--run", 1).stdout == table


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "there is no store"),
        ("", "is empty"),
        ("hello", "neither a store"),
        ('{"a": 1}\n', "given:1:"),
    ],
)
def test_what_is_no_store_is_refused(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "given").write_text(content)
    for command in (
        ["report", "given"],
        ["compare", "given", "given"],
        ["merge", "given", "--store", "out"],
    ):
        done = opcliff(tmp_path, *command)
        assert done.returncode == 2 and cause in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["given"] * (content is not None)
