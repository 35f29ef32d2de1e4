"""`opcliff selftest`, on this installation and on copies that are broken on purpose."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import opcliff

PACKAGE = Path(opcliff.__file__).parent
SECRET = "hunter2-sesame"


def selftest(folder, *arguments, package=PACKAGE, **variables):
    done = subprocess.run(
        [package / "_native" / "opcliff-engine", "selftest", *arguments],
        cwd=folder,
        env=os.environ | {"OPCLIFF_PYTHON": sys.executable} | variables,
        capture_output=True,
        text=True,
        check=False,
    )
    text = (folder / "opcliff-selftest.json").read_text()
    return done, {check["name"]: check for check in json.loads(text)["checks"]}, text


def test_a_broken_backend_fails_alone_and_its_cause_keeps_no_secret(tmp_path):
    # A stand-in for a damaged installation.
    (tmp_path / "onnxruntime.py").write_text(
        "import os\nraise ImportError(f'no libonnx in {__file__} for {os.environ[\"MY_TOKEN\"]}')"
    )
    done, checks, text = selftest(
        tmp_path,
        "--backends=torch_cpu_fp32,onnx_cpu_fp32",
        PYTHONPATH=str(tmp_path),
        MY_TOKEN=SECRET,
    )
    assert done.returncode == 1
    assert "no libonnx" in done.stdout
    broken = checks.pop("onnx_cpu_fp32")
    assert (broken["state"], "no libonnx" in broken["message"]) == ("failed", True)
    assert {name: check["state"] for name, check in checks.items()} == dict.fromkeys(
        [
            "shared memory",
            "isolation",
            "backtraces",
            "time limit",
            "memory limit",
            "giant inputs",
            "torch_cpu_fp32",
        ],
        "ok",
    )
    assert SECRET not in text
    assert str(tmp_path) not in text
    assert str(PACKAGE) not in text


def test_a_damaged_crash_library_is_named(tmp_path):
    package = shutil.copytree(PACKAGE, tmp_path / "copy" / "opcliff")
    (package / "_native" / "libopcliff_crash.so").write_text("not a library")
    done, checks, _ = selftest(tmp_path, "--backends=torch_cpu_fp32", package=package)
    assert done.returncode == 1
    failed = [check["message"] for check in checks.values() if check["state"] == "failed"]
    assert "libopcliff_crash.so" in failed[0]
