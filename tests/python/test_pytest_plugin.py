import subprocess
import sys

from kit import call, good_cases, planted, tensor, write_suite


def test_a_crash_fails_one_test_of_a_collected_suite(tmp_path):
    crashing = call("linear", "linear", tensor(2, 3), tensor(4, 3))
    write_suite(tmp_path, [crashing, *good_cases(3)], "layers.opcliff.json")

    def pytest(*flags):
        command = [sys.executable, "-m", "pytest", "-q", *flags]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout

    output = pytest("--opcliff-backends", planted("five"))
    assert "1 failed, 3 passed" in output and "SIGSEGV" in output and "opcliff explain" in output
    assert "1 skipped" in pytest()


def test_a_repeated_id_fails_if_either_case_does(tmp_path):
    twins = [call("twin", "linear", tensor(2, 3), tensor(4, 3)), call("twin", "relu", tensor(2))]
    write_suite(tmp_path, twins, "twins.opcliff.json")
    command = [sys.executable, "-m", "pytest", "-q", "--opcliff-backends", planted("five")]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1 and "SIGSEGV" in done.stdout


def test_a_failing_pack_fails_each_of_its_cases(tmp_path):
    cases = [call("a+b", "sin", tensor(3)), *good_cases(2), call("c", "cos", tensor(3))]
    write_suite(tmp_path, cases, "pack.opcliff.json")
    command = [sys.executable, "-m", "pytest", "-q", "-o", "opcliff_flags=--jobs 1"]
    command += ["--opcliff-backends", planted("deaths", "only_together")]
    for flags, counts in ([], "2 failed, 2 passed"), (["-o", "opcliff_fail_on=wrong"], "2 skipped"):
        done = subprocess.run(command + flags, cwd=tmp_path, capture_output=True, text=True)
        assert counts in done.stdout


def test_a_session_that_compared_nothing_fails_and_odd_ids_are_kept(tmp_path):
    (tmp_path / "b.py").write_text("def compile(program):\n    raise NotImplementedError('all')\n")
    cases = [call(id, "neg", tensor(2)) for id in ("two\nlines", "warning: x")]
    write_suite(tmp_path, cases, "odd.opcliff.json")
    command = [sys.executable, "-m", "pytest", "-q", "--opcliff-backends", "file:b.py::compile"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1 and "2 skipped" in done.stdout
    assert "nothing was compared on file:b.py::compile" in done.stdout
