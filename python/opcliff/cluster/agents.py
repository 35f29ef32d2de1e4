"""What runs on a Dask worker: each thread hands its jobs to an engine that stays warm."""

from __future__ import annotations

import contextlib
import os
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import distributed

from opcliff.launcher import ENGINE, engine_environment

#: An idle engine is ended after this long, in case its client has died.
IDLE_SECONDS = 120


@dataclass(frozen=True)
class Setup:
    """The same for every job of one command."""

    token: str
    arguments: tuple[str, ...]
    #: The client's working folder, which is used on the hosts that have it.
    folder: str


class Agent:
    """One `opcliff agent`. It ends with its standard input, so also when this process is killed."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.timer: threading.Timer | None = None
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [ENGINE, "agent", *setup.arguments],
            cwd=setup.folder if os.path.isdir(setup.folder) else None,
            env=engine_environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            encoding="utf-8",
        )

    def ask(self, request: str) -> Iterator[str]:
        """Each line of the answer. An empty one ends it."""
        assert self._process.stdin is not None and self._process.stdout is not None
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(request + "\n")
            self._process.stdin.flush()
        for line in self._process.stdout:
            if line == "\n":
                return
            if line.endswith("\n"):
                yield line
        status = self._process.wait()
        self._errors.seek(0)
        last_words = self._errors.read()[-2000:].decode(errors="replace")
        raise RuntimeError(f"the engine ended with status {status}: {last_words}")

    def close(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._process.__exit__(None, None, None)
        self._errors.close()


_lock = threading.Lock()
_idle: list[Agent] = []


def _retire(agent: Agent) -> None:
    with _lock:
        if agent not in _idle:
            return
        _idle.remove(agent)
    agent.close()


@contextlib.contextmanager
def _borrow(setup: Setup) -> Iterator[Agent]:
    with _lock:
        agent = next((each for each in _idle if each.setup == setup), None)
        if agent is not None:
            _idle.remove(agent)
    agent = agent or Agent(setup)
    if agent.timer is not None:
        agent.timer.cancel()
    try:
        yield agent
    except BaseException:
        agent.close()
        raise
    agent.timer = threading.Timer(IDLE_SECONDS, _retire, [agent])
    agent.timer.daemon = True
    with _lock:
        _idle.append(agent)
    agent.timer.start()


def release(setup: Setup) -> None:
    """Ends the idle engines of one command."""
    for agent in list(_idle):
        if agent.setup == setup:
            _retire(agent)


def perform(setup: Setup, job: int, request: str, queue_name: str | None) -> dict[str, Any]:
    """The Dask task. With a queue, the lines go there as they come, and the result has none."""
    worker = distributed.get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    queue = None if queue_name is None else distributed.Queue(queue_name, worker.client)
    parcel: dict[str, Any] = {"job": job, "worker": str(worker.name), "lines": []}
    with _borrow(setup) as agent:
        for line in agent.ask(request):
            if task.state == "cancelled":
                raise InterruptedError("the client no longer wants this job")
            if queue is None:
                parcel["lines"].append(line)
            else:
                queue.put({**parcel, "lines": [line]})
    return parcel
