"""What goes wrong around a run: the error is clear, and nothing is lost."""

import os
import resource
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from kit import OPCLIFF, call, good_cases, opcliff, planted, run, tensor, write_suite


def rows_in(folder, *arguments):
    return opcliff(folder, "report", *arguments, "--format", "csv").stdout.count("\n") - 1


def test_two_runs_share_a_new_store_and_cache(tmp_path):
    suite = write_suite(tmp_path, good_cases(60))
    with ThreadPoolExecutor() as pool:
        runs = pool.map(
            lambda seed: opcliff(
                tmp_path, "run", suite, "--backends", "torch_cpu_fp32", "--seed", seed
            ),
            (1, 2),
        )
        assert [(done.returncode, "warning" in done.stderr) for done in runs] == [(0, False)] * 2
    assert rows_in(tmp_path, "--run", 1) == rows_in(tmp_path, "--run", 2) == 60


def with_size_limit(folder, limit, *arguments):
    """Runs a command for which the disk is full once a file has `limit` bytes."""
    return subprocess.run(
        [OPCLIFF, *map(str, arguments)],
        cwd=folder,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )


def test_a_full_disk_is_named_and_earlier_output_is_kept(tmp_path):
    suite, log, limit = write_suite(tmp_path, good_cases(40)), tmp_path / "log", 1 << 26
    arguments = ["run", suite, "--backends", "torch_cpu_fp32", "--out", log, "--append"]
    # The store is far from the limit, and the log has room for a few lines.
    log.touch()
    os.truncate(log, limit - 2000)
    done = with_size_limit(tmp_path, limit, *arguments)
    assert done.returncode == 2 and "log: File too large" in done.stderr
    assert 1 <= rows_in(tmp_path) < 40
    log.unlink()
    assert opcliff(tmp_path, *arguments, "--resume").returncode == 0 and rows_in(tmp_path) == 40

    (tmp_path / "report.html").write_text("yesterday")
    before = set(tmp_path.iterdir())
    limited = with_size_limit(tmp_path, 33_000, "report")
    assert limited.returncode == 2 and "report.html: File too large" in limited.stderr
    assert (tmp_path / "report.html").read_text() == "yesterday"
    assert set(tmp_path.iterdir()) == before


def test_every_path_may_have_spaces_accents_and_quotes(tmp_path):
    folder = tmp_path / "résumé d'été #1 100%"
    folder.mkdir()
    suite = write_suite(folder, [call("ça va", "sinh", tensor(3))], "ma suite é.json")
    backend, env = planted("host", "changing"), {"TMPDIR": str(folder)}
    store = ["--store", folder / "mes données?.sqlite"]
    assert run(folder, suite, backend, *store, env=env).verdicts == {"ça va": "wrong"}
    opcliff(folder, "explain", suite, "--backend", backend, "--findings", "à voir", *store, env=env)
    (script,) = folder.glob("à voir/*/repro.py")
    assert b"AssertionError" in subprocess.run([sys.executable, script], capture_output=True).stderr
    assert (
        "1 result, 1 finding" in opcliff(folder, "report", store[1], "--output", "où.html").stdout
    )


def test_a_read_only_folder_is_named_and_nothing_in_it_changes(tmp_path):
    suite = write_suite(tmp_path, good_cases(2))
    # Root may write anywhere, unless it gives up that right.
    bound = ["setpriv", "--bounding-set=-dac_override"] if os.getuid() == 0 else []
    if bound and not shutil.which("setpriv"):
        pytest.skip("cannot give up root's rights")

    def attempt(*arguments):
        command = [*bound, OPCLIFF, *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    tmp_path.chmod(0o555)
    try:
        ran = attempt("run", suite, "--backends", "torch_cpu_fp32")
        hunted = attempt("hunt", "--backends", "torch_cpu_fp32")
    finally:
        tmp_path.chmod(0o755)
    assert (ran.returncode, hunted.returncode) == (2, 2)
    assert ".opcliff" in ran.stderr and "Permission denied" in ran.stderr
    assert "write findings in" in hunted.stderr and "Permission denied" in hunted.stderr
    assert list(tmp_path.iterdir()) == [suite]
