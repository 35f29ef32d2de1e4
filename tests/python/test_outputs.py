"""No command loses an input, or hides that it could not write."""

import json
import os
import resource
import subprocess
import sys
import xml.etree.ElementTree as ET

import pytest

from kit import OPCLIFF, call, good_cases, opcliff, read_lines, run, tensor, write_suite

BACKEND = "file:b.py::compile"
RUN = ["run", "suite.json", "--backends", BACKEND]
LINT = ["lint", "file:model::make", "--target", "onnx_cpu_fp32"]


def result_line(case, verdict, **more):
    line = {"case": case, "backend": "b", "verdict": verdict, "stage": "compare", "message": "why"}
    line |= dict.fromkeys(["signal", "exit_status", "mismatch"]) | {"stderr": "", "placement": {}}
    line |= {"backtrace": [], "python_backtrace": [], "ops": ["aten::abs"], "noise_units": 0}
    return json.dumps(line | {"packed": 1, "cached": False} | more) + "\n"


@pytest.fixture
def inputs(tmp_path):
    module = {"name": "y", "module": {"path": "file:layer::Net"}, "args": []}
    write_suite(tmp_path, [{"id": "a", "graph": [module]}], "part.json")
    (tmp_path / "suite.json").write_text('{"include": "part.json"}')
    (tmp_path / "b.py").write_text("def compile(program):\n    return program.module()\n")
    for name in "layer", "model", "helper.py", "settings", "rules", "key.pem":
        (tmp_path / name).write_text("{}")
    (tmp_path / "results").write_text(result_line("a", "pass"))
    (tmp_path / "known").write_text('{"format": 1, "cases": []}')
    (tmp_path / "found" / "f").mkdir(parents=True)
    (tmp_path / "found" / "f" / "finding.json").write_text("{}")
    (tmp_path / "link").symlink_to("settings")
    os.link(tmp_path / "results", tmp_path / "twin")
    return tmp_path


@pytest.mark.parametrize(
    "command",
    [
        [*RUN, "--results", "b.py"],
        [*RUN, "--results", "helper.py"],
        [*RUN, "--out", "layer"],
        [*RUN, "--backend-overrides-file", "settings", "--results", "link"],
        [*RUN, "--tls-key", "key.pem", "--results", "key.pem"],
        [*RUN, "--store", "s", "--results", "s-wal"],
        [*RUN, "--results", ".opcliff/cache.sqlite"],
        ["explain", "suite.json", "--backend", BACKEND, "--results", "part.json"],
        ["hunt", "--backends", "file:model::compile", "--results", "model"],
        ["check", "file:model::make", "--backends", BACKEND, "--results", "model"],
        ["harvest", "file:model::make", "--output", "model"],
        [*LINT, "--rules", "rules", "--fix", "rules"],
        [*LINT, "--rules", "found", "--results", "found/f/finding.json"],
        ["report", "results", "--output", "twin"],
        ["report", "results", "--known", "known", "--output", "known"],
        ["compare", "results", "results", "--output", "twin"],
    ],
    ids=" ".join,
)
def test_no_output_may_be_an_input(inputs, command):
    def contents():
        return {path: path.read_bytes() for path in inputs.rglob("*") if path.is_file()}

    before = contents()
    done = opcliff(inputs, *command)
    assert done.returncode == 2 and "would overwrite" in done.stderr
    assert contents() == before


@pytest.mark.parametrize(
    "command", [["report", "results", "--format", "junit"], ["list-tests", "demo"], ["--help"]]
)
def test_standard_output_that_is_lost_is_an_error(inputs, command):
    with open(inputs / "printed", "w") as printed:
        done = subprocess.run(
            [OPCLIFF, *command],
            cwd=inputs,
            stdout=printed,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10)),
        )
    assert done.returncode == 2 and b"standard output: File too large" in done.stderr


def test_an_output_that_is_also_standard_output_is_added_to(inputs):
    (inputs / "log").write_text("earlier\n")
    with open(inputs / "log", "a") as log:
        command = [OPCLIFF, "report", "results", "--format", "csv", "--output", "log"]
        subprocess.run(command, cwd=inputs, stdout=log, check=True)
    assert (inputs / "log").read_text().startswith("earlier\ncase,backend")


def test_ids_are_listed_one_to_a_line_whatever_they_hold(tmp_path):
    ids = ["two\nlines", "clear\x1b[2J", "warning: é"]
    suite = write_suite(tmp_path, [call(each, "neg", tensor(1)) for each in ids])
    listed = opcliff(tmp_path, "list-tests", suite).stdout
    assert listed == "two\\nlines\nclear\\x1b[2J\nwarning: é\n"
    exact = opcliff(tmp_path, "list-tests", suite, "--json").stdout
    assert list(map(json.loads, exact.splitlines())) == ids


def test_a_folders_name_works_in_any_locale_or_is_named(tmp_path):
    (tmp_path / "é").mkdir()
    (tmp_path / "é" / "b.py").write_text("def compile(program):\n    return program.module()\n")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert run(tmp_path, good_cases(1), "file:é/b.py::compile", env=ascii_only).status == 0
    done = opcliff(tmp_path, "backends", os.fsdecode(b"file:\xe9/b.py::compile"))
    assert done.returncode == 2 and r'"file:\xe9/b.py::compile" is not UTF-8' in done.stderr


def test_a_title_is_never_taken_for_the_scripts_encoding(tmp_path):
    (tmp_path / "b.py").write_text(
        "def decoding(program):\n    return lambda x: program.module()(x) + 1\n"
    )
    suite = write_suite(tmp_path, [call("a", "neg", tensor(2))])
    opcliff(tmp_path, "explain", suite, "--backend", "file:b.py::decoding", "--budget", "1s")
    (script,) = tmp_path.glob("findings/*/repro.py")
    assert b"AssertionError" in subprocess.run([sys.executable, script], capture_output=True).stderr


def junit_of(folder, text, encoding="utf-8"):
    (folder / "lines").write_text(text, encoding)
    return ET.fromstring(opcliff(folder, "report", "lines", "--format", "junit").stdout)


def test_junit_is_not_green_for_a_run_that_is_cut_or_compared_nothing(tmp_path):
    good = result_line("a", "pass")
    assert junit_of(tmp_path, good, "utf-16").get("errors") == "0"
    assert junit_of(tmp_path, good + good[:30] + "\n\n").get("errors") == "1"
    assert junit_of(tmp_path, result_line("a", "inconclusive")).get("errors") == "1"
    assert opcliff(tmp_path, "accept", "lines", "--known", "known").returncode == 0
    assert opcliff(tmp_path, "accept", "lines", "--known", "known", "--check").returncode == 1


def test_every_format_shows_a_rate_and_an_inconclusive_case(tmp_path):
    lines = result_line("a", "pass") + result_line("b", "inconclusive")
    junit = junit_of(tmp_path, lines + result_line("c", "crash", rate=[2, 9]))
    assert set(junit.attrib) == {"name", "tests", "failures", "errors"}, "as junit-10.xsd allows"
    assert junit.find("testsuite").get("skipped") == str(len(junit.findall(".//skipped")))
    assert junit.find(".//skipped").get("message") == "inconclusive: why"
    assert junit.find(".//failure").get("message") == "crash: in 2 of 9 runs: why"
    markdown = opcliff(tmp_path, "report", "lines", "--format", "markdown").stdout
    assert "## Inconclusive" in markdown and "in 2 of 9 runs" in markdown
    assert opcliff(tmp_path, "report", "lines", "--format", "csv").stdout.endswith(",2 of 9\n")


def test_resuming_under_a_longer_timeout_runs_only_the_hang_again(tmp_path):
    (tmp_path / "b.py").write_text(
        "import os, time\ndef compile(program):\n"
        "    with open('calls', 'a') as log: log.write('1\\n')\n"
        "    if 'abs' in str(program.graph) and not os.path.exists('calm'): time.sleep(600)\n"
        "    return program.module()\n"
    )
    first = run(tmp_path, good_cases(2), BACKEND, "--no-pack", "--timeout-s", 4)
    assert first.verdicts == {"good_0": "pass", "good_1": "hang"}
    (tmp_path / "calm").touch()
    (tmp_path / "calls").unlink()
    assert run(tmp_path, good_cases(2), BACKEND, "--no-pack", "--resume").status == 0
    assert len(read_lines(tmp_path / "calls")) == 1
