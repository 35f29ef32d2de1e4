"""Whether the catalogue's small cases get the same verdicts with shortcuts as without.

python bench/shortcuts.py [--backend onnx_cpu_fp32] [--cases 300] [--seed 1] [VENV ...]

Each virtual environment needs torch and the backend. With none, this one is used.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from packing import CATALOG_SUITE
from throughput import OPCLIFF


def verdicts(suite: Path, backend: str, jobs: str, shortcuts: str) -> dict[str, str]:
    """Exits if the shortcuts give way, since the public path would be compared with itself."""
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder, "results.jsonl")
        flags = ["--jobs", jobs, "--no-cache", "--fail-on=none", "--results", results]
        done = subprocess.run(
            [OPCLIFF, "run", suite, "--backends", backend, *flags],
            cwd=folder,
            env=os.environ | {"OPCLIFF_SHORTCUTS": shortcuts},
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode != 0 or "warning: opcliff's shortcuts" in done.stderr:
            sys.exit(done.stderr)
        lines = map(json.loads, results.read_text().splitlines())
        return {result["case"]: result["verdict"] for result in lines}


def compare(on: dict[str, str], off: dict[str, str]) -> bool:
    cases = sorted(on.keys() | off.keys())
    differing = [case for case in cases if on.get(case) != off.get(case)]
    for case in differing:
        print(f"  {case}: {on.get(case)} with shortcuts, {off.get(case)} without")
    print(f"  {len(cases) - len(differing):,} of {len(cases):,} agree")
    print(f"  {dict(Counter(off.values()).most_common())}", flush=True)
    return not differing


def torch_version(python: Path | str) -> str:
    script = "import importlib.metadata as m; print(m.version('torch'))"
    return subprocess.check_output([python, "-c", script], text=True).strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("venvs", nargs="*", type=Path, default=[Path(sys.prefix)], metavar="VENV")
    parser.add_argument("--backend", default="onnx_cpu_fp32")
    parser.add_argument("--cases", default="300")
    parser.add_argument("--seed", default="1")
    parser.add_argument("--jobs", default="2")
    given = parser.parse_args()
    agree = True
    with tempfile.TemporaryDirectory() as folder:
        suite = Path(folder, "suite.yaml")
        subprocess.run([CATALOG_SUITE, suite, given.cases, given.seed], check=True)
        for venv in given.venvs:
            print(f"torch {torch_version(venv / 'bin' / 'python')}", flush=True)
            backend = f"{given.backend}@{venv.resolve()}"
            agree &= compare(*(verdicts(suite, backend, given.jobs, value) for value in "10"))
    sys.exit(0 if agree else 1)


if __name__ == "__main__":
    main()
