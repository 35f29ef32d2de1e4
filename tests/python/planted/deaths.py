"""Planted faults, for tests only: each of a few operators ends its process in another way."""

import ctypes
import os
import signal
import subprocess
import sys
import time

import torch
from plant import op_name, with_hook

from opcliff.backends.common.blame import Blame


def _hang():
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    helper = subprocess.Popen(["sleep", "1000"])
    if marker := os.environ.get("PLANTED_HANG_MARKER"):
        with open(marker, "a") as file:
            file.write(f"{os.getpid()} {helper.pid}\n")
    while True:
        time.sleep(1)


def _hog():
    held = []
    while len(held) < 100:
        held.append(bytearray(b"x") * (64 << 20))


def _flood():
    for _ in range(3200):
        os.write(2, b"\xff noise" * 9000 + b"\n")


def _abort():
    print("planted assertion: tan is broken", file=sys.stderr)
    os.abort()


FAULTS = {
    "tan": _abort,
    "sinh": lambda: ctypes.string_at(0),
    "cosh": lambda: os._exit(0),
    "asinh": _hang,
    "atan": _hog,
    "erf": _flood,
}


def _calm():
    """A switch that `--resume` cannot see, as it does see a variable."""
    return os.path.exists("calm")


def compile(program):
    def hook(node, args, kwargs, run):
        if op_name(node) in FAULTS and not _calm():
            FAULTS[op_name(node)]()
        return run()

    return with_hook(program, hook)


def endless_compiler(program):
    """Waits for a program that never ends, and that notes its process id."""
    note = "import os, time; print(os.getpid(), flush=True); time.sleep(600)"
    if any(op_name(node) == "sin" for node in program.graph.nodes):
        with open(os.environ["PLANTED_PIDS"], "a") as file:
            subprocess.run([sys.executable, "-c", note], stdout=file, check=True)
    return program.module()


def lists_its_outputs(program):
    """Declines every `sin` at once, and says which outputs they give."""
    with Blame(program).noting():
        if any(op_name(node) == "sin" for node in program.graph.nodes):
            raise NotImplementedError("aten.sin")
    return program.module()


def only_together(program):
    """Aborts on a graph that has both sin and cos, so only a pack can fail."""
    if {"sin", "cos"} <= {op_name(node) for node in program.graph.nodes}:
        os.abort()
    return program.module()


def damages_first_output(program):
    """If the graph has a cos anywhere, its first output is wrong, whichever case that is from."""
    module = program.module()
    has_cos = any(op_name(node) == "cos" for node in program.graph.nodes)

    def run(*inputs):
        outputs = module(*inputs)
        outputs = [outputs] if isinstance(outputs, torch.Tensor) else list(outputs)
        return [outputs[0] + 1, *outputs[1:]] if has_cos else outputs

    return run


def picky(program):
    names = {op_name(node) for node in program.graph.nodes}
    if "sin" in names:
        raise NotImplementedError("no kernel for aten.sin.default")
    if "cos" in names:
        raise ValueError("an internal error " + "with a long message " * 40)
    return program.module()
