import os
import signal
import sqlite3
import subprocess
import time

import psutil
import pytest

from kit import OPCLIFF, call, good_cases, planted, read_lines, run, tensor, write_suite

METHODS = ["fork", "spawn"] if psutil.LINUX else ["spawn"]
FAULTS = {
    "abort": "tan",
    "segfault": "sinh",
    "exit": "cosh",
    "hang": "asinh",
    "hog": "atan",
    "flood": "erf",
}


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("method", METHODS)
def test_each_planted_death_gets_its_verdict_and_spares_the_rest(tmp_path, method):
    tests = good_cases(200)
    for place, (name, op) in enumerate(FAULTS.items()):
        tests.insert(7 + 33 * place, call(name, op, tensor(3)))
    marker = tmp_path / "hung"
    flags = ["--start-method", method, "--timeout-s", 10, "--memory-limit", "1G"]
    # Halving a pack takes many new workers, and each that is spawned imports torch.
    flags += ["--no-pack"] * (method == "spawn")
    done = run(tmp_path, tests, planted("deaths"), *flags, env={"PLANTED_HANG_MARKER": str(marker)})

    expected = {"abort": "crash", "segfault": "crash", "exit": "crash", "hang": "hang"}
    expected |= {"hog": "out_of_memory", "flood": "pass"} | {
        f"good_{i}": "pass" for i in range(200)
    }
    assert done.verdicts == expected
    assert done.status == 1
    assert (done["abort"]["signal"], done["abort"]["stage"]) == ("SIGABRT", "run")
    assert "planted assertion" in done["abort"]["stderr"]
    assert done["segfault"]["signal"] == "SIGSEGV"
    assert any("ffi_call" in frame or "ctypes" in frame for frame in done["segfault"]["backtrace"])
    assert any("deaths.py" in frame for frame in done["segfault"]["python_backtrace"])
    assert (done["exit"]["signal"], done["exit"]["exit_status"]) == (None, 0)
    assert any("_hang" in frame for frame in done["hang"]["python_backtrace"])
    assert all(is_gone(int(pid)) for pid in marker.read_text().split())
    assert done.stdout.startswith("crash")


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_stopped_run_leaves_no_child_and_resumes(tmp_path, sent, status):
    tests = good_cases(12)
    tests.insert(6, call("hang", "asinh", tensor(3)))
    suite, marker, scratch = write_suite(tmp_path, tests), tmp_path / "hung", tmp_path / "tmp"
    scratch.mkdir()
    (scratch / "tmp_of_someone_else.onnx").touch()
    flags = ["--no-pack", "--jobs", "1"]
    engine = subprocess.Popen(
        [
            OPCLIFF,
            "run",
            suite,
            "--backends",
            planted("deaths"),
            "--results",
            "first.jsonl",
            *flags,
        ],
        cwd=tmp_path,
        env=os.environ | {"PLANTED_HANG_MARKER": str(marker), "TMPDIR": str(scratch)},
        start_new_session=True,
    )
    wait_for(lambda: marker.exists() and marker.read_text())
    children = [child.pid for child in psutil.Process(engine.pid).children(recursive=True)]
    os.killpg(engine.pid, sent)
    assert engine.wait() == status
    assert len(children) >= 3
    wait_for(lambda: all(map(is_gone, children)))
    assert [path.name for path in scratch.iterdir()] == ["tmp_of_someone_else.onnx"]
    assert len(read_lines(tmp_path / "first.jsonl")) == 6

    # The first six are marked in the store, to show that they are taken from there.
    with sqlite3.connect(tmp_path / ".opcliff/store.sqlite") as store:
        assert store.execute("SELECT status FROM runs").fetchone()[0] != "complete"
        store.execute("UPDATE results SET json = json_set(json, '$.message', 'kept')")
    (tmp_path / "calm").touch()
    done = run(tmp_path, suite, planted("deaths"), "--resume", *flags)
    assert (done.status, len(done.results), set(done.verdicts.values())) == (0, 13, {"pass"})
    assert [r["case"] for r in done.results if r["message"] == "kept"] == [
        f"good_{i}" for i in range(6)
    ]


def test_the_reference_is_isolated_too(tmp_path):
    (tmp_path / "model.py").write_text(
        "import os, torch\nclass Dies(torch.nn.Module):\n    def forward(self, x): os.abort()\n"
    )
    dies = {"id": "dies", "op": {"type": "module", "path": "file:model.py::Dies"}}
    tests = [
        dies | {"in": [{"type": "tensor", "shape": [2], "dtype": "float32"}]},
        call("unknown", "no_such_operator", tensor(2)),
        call("rejected", "mm", tensor(2, 3), tensor(2, 3)),
        call("enormous", "relu", tensor(1 << 20, 1 << 19)),
        *good_cases(2),
    ]
    done = run(tmp_path, tests, "torch_cpu_fp32")
    assert [done.verdicts[name] for name in ("dies", "unknown", "rejected")] == ["invalid"] * 3
    assert done["dies"]["signal"] == "SIGABRT"
    assert "no_such_operator" in done["unknown"]["message"]
    assert (done.verdicts["enormous"], done.verdicts["good_1"]) == ("skipped", "pass")


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux has fork servers")
def test_a_run_survives_losing_its_fork_servers(tmp_path):
    tests = [call("hang", "asinh", tensor(3)), *good_cases(3)]
    marker = tmp_path / "hung"
    flags = ["--results", "r.jsonl", "--no-pack", "--jobs", "1", "--timeout-s", "3"]
    engine = subprocess.Popen(
        [OPCLIFF, "run", write_suite(tmp_path, tests), "--backends", planted("deaths"), *flags],
        cwd=tmp_path,
        env=os.environ | {"PLANTED_HANG_MARKER": str(marker)},
    )
    wait_for(lambda: marker.exists() and marker.read_text())
    for child in psutil.Process(engine.pid).children():
        if "boot.py" in " ".join(child.cmdline()) and str(child.pid) not in marker.read_text():
            child.kill()
    assert engine.wait() == 1
    assert [r["verdict"] for r in read_lines(tmp_path / "r.jsonl")] == ["hang"] + ["pass"] * 3
