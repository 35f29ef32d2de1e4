"""Hunts and explanations, beside those of a release. The machine must be idle.

Counts only cases that were compared, by size. A case counts once, however many sets of values it
ran on. The shapes that go through one conversion are counted apart. The files stay under
build/hunts.
"""

import argparse
import collections
import itertools
import json
import os
import re
import shutil
import site
import statistics
import subprocess
import sys
import time
import venv
from dataclasses import dataclass
from pathlib import Path

from build_time import build_revision

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "build" / "hunts"
ENGINE = Path("python/opcliff/_native/opcliff-engine")
BACKENDS = {
    "onnx": "onnx_cpu_fp32",
    "inductor": "inductor_cpu_fp32",
    "declining": f"file:{ROOT}/tests/python/planted/declining.py::compile",
    "cuda": "torch_cuda_fp32",
}
#: For each size, what its cases have in their ids. A case has the first that fits. Variations are
#: of few operators, and so are kept out of the other counts.
SIZES = {
    "variations": r"\+\w+=",
    "giant": r"2\^3\d/",
    "large": r"2\^24/",
    "medium": r"2\^16/|long_by_short|short_by_long",
    "small": "",
}


@dataclass
class Tally:
    seconds: float
    compared: collections.Counter
    declined: float
    findings: int
    complete: int

    @property
    def cases_a_second(self) -> float:
        return (self.compared.total() - self.compared["swept shapes"]) / self.seconds

    @property
    def shapes_a_second(self) -> float:
        return (self.compared.total() - self.compared["sweeps"]) / self.seconds

    def __str__(self) -> str:
        kinds = [*reversed(SIZES), "sweeps", "swept shapes"]
        counts = ", ".join(f"{self.compared[kind]:,} {kind}" for kind in kinds)
        return (
            f"{counts} in {self.seconds:.0f} s; {self.declined:.0%} declined; "
            f"{self.complete} of {self.findings} findings complete"
        )


def built(revision: str) -> Path:
    """The root of that revision's source, with its engine in place."""
    root = ROOT / "build" / "releases" / revision
    if not (root / ENGINE).exists():
        root.mkdir(parents=True, exist_ok=True)
        build_revision(revision, root)
    return root


def neutral_python() -> Path:
    """It has this one's packages, but not the editable install's hook, which would give a release's
    workers today's modules."""
    folder = FOLDER / "python"
    if not folder.exists():
        venv.create(folder, symlinks=True)
        (packages,) = folder.glob("lib/*/site-packages")
        (packages / "outer.pth").write_text("\n".join(site.getsitepackages()))
    return folder / "bin" / "python"


def timed(root: Path, name: str, *arguments: object) -> tuple[Path, float]:
    """Runs in a new folder, with empty caches."""
    folder = FOLDER / f"{name}-{'now' if root == ROOT else 'release'}"
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "cache").mkdir(parents=True)
    caches = ["XDG_CACHE_HOME", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"]
    environment = os.environ | dict.fromkeys(caches, str(folder / "cache"))
    environment["OPCLIFF_PYTHON"] = str(neutral_python())
    began = time.perf_counter()
    with (folder / "log.txt").open("w") as log:
        command = [root / ENGINE, *map(str, arguments)]
        done = subprocess.run(command, cwd=folder, env=environment, stdout=log, stderr=log)
    if done.returncode not in (0, 1):
        sys.exit(f"status {done.returncode}; see {folder / 'log.txt'}")
    return folder, time.perf_counter() - began


def findings_in(folder: Path) -> list[dict]:
    return [json.loads(path.read_text()) for path in folder.glob("findings/*/finding.json")]


def counts_of(result: dict) -> collections.Counter:
    sweep = re.search(r"\+sizes=(\d+)\+(\d+)", result["case"])
    if not sweep:
        size = next(size for size, mark in SIZES.items() if re.search(mark, result["case"]))
        return collections.Counter([size])
    # A sweep ends at its first failure.
    shapes = int(sweep[1]) + int(sweep[2]) if result["verdict"] == "pass" else 1
    return collections.Counter({"sweeps": 1, "swept shapes": shapes})


def hunt(root: Path, name: str, backend: str, seconds: int, jobs: int, seed: int) -> Tally:
    flags = ["--backends", backend, "--budget", f"{seconds}s", "--jobs", jobs, "--seed", seed]
    flags += ["--verbose"] if root == ROOT else []
    folder, took = timed(root, name, "hunt", *flags, "--results", "results.jsonl")
    results = list(map(json.loads, (folder / "results.jsonl").read_text().splitlines()))
    compared = collections.Counter()
    for result in results:
        if result["verdict"] in ("pass", "imprecise", "wrong"):
            compared += counts_of(result)
    declined = sum(result["verdict"] == "unsupported" for result in results) / max(len(results), 1)
    findings = findings_in(folder)
    tally = Tally(took, compared, declined, len(findings), sum(f["complete"] for f in findings))
    print(f"{folder.name}: {tally}; {took / seconds - 1:+.1%} on the budget", flush=True)
    return tally


def print_ratios(title: str, this: Tally, base: Tally) -> None:
    ratios = [
        f"{size} {this.compared[size] / this.seconds / (base.compared[size] / base.seconds):.2f}"
        for size in reversed(SIZES)
        if base.compared[size] > 0
    ]
    ratios.append(f"all {this.cases_a_second / base.cases_a_second:.2f}")
    ratios.append(f"with each swept shape {this.shapes_a_second / base.shapes_a_second:.2f}")
    print(f"{title}, in compared cases a minute: {', '.join(ratios)}\n", flush=True)


def progress(name: str) -> list[tuple[float, int]]:
    """When each batch of today's hunt ended, and how many cases had been run by then."""
    log = (FOLDER / f"{name}-now" / "log.txt").read_text()
    batches = re.findall(r"\[ *([\d.]+)\] batch of (\d+)", log)
    totals = itertools.accumulate(int(count) for _, count in batches)
    return [(float(at), total) for (at, _), total in zip(batches, totals, strict=True)]


def compare_jobs(backend: str, seconds: int, jobs: int, seed: int) -> None:
    """The cases are the same whatever the jobs, so this is the time that each takes for as many."""
    hunt(ROOT, "jobs-1", backend, seconds, 1, seed)
    hunt(ROOT, f"jobs-{jobs}", backend, min(seconds, 10 + 3 * seconds // (2 * jobs)), jobs, seed)
    # At its end a hunt only explains.
    alone, cases = [each for each in progress("jobs-1") if each[0] < 0.85 * seconds][-1]
    together = next(at for at, total in progress(f"jobs-{jobs}") if total >= cases)
    start = progress("jobs-1")[0][0], progress(f"jobs-{jobs}")[0][0]
    print(
        f"{jobs} jobs against one, for {cases:,} cases: {alone / together:.2f}; "
        f"from the end of the first batch, {(alone - start[0]) / (together - start[1]):.2f}\n"
    )


def compare_explanations(release: Path, count: int, jobs: int) -> None:
    """On faults that are spread evenly over the release's list, of backends that need no GPU."""
    rules = json.loads((release / "python/opcliff/rules/found-faults.json").read_text())["rules"]
    rules = [rule for rule in rules if "cuda" not in rule["targets"][0]]
    ratios = []
    for rule in rules[:: max(len(rules) // count, 1)][:count]:
        backend = rule["targets"][0].replace("coreml_*", "coreml_converter_*").replace("*", "fp32")
        command = ["explain", "found-faults", "--case", rule["id"], "--backend", backend]
        runs = [timed(root, rule["id"], *command, "--jobs", jobs) for root in (release, ROOT)]
        (_, before), (_, now) = runs
        finished = all(any(f["complete"] for f in findings_in(folder)) for folder, _ in runs)
        print(f"{rule['id']}: {before:.0f} s, now {now:.0f} s{'' if finished else '; unfinished'}")
        if finished:
            ratios.append(now / before)
    median = f"{statistics.median(ratios):.2f}" if ratios else "nothing"
    print(f"explain, in time: a median of {median}, over {len(ratios)}\n")


def main() -> None:
    rows = [*BACKENDS, "jobs", "demo", "explain"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=rows, default=[r for r in rows if r != "cuda"])
    parser.add_argument("--release", default="9f6bb77", help="a revision, or a built source tree")
    parser.add_argument("--seconds", type=int, default=300, help="the budget of each hunt")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scaled", default=BACKENDS["onnx"], help="the backend of the row `jobs`")
    parser.add_argument("--faults", type=int, default=15, help="how many to explain")
    flags = parser.parse_args()

    def release() -> Path:
        tree = Path(flags.release)
        return tree.resolve() if tree.is_dir() else built(flags.release)

    for row in flags.rows:
        if row == "explain":
            compare_explanations(release(), flags.faults, flags.jobs)
        elif row == "demo":
            hunt(ROOT, row, BACKENDS["onnx"], 120, flags.jobs, 0)
        elif row == "jobs":
            compare_jobs(flags.scaled, flags.seconds, flags.jobs, flags.seed)
        else:
            before, now = (
                hunt(root, row, BACKENDS[row], flags.seconds, flags.jobs, flags.seed)
                for root in (release(), ROOT)
            )
            print_ratios(f"{row} against the release", now, before)


if __name__ == "__main__":
    main()
