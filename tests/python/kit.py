"""Writes suites, and runs the installed command on them."""

import json
import os
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

#: `make races` names another build of the engine.
OPCLIFF = os.environ.get("ENGINE_UNDER_TEST", str(Path(sys.executable).parent / "opcliff"))
PLANTED = Path(__file__).parent / "planted"
ROOT = Path(__file__).parents[2]
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def planted(file, function="compile"):
    return f"file:{PLANTED / file}.py::{function}"


def tensor(*shape, dtype="float32", **more):
    return {"shape": list(shape), "dtype": dtype, **more}


def values(*items, dtype="float32"):
    return tensor(len(items), dtype=dtype, values=list(items))


def step(name, op, *args, **kwargs):
    return {"name": name, "op": f"aten::{op}", "args": list(args), "kwargs": kwargs}


def graph(id, inputs, *steps, **more):
    return {"id": id, "inputs": inputs, "graph": list(steps), **more}


def call(id, op, *args, **kwargs):
    """One operator, in which each argument made by `tensor` becomes an input."""
    inputs = {f"x{i}": a for i, a in enumerate(args) if isinstance(a, dict) and "shape" in a}
    args = [f"$x{i}" if f"x{i}" in inputs else a for i, a in enumerate(args)]
    return graph(id, inputs, step("y", op, *args, **kwargs))


def good_cases(count):
    ops = ["relu", "abs", "neg", "sigmoid", "tanh"]
    return [call(f"good_{i}", ops[i % len(ops)], tensor(2, 1 + i)) for i in range(count)]


def write_suite(folder, tests, name="suite.json"):
    path = Path(folder) / name
    path.write_text(json.dumps({"tests": tests}))
    return path


def environment_without(folder, package):
    """Makes a virtual environment with this one's packages, less opcliff and one other."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (theirs,) = folder.glob("lib/*/site-packages")
    for ours in Path(sysconfig.get_path("purelib")).iterdir():
        if "opcliff" not in ours.name and not ours.name.startswith(package):
            (theirs / ours.name).symlink_to(ours)
    return theirs


def opcliff(folder, *arguments, env=None):
    return subprocess.run(
        [OPCLIFF, *map(str, arguments)],
        cwd=folder,
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        errors="replace",
        timeout=900,
    )


def read_lines(path):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return [json.loads(line, parse_constant=refuse) for line in Path(path).read_text().splitlines()]


@dataclass
class Run:
    status: int
    stdout: str
    stderr: str
    results: list

    def __getitem__(self, case):
        (result,) = [r for r in self.results if case in (r["case"], (r["case"], r["backend"]))]
        return result

    @property
    def verdicts(self):
        return {result["case"]: result["verdict"] for result in self.results}


def run(folder, tests, backends, *flags, env=None):
    suite = write_suite(folder, tests) if isinstance(tests, list) else tests
    arguments = ["run", suite, "--backends", backends, "--results", "results.jsonl", *flags]
    done = opcliff(folder, *arguments, env=env)
    assert done.returncode in (0, 1), done.stderr
    return Run(
        done.returncode, done.stdout, done.stderr, read_lines(Path(folder) / "results.jsonl")
    )
