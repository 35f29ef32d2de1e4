import json
import os
import pty
import re
import shutil
import sqlite3
import subprocess
import sys

import pytest

from kit import (
    OPCLIFF,
    ROOT,
    call,
    environment_without,
    good_cases,
    opcliff,
    planted,
    run,
    tensor,
    write_suite,
)

GOOD = (
    "tests:\n  - id: a\n    op: aten::abs\n    in: [{type: tensor, shape: [2], dtype: float32}]\n"
)


@pytest.mark.parametrize(
    ("suite", "flags", "words"),
    [
        (GOOD.replace("float32", "flaot32"), [], ["s.yaml:4:", 'did you mean "float32"']),
        (GOOD.replace("[2]", "[2"), [], ["s.yaml:4:"]),
        ("tests: []", [], ["nothing to run"]),
        (GOOD, ["--backends", "onnx_cpu_fp23"], ['did you mean "onnx_cpu_fp32"']),
        (GOOD, ["--backends", "onnx_cpu_fp32[optimisation=none]"], ['did you mean "optimization"']),
        (GOOD, ["--backends", "file:gone.py::compile"], ["gone.py"]),
        (GOOD, ["--backends", "file:broken.py::compile"], ["not available", "no_such_module"]),
        (GOOD, ["--backends", "torch_cpu_fp32@nowhere"], ["no Python at nowhere"]),
        (GOOD, ["--test-ids", "b"], ['"b"']),
        (GOOD, ["--jbos", "2"], ['did you mean "--jobs"']),
        (GOOD, ["--jobs", "0"], ["--jobs takes"]),
        (GOOD, ["--memory-limit", "lots"], ["like 512M"]),
        (GOOD, ["--fail-on", "worng"], ['did you mean "wrong"']),
        (GOOD, ["--shard", "0/2"], ["I/N"]),
        (GOOD, ["--store", "s.yaml"], ["would overwrite an input"]),
        (GOOD, ["--store", "broken.py"], ["broken.py", "not a database"]),
    ],
)
def test_bad_input_names_its_cause_and_overwrites_nothing(tmp_path, suite, flags, words):
    files = {"s.yaml": suite, "results": "precious", "out": "precious"}
    files["broken.py"] = "import no_such_module\ndef compile(program): ...\n"
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    backends = [] if "--backends" in flags else ["--backends", "torch_cpu_fp32"]
    done = opcliff(
        tmp_path, "run", "s.yaml", "--results", "results", "--out", "out", *backends, *flags
    )
    assert done.returncode == 2
    assert all(word in done.stderr for word in words), done.stderr
    assert {name: (tmp_path / name).read_text() for name in files} == files


def test_validate_yaml_knows_operators(tmp_path):
    (tmp_path / "good.yaml").write_bytes(b"\xef\xbb\xbf" + GOOD.replace("\n", "\r\n").encode())
    (tmp_path / "bad.yaml").write_text(GOOD.replace("abs", "sigmiod"))
    good, bad = (opcliff(tmp_path, "validate-yaml", f"{name}.yaml") for name in ("good", "bad"))
    assert (good.returncode, good.stdout + good.stderr) == (0, "")
    assert bad.returncode == 2
    assert (
        'bad.yaml:3:9: unknown operator "aten::sigmiod"; did you mean "aten::sigmoid"?'
        in bad.stderr
    )
    assert opcliff(tmp_path, "list-tests", "good.yaml").stdout == "a\n"


def test_the_cache_answers_only_the_same_question(tmp_path):
    def cached(tests, *flags, **options):
        done = run(tmp_path, tests, "torch_cpu_fp32", *flags, **options)
        return {result["case"] for result in done.results if result["cached"]}

    tests = good_cases(2)
    assert cached(tests) == set()
    assert cached([tests[0], call("good_1", "abs", tensor(9))]) == {"good_0"}
    assert cached(tests, "--no-cache") == cached(tests, "--seed", 1) == set()
    assert cached(tests, env={"ATEN_CPU_CAPABILITY": "default"}) == set()


def test_a_custom_backend_is_never_cached_and_may_live_anywhere(tmp_path):
    folder = tmp_path / "mes modèles"
    folder.mkdir()
    (folder / "helper.py").write_text("OFFSET = 0\n")
    source = "import helper\ndef compile(p): return lambda x: p.module()(x) + helper.OFFSET\n"
    (folder / "acme é.py").write_text(source)
    assert run(folder, good_cases(1), "file:acme é.py::compile").results[0]["verdict"] == "pass"
    (folder / "helper.py").write_text("OFFSET = 100\n")
    (result,) = run(folder, good_cases(1), "file:acme é.py::compile").results
    assert (result["verdict"], result["backend"]) == ("wrong", "file:acme é.py::compile")


def test_an_entry_point_is_a_backend(tmp_path):
    (tmp_path / "acme_backend.py").write_text("def compile(program): return program.module()\n")
    (info := tmp_path / "acme-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: acme\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[opcliff.backends]\nacme = acme_backend:compile\n")
    done = run(tmp_path, good_cases(1), "acme", env={"PYTHONPATH": str(tmp_path)})
    assert done["good_0", "acme"]["verdict"] == "pass"


def test_exit_status_follows_fail_on_and_needs_a_comparison(tmp_path):
    declined = [call("sin", "sin", tensor(2))]
    backend = planted("deaths", "picky")
    done = run(tmp_path, declined, backend)
    assert (done.status, "nothing was compared" in done.stdout) == (1, True)
    assert run(tmp_path, declined, backend, "--fail-on", "none").status == 0
    assert (
        run(tmp_path, declined + good_cases(1), backend, "--fail-on", "unsupported;hang").status
        == 1
    )


def test_shards_share_out_a_suite_and_a_store_keeps_the_environment(tmp_path):
    shards = [run(tmp_path, good_cases(5), "torch_cpu_fp32", "--shard", f"{i}/2") for i in (1, 2)]
    assert sorted(r["case"] for shard in shards for r in shard.results) == [
        f"good_{i}" for i in range(5)
    ]
    with sqlite3.connect(tmp_path / ".opcliff/store.sqlite") as store:
        assert store.execute("PRAGMA user_version").fetchone() == (2,)
        environment = json.loads(store.execute("SELECT json FROM environments").fetchone()[0])
    assert environment["host"].keys() >= {"os", "cpu", "virtual"}
    assert environment["packages"].keys() >= {"python", "torch"}


def test_verbose_shows_each_worker_and_pack(tmp_path):
    done = run(tmp_path, good_cases(5), planted("float64"), "--verbose")
    started, ended = (
        set(re.findall(rf"worker (\d+) {what}", done.stderr)) for what in ("started", "ended")
    )
    assert started and started == ended
    assert re.search(r"pack of \d+ on file:.*: built", done.stderr)
    assert "worker" not in done.stdout


def test_a_terminal_gets_a_bar_and_a_log_does_not(tmp_path):
    command = [
        OPCLIFF,
        "run",
        write_suite(tmp_path, good_cases(2)),
        "--backends",
        "torch_cpu_fp32",
        "--no-cache",
    ]
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        command, cwd=tmp_path, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ) as engine:
        first = os.read(ours, 4096).decode()
        engine.terminate()
    assert first.startswith("\r░") and "0/2" in first
    assert b"\r" not in subprocess.run(command, cwd=tmp_path, capture_output=True).stderr


def test_backends_lists_what_runs_and_why_the_rest_does_not(tmp_path):
    available, missing = opcliff(tmp_path, "backends").stdout.split("Not available")
    assert "onnx_cpu_fp32" in available and "onnxruntime 1." in available
    assert ("torch_mps_fp32" if sys.platform == "linux" else "torch_cuda_fp32") in missing
    assert "optimization=all" in opcliff(tmp_path, "backends", "onnx_cpu_fp32").stdout
    names = opcliff(tmp_path, "list-presets").stdout.split()
    assert names == sorted(names) and "torch_cpu_fp16" in names


def test_a_backend_runs_under_another_python(tmp_path):
    environment_without(tmp_path / "other", "onnxruntime")
    done = run(tmp_path, good_cases(1), "torch_cpu_fp32,torch_cpu_fp32@old", "--env", "old=other")
    assert done["good_0", "torch_cpu_fp32@old"]["verdict"] == "pass"
    refused = opcliff(tmp_path, "run", "demo", "--backends", "onnx_cpu_fp32@other")
    assert (refused.returncode, "pip install onnxruntime" in refused.stderr) == (2, True)


def test_a_command_backend_runs_and_its_crash_has_native_frames(tmp_path):
    shutil.copy(ROOT / "examples/command/runner.py", tmp_path)
    kernels = ROOT / "build/dev/libplanted_kernels.so"
    (tmp_path / "dies.py").write_text(
        f"import ctypes; ctypes.CDLL({str(kernels)!r}).planted_execute(None)"
    )
    good, bad = (
        f"command_onnx_fp32[command={sys.executable} {name}.py]" for name in ("runner", "dies")
    )
    done = run(tmp_path, good_cases(1), f"{good},{bad}")
    assert done["good_0", good]["verdict"] == "pass"
    assert done["good_0", bad]["signal"] == "SIGSEGV"
    assert "bind_model_inputs" in done["good_0", bad]["backtrace"][0]


def test_a_wheel_carries_its_libraries_and_runs_from_another_folder(tmp_path):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    # With CMake's name for the compiler, and a folder beside build/dev, ccache has every object.
    environment = {"CXX": "c++"} | os.environ
    build = ["wheel", "--no-deps", "-C", "build-dir=build/wheel", "-w", tmp_path, ROOT]
    subprocess.run([*pip, *build], env=environment, check=True)
    (wheel,) = tmp_path.glob("*.whl")
    subprocess.run([*pip, "install", "--no-deps", "--target", tmp_path / "site", wheel], check=True)
    engine = tmp_path / "site/opcliff/_native/opcliff-engine"
    done = subprocess.run(
        [engine, "run", "demo", "--backends", "torch_cpu_fp32"],
        cwd=tmp_path,
        env=os.environ | {"OPCLIFF_PYTHON": sys.executable},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, " pass in " in done.stdout) == (0, True), done.stderr
    if sys.platform == "linux":
        linked = subprocess.run(["ldd", engine], capture_output=True, text=True).stdout.splitlines()
        ours = [
            line
            for line in linked
            if any(name in line for name in ("yaml", "sqlite", "fmt", "hwy"))
        ]
        assert all(str(engine.parent) in line for line in ours)
