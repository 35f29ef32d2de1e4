"""Runs `opcliff kernel` on the planted Triton kernels, and on their right versions.

It also counts the faults that `torch.testing.assert_close` catches on the kernel's own example. The
kernels run on CUDA if there is a GPU, and else in Triton's interpreter. The files stay under
build/triton-kernels.
"""

import argparse
import concurrent.futures
import functools
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import torch

ROOT = Path(__file__).parents[1]
PLANTED = ROOT / "tests" / "python" / "planted"
FOLDER = ROOT / "build" / "triton-kernels"


def is_caught_on_its_example(make) -> bool:
    """Of the result and, where the example has any, of the gradients of its sum."""
    torch.manual_seed(0)
    kernel, reference, example = make()
    tracked = [each for each in example if torch.is_tensor(each) and each.requires_grad]

    def observe(function):
        result = function(*example)
        sent = torch.ones_like(result)
        return [result, *(torch.autograd.grad(result, tracked, sent) if tracked else ())]

    try:
        torch.testing.assert_close(observe(kernel), observe(reference))
    except AssertionError:
        return True
    return False


def titles_of(name: str, flags: argparse.Namespace) -> list[str]:
    folder = FOLDER / name
    folder.mkdir(parents=True)
    command = [
        sys.executable,
        "-m",
        "opcliff",
        "kernel",
        f"file:{PLANTED}/triton_kernels.py::{name}",
    ]
    command += ["--budget", flags.budget, "--jobs", flags.jobs, "--fail-on", "none", "--verbose"]
    with open(folder / "summary.txt", "w") as summary, open(folder / "log.txt", "w") as log:
        subprocess.run(command, cwd=folder, check=True, stdout=summary, stderr=log)
    paths = folder.glob("findings/*/finding.json")
    titles = [json.loads(path.read_text())["title"] for path in paths]
    print(f"{name}: {' | '.join(titles) or 'no finding'}", flush=True)
    return titles


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these kernels")
    parser.add_argument("--budget", default="1m")
    parser.add_argument("--jobs", default="2", help="for each kernel")
    parser.add_argument("--together", type=int, default=1, help="kernels at a time")
    flags = parser.parse_args()
    if not torch.cuda.is_available():
        os.environ["TRITON_INTERPRET"] = "1"
    sys.path.insert(0, str(PLANTED))
    import triton_kernels

    shutil.rmtree(FOLDER, ignore_errors=True)
    names = flags.names or [*triton_kernels.FAULTS, *triton_kernels.RIGHT]
    with concurrent.futures.ThreadPoolExecutor(flags.together) as pool:
        titles = dict(
            zip(names, pool.map(functools.partial(titles_of, flags=flags), names), strict=True)
        )
    faults = [name for name in names if name in triton_kernels.FAULTS]
    caught = [name for name in faults if is_caught_on_its_example(getattr(triton_kernels, name))]
    print(f"{sum(bool(titles[name]) for name in faults)} of {len(faults)} faults have a finding")
    print(f"assert_close on the example catches {len(caught)}: {', '.join(caught)}")
    print("false alarms:", sum(len(titles[name]) for name in names if name not in faults))


if __name__ == "__main__":
    main()
