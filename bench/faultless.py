"""Hunts on planted backends that are right, but round unlike eager PyTorch. None may find anything.

Errors of a real converter in front of the planted kernels are true findings, and are counted apart.
Prints each hunt's findings and verdicts, and keeps its files under build/faultless.
"""

import argparse
import collections
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
PLANTED = ROOT / "tests" / "python" / "planted"
#: The backend, the kernels planted under it, the number of cases, and any further flags.
HUNTS = {
    "float32": (f"file:{PLANTED}/float64.py::compile", "", 20_000),
    "float16": ("torch_cpu_fp16", "narrow", 5_000),
    "bfloat16": ("torch_cpu_bf16", "float64", 5_000),
    "bfloat16-narrow": ("torch_cpu_bf16", "narrow", 5_000),
    "gradients": (f"file:{PLANTED}/float64.py::compile", "", 10_000, "--grad"),
    "int8-executorch": ("executorch_cpu_int8", "integers", 2_000),
    "int8-onnx": ("onnx_cpu_int8", "integers", 2_000),
}


def hunt(name: str, seed: int, share: float) -> bool:
    backend, kernels, cases, *flags = HUNTS[name]
    folder = ROOT / "build" / "faultless" / f"{name}-{seed}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    planting = {"PYTHONPATH": str(PLANTED / "site"), "PLANTED_KERNELS": kernels} if kernels else {}
    command = [str(Path(sys.executable).with_name("opcliff")), "hunt", "--backends", backend]
    command += ["--cases", str(round(cases * share)), "--seed", str(seed), "--budget", "4h"]
    with (folder / "log.txt").open("w") as log:
        subprocess.run(
            [*command, *flags, "--results", "results.jsonl"],
            cwd=folder,
            env=os.environ | planting,
            stdout=log,
            stderr=log,
            check=False,
        )
    lines = (folder / "results.jsonl").read_text().splitlines()
    verdicts = collections.Counter(json.loads(line)["verdict"] for line in lines)
    found = [
        json.loads(path.read_text())["result"] for path in folder.glob("findings/*/finding.json")
    ]
    converters = 0
    if backend.startswith(("onnx", "executorch")):
        converters = sum((each["verdict"], each["stage"]) == ("error", "convert") for each in found)
    findings = len(found) - converters
    counts = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
    print(f"{name}: {findings} findings in {len(lines)} cases; {counts}", flush=True)
    if converters:
        print(f"  and {converters} errors of the real converter", flush=True)
    return findings == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hunts", nargs="+", choices=HUNTS, default=list(HUNTS))
    parser.add_argument("--seed", type=int, default=5)
    parser.add_argument("--share", type=float, default=1, help="of each hunt's cases")
    flags = parser.parse_args()
    clean = [hunt(name, flags.seed, flags.share) for name in flags.hunts]
    sys.exit(0 if all(clean) else 1)


if __name__ == "__main__":
    main()
