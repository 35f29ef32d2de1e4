"""The request loop. docs/architecture.md lists the requests."""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
import sys
from collections.abc import Callable

from opcliff.backends import registry
from opcliff.torchkit.telemetry import turn_telemetry_off
from opcliff.worker import crashes, errors
from opcliff.worker.channel import CONTROL_FD, REPORT_FD, Channel, Json
from opcliff.worker.request import Request


def describe(request: Request) -> Json:
    return registry.describe(request.body["files"])


def install(request: Request) -> Json:
    return registry.install(request.body["name"])


def fork(request: Request) -> Json:
    """Starts a copy of this process on the three descriptors given.

    It forks twice, so that the copy is orphaned and becomes the engine's own child.
    """
    gc.freeze()  # Or the copy's first collection would touch, and so copy, every page.
    read_end, write_end = os.pipe()
    between = os.fork()
    if between == 0:
        if os.fork() != 0:
            os._exit(0)
        os.setsid()
        control, output, report = request.files
        for source, target in (output, 1), (output, 2), (control, CONTROL_FD), (report, REPORT_FD):
            os.dup2(source, target, inheritable=target <= 2)
        os.write(write_end, str(os.getpid()).encode())
    os.close(write_end)
    with open(read_end, "rb") as pipe:
        if between == 0:
            return {"forked": True}
        os.waitpid(between, 0)
        return {"pid": int(pipe.read())}


def _handler(name: str) -> Callable[[Request], Json]:
    own = {"describe": describe, "install": install, "fork": fork}
    if name in own:
        return own[name]
    # These import torch, which describing the backends must not wait for.
    module, _, function = name.partition(".")
    found: Callable[[Request], Json] = getattr(
        importlib.import_module(f"opcliff.worker.{module}"), function
    )
    return found


def _answer(request: Request) -> Json:
    try:
        return _handler(request.body["do"])(request)
    except SystemExit as ending:
        # Skips the interpreter's shutdown, which can wait for ever on a framework's threads.
        _flush()
        os._exit(ending.code if isinstance(ending.code, int) else int(ending.code is not None))
    except BaseException as error:
        return {"error": errors.describe(error, request.adapter)}


def _flush() -> None:
    for stream in sys.stdout, sys.stderr:
        with contextlib.suppress(Exception):
            stream.flush()


def serve() -> None:
    """Answers requests until the engine closes the channel."""
    turn_telemetry_off()
    os.set_inheritable(CONTROL_FD, False)
    crashes.catch_crashes()
    crashes.volunteer_for_memory_kill()
    # Tracing allocates millions of objects, and the default threshold rescans them all the time.
    gc.set_threshold(100_000, 20, 100)
    channel = Channel()
    while True:
        request = Request(*channel.receive(), channel)
        reply = _answer(request)
        _flush()
        if "forked" not in reply:
            channel.send(reply, request.reply_files)
        for file in request.files + request.reply_files:
            os.close(file)
