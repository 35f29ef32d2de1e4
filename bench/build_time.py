"""Times a cold build of the engine at each git revision given, in turn, with no compiler cache."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
TOOLS = Path(sys.executable).parent


def build_revision(revision: str, folder: Path, **variables: str) -> float:
    """Unpacks it into the folder, and builds its engine. Gives the seconds of the build."""
    environment = os.environ | {"PATH": f"{TOOLS}{os.pathsep}{os.environ['PATH']}"} | variables
    archive = subprocess.check_output(["git", "archive", revision], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    began = time.perf_counter()
    for step in (
        ["--preset", "dev"],
        ["--build", "--preset", "dev", "--target", "opcliff-engine", "opcliff_crash"],
    ):
        subprocess.check_output([TOOLS / "cmake", *step], cwd=folder, env=environment)
    return time.perf_counter() - began


def measure(revision: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return build_revision(revision, Path(folder), CMAKE_CXX_COMPILER_LAUNCHER="")


if __name__ == "__main__":
    first = None
    for revision in sys.argv[1:] or ["HEAD"]:
        seconds = measure(revision)
        first = first or seconds
        print(f"{revision}: {seconds:.0f} s, or {seconds / first:.2f} of the first", flush=True)
