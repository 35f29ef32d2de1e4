"""Planted faults, for tests only: ones that depend on the host, and not on the case."""

import os
import time

import five
from plant import op_name, with_hook


def compile(program):
    """Fault E: the same backend and model crash on one host only."""
    return (
        five.compile(program) if os.environ.get("PLANTED_HOST") == "virtual" else program.module()
    )


def changing(program):
    """A release in which one operator is fixed, one broken, one dropped and one slower."""
    new = os.environ.get("PLANTED_RELEASE") == "2"
    if new and "cos" in map(op_name, program.graph.nodes):
        raise NotImplementedError("no kernel for aten.cos.default")

    def hook(node, args, kwargs, run):
        if new and op_name(node) == "exp":
            time.sleep(0.05)
        return run() + 1 if op_name(node) in ("tan", "sin" if new else "sinh") else run()

    return with_hook(program, hook)


def held(program):
    """Tells a test that `cos` has begun, and the first time waits there to be killed."""
    marker = os.environ["PLANTED_MARKER"]
    if "cos" in map(op_name, program.graph.nodes) and not os.path.exists(marker):
        with open(marker, "w") as file:
            file.write(f"{os.environ['PLANTED_HOST']} {os.getpid()}")
        time.sleep(600)
    return changing(program)
