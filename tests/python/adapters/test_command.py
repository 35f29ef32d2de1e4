import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import torch
from awkward import Awkward, assert_as_eager, awkward_inputs
from drive import load, make_adapter, run, run_repro

from opcliff.backends.command import RUNTIME
from opcliff.backends.command import process as command_process
from opcliff.backends.common import coreml_cache, coreml_support
from opcliff.torchkit.errors import ProgramDiedError, UnavailableError

pytest.importorskip("onnxscript")

RUNNER = shlex.join([sys.executable, str(Path(__file__).parents[3] / "examples/command/runner.py")])


def shell(script, *words):
    """A stand-in program. With no words, $1, $2 and $3 are the model, inputs and outputs."""
    return shlex.join(["sh", "-c", script, "sh", *words])


def run_sine(command):
    return run(make_adapter(RUNTIME, "onnx", command=command), torch.sin, [torch.ones(2)])


@pytest.mark.parametrize("drive", [run, run_repro])
def test_the_example_runs_awkward_onnx_models(drive):
    pytest.importorskip("onnxruntime")
    adapter, model = make_adapter(RUNTIME, "onnx", command=RUNNER), Awkward()
    assert_as_eager(drive(adapter, model, awkward_inputs()), model, awkward_inputs())


@pytest.mark.parametrize("drive", [run, run_repro])
def test_the_example_runs_a_delegated_pte(drive):
    pytest.importorskip("executorch")

    def model(image, scalar):
        return image + image, scalar * scalar

    inputs = [torch.randn(1, 3, 2, 2).to(memory_format=torch.channels_last), torch.randn(())]
    adapter = make_adapter(RUNTIME, "pte", command=RUNNER, delegate="cpu")
    assert_as_eager(drive(adapter, model, inputs), model, inputs)


def test_the_example_declines_what_its_runtime_lacks():
    pytest.importorskip("onnxruntime")
    image = torch.ones(1, 1, 2, 2, dtype=torch.float64)
    with pytest.raises(NotImplementedError, match="status 77"):
        run(make_adapter(RUNTIME, "onnx", command=RUNNER), lambda x: torch.conv2d(x, x), [image])


def test_words_are_substituted_without_a_shell_and_files_go(tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    script = 'echo "$3"; cp "$2/input_0.npy" "${1#to=}/output_0.npy"'
    [output] = run_sine(shell(script, "to={outputs}", "{inputs}", "$HOME {other}"))
    assert output.tolist() == [1, 1]
    assert capfd.readouterr().out == "$HOME {other}\n"
    assert not [*tmp_path.glob("command-*"), *tmp_path.glob("onnx-*")]


def test_each_run_starts_without_outputs(tmp_path):
    script = 'mkdir "$4" 2>/dev/null && cp "$2/input_0.npy" "$3/output_0.npy"; true'
    command = shell(script, "{model}", "{inputs}", "{outputs}", str(tmp_path / "once"))
    inputs = [torch.ones(2)]
    loaded = load(make_adapter(RUNTIME, "onnx", command=command), torch.sin, inputs)
    loaded.run(inputs)
    with pytest.raises(FileNotFoundError, match=r"output_0\.npy"):
        loaded.run(inputs)


def test_surplus_outputs_are_kept_and_corrupt_ones_named():
    assert len(run_sine(shell('for n in 0 1; do cp "$2"/* "$3/output_$n.npy"; done'))) == 2
    with pytest.raises(ValueError, match=r"output_0\.npy"):
        run_sine(shell('head -c 130 "$2/input_0.npy" > "$3/output_0.npy"'))


@pytest.mark.parametrize(("script", "status"), [("exit 3", 3), ("kill -TERM $$", -signal.SIGTERM)])
def test_a_failing_program_has_died(script, status):
    with pytest.raises(ProgramDiedError) as caught:
        run_sine(shell(script))
    assert caught.value.status == status


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs Linux and cc")
@pytest.mark.parametrize("folder", ["plain", "with space"])
def test_the_crash_library_is_preloaded_and_can_report(tmp_path, monkeypatch, folder):
    # A stand-in for the crash reporter, which writes its process group as soon as it is loaded.
    source = """
        #include <stdio.h>
        #include <stdlib.h>
        #include <unistd.h>
        __attribute__((constructor)) static void report(void) {
          dprintf(atoi(getenv("OPCLIFF_CRASH_FD")), "%d %s", getpgrp(), getenv("LD_PRELOAD"));
        }
    """
    library = tmp_path / "crash library.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", library], input=source, text=True)
    (tmp_path / folder).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / folder))
    with (tmp_path / "report").open("w") as report:
        monkeypatch.setenv("LD_PRELOAD", "libm.so.6")
        monkeypatch.setenv("OPCLIFF_CRASH_LIBRARY", str(library))
        monkeypatch.setenv("OPCLIFF_CRASH_FD", str(report.fileno()))
        with pytest.raises(ProgramDiedError):
            run_sine("false")
    assert (tmp_path / "report").read_text().startswith(f"{os.getpgrp()} libm.so.6:")


COPY = 'cp "$2/input_0.npy" "$3/output_0.npy"'
INSERTED = '[ -n "$DYLD_INSERT_LIBRARIES" ]'


@pytest.fixture
def dyld(monkeypatch):
    """Takes the macOS path. Each test's script is a stand-in for what the loader then does."""
    if sys.platform == "darwin":
        pytest.skip("the real loader would act on the variable")
    monkeypatch.setattr(command_process, "_USES_DYLD", True)
    monkeypatch.setenv("OPCLIFF_CRASH_LIBRARY", "reporter.dylib")


def test_a_program_that_dyld_would_end_for_the_reporter_runs(dyld):
    assert run_sine(shell(f"{INSERTED} && kill -KILL $$; {COPY}"))[0].tolist() == [1, 1]


@pytest.mark.parametrize("then", ["kill -KILL $$", COPY, "exit 77", "exec sleep 600"])
def test_with_dyld_a_second_run_adds_only_a_backtrace(dyld, then, tmp_path, monkeypatch, capfd):
    with (tmp_path / "report").open("w") as report:
        monkeypatch.setenv("OPCLIFF_CRASH_FD", str(report.fileno()))
        second = 'echo frames >&"$OPCLIFF_CRASH_FD"; echo second'
        script = f"if {INSERTED}; then {second}; {then}; else echo first; exit 3; fi"
        with pytest.raises(ProgramDiedError) as caught:
            run_sine(shlex.join(["bash", "-c", script, "bash"]))
    assert caught.value.status == 3 and capfd.readouterr().out == "first\n"
    assert (tmp_path / "report").read_text() == "frames\n"


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs Linux and cc")
def test_a_sanitized_program_survives_the_preload(tmp_path, monkeypatch):
    def build(name, source, *flags):
        arguments = ["cc", *flags, "-xc", "-", "-o", tmp_path / name]
        return subprocess.run(arguments, input=source, text=True).returncode == 0

    if not build("program", "int main(void) { return 77; }", "-fsanitize=address"):
        pytest.skip("needs AddressSanitizer")
    assert build("stand_in.so", "int reporter;", "-shared", "-fPIC")
    monkeypatch.setenv("OPCLIFF_CRASH_LIBRARY", str(tmp_path / "stand_in.so"))
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")
    with pytest.raises(NotImplementedError, match="status 77"):
        run_sine(shlex.quote(str(tmp_path / "program")))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("", "name the program"),
        ("no-such-runner", "was not found"),
        (shlex.quote(__file__), "is not executable"),
        ("'open", "cannot split"),
    ],
)
def test_a_bad_command_is_unavailable(command, message):
    with pytest.raises(UnavailableError, match=message):
        make_adapter(RUNTIME, "onnx", command=command).probe()


def test_an_unknown_delegate_is_unavailable():
    with pytest.raises(UnavailableError, match='unknown delegate "gpu"'):
        make_adapter(RUNTIME, "pte", command="true", delegate="gpu")


@pytest.mark.parametrize("home", [None, "theirs"])
def test_a_program_keeps_its_home_when_the_worker_has_a_private_one(home, monkeypatch, capfd):
    monkeypatch.setattr(coreml_support, "can_predict", lambda: True)
    if home:
        monkeypatch.setenv("CFFIXED_USER_HOME", home)
    coreml_cache.make_private()
    run_sine(shell(f'echo "${{CFFIXED_USER_HOME-None}}"; {COPY}'))
    assert capfd.readouterr().out == f"{home}\n" and os.environ["CFFIXED_USER_HOME"] != home
