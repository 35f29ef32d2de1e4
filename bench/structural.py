"""Hunts on the planted optimiser, and counts how many of its structural faults get a finding.

The faults were written without a look at the generators. To keep that so, this prints no fault's
name. The files stay under build/structural.
"""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[1]
PLANTED = ROOT / "tests" / "python" / "planted"
FOLDER = ROOT / "build" / "structural"
OPCLIFF = str(Path(sys.executable).with_name("opcliff"))
#: The planted optimiser with one fault, or none.
ONE_FAULT = """\
import os
import sys
from typing import Literal

sys.path.insert(0, {planted!r})
import optimiser


def compile(program, *, only: Literal{names!r} = "none"):
    os.environ["PLANTED_ONLY"] = only
    return optimiser.compile(program)
"""


def tests_in(path: Path) -> list[dict]:
    return yaml.safe_load(path.read_text())["tests"]


def faults_shown(planted: Path, names: list[str]) -> dict[str, set[str]]:
    """For each finding, the faults that make its case wrong, each by itself."""
    cases = sorted(FOLDER.glob("findings/*/case.yaml"))
    tests = [tests_in(path)[0] | {"id": path.parent.name} for path in cases]
    (FOLDER / "found.yaml").write_text(
        yaml.safe_dump({"version": 2, "tests": tests}, sort_keys=False)
    )
    (FOLDER / "one.py").write_text(ONE_FAULT.format(planted=str(planted), names=["none", *names]))
    backends = {f"file:one.py::compile[only={name}]": name for name in ["none", *names]}
    command = [OPCLIFF, "run", "found.yaml", "--backends", ",".join(backends), "--no-cache"]
    command += ["--fail-on", "none", "--results", "shown.jsonl"]
    subprocess.run(command, cwd=FOLDER, check=True, capture_output=True)
    shown = {test["id"]: set() for test in tests}
    for result in map(json.loads, (FOLDER / "shown.jsonl").read_text().splitlines()):
        if result["verdict"] == "wrong" and result["case"] in shown:
            shown[result["case"]].add(backends[result["backend"]])
    return shown


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", default="10m")
    parser.add_argument("--seed", default="1")
    parser.add_argument(
        "--planted", type=Path, default=PLANTED, help="has optimiser.py and structural.yaml"
    )
    flags = parser.parse_args()
    planted = flags.planted.resolve()
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    command = [OPCLIFF, "hunt", "--backends", f"file:{planted}/optimiser.py::compile"]
    command += ["--budget", flags.budget, "--seed", flags.seed, "--fail-on", "none"]
    hunt = subprocess.run(command, cwd=FOLDER, check=True, capture_output=True, text=True)
    print(hunt.stdout.splitlines()[-1], flush=True)

    ids = [test["id"] for test in tests_in(planted / "structural.yaml")]
    names = [each for each in ids if not each.endswith("_ordinary")]
    shown = faults_shown(planted, names)
    false_alarms = [finding for finding, faults in shown.items() if "none" in faults]
    found = set().union(*(faults for faults in shown.values() if "none" not in faults))
    print(f"{len(found)} of {len(names)} faults, in {len(shown)} findings")
    print(f"false alarms: {', '.join(false_alarms) or 'none'}")
    sys.exit(1 if false_alarms else 0)


if __name__ == "__main__":
    main()
