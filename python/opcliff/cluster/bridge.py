"""The client's end: finds out which workers have a backend, and keeps them supplied with jobs."""

from __future__ import annotations

import contextlib
import functools
import json
import logging
import os
import tempfile
import time
import uuid
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import dask
import distributed

from opcliff.cluster import agents
from opcliff.errors import OpcliffError

#: How long to wait for a worker, at the start or after the last one with a backend has gone.
PATIENCE_SECONDS = 60
#: Jobs given to Dask at once for each of its threads: one to run, and one to start next.
JOBS_FOR_A_THREAD = 2

Json = dict[str, Any]


@dataclass
class Job:
    number: int
    needs: tuple[str, ...]
    request: str
    streams: bool
    #: The workers that may run it. Set when it is submitted.
    workers: set[str] = field(default_factory=set)


def _security(options: Json) -> distributed.Security | None:
    """The TLS settings from the flags. None leaves them to Dask's own configuration."""
    if not options["certificate"]:
        return None
    return distributed.Security(
        require_encryption=True,
        tls_ca_file=options["ca_file"],
        tls_client_cert=options["certificate"],
        tls_client_key=options["key"] or None,
    )


def _connect(options: Json) -> distributed.Client:
    if options["address"] == "local":
        cluster = distributed.LocalCluster(
            n_workers=options["local_workers"],
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            worker_dashboard_address="127.0.0.1:0",
            memory_limit=0,
            local_directory=tempfile.gettempdir(),
            silence_logs=logging.ERROR,
        )
        return distributed.Client(cluster)
    # The engine has checked both. See src/cluster/address.h.
    address, security = options["address"], _security(options)
    try:
        return distributed.Client(address, security=security, timeout=15, direct_to_workers=False)
    except (OSError, TypeError, distributed.TimeoutError) as error:
        cause = error.__cause__ or error
        raise OpcliffError(f"cannot reach a Dask scheduler at {address}: {cause}") from None


class Bridge:
    """Dask places each job, and runs it again if its worker dies."""

    def __init__(self, options: Json, may_use: Callable[[str], bool]) -> None:
        """`may_use` says whether jobs may go to the worker at an address."""
        # Dask's default would tie the frameworks to one thread, and change what a run measures.
        dask.config.set(
            {
                "distributed.nanny.pre-spawn-environ": dict.fromkeys(
                    (
                        "OMP_NUM_THREADS",
                        "MKL_NUM_THREADS",
                        "OPENBLAS_NUM_THREADS",
                        "MALLOC_TRIM_THRESHOLD_",
                    )
                )
            }
        )
        self._client = _connect(options)
        self._may_use, self._version = functools.cache(may_use), options["version"]
        self._setup = agents.Setup(uuid.uuid4().hex, tuple(options["arguments"]), os.getcwd())
        self._queue = distributed.Queue(self._setup.token, self._client)
        #: By backend and worker: the pending query of whether the worker has the backend; and,
        #: once that is answered, why the worker cannot run it, or "" if it can.
        self._asked: dict[tuple[str, str], distributed.Future] = {}
        self._problems: dict[tuple[str, str], str] = {}
        self._offers: dict[str, str] = {}
        self._threads: dict[str, int] = {}
        self._waiting: dict[tuple[str, ...], deque[Job]] = {}
        self._running: dict[distributed.Future, Job] = {}
        self._stalled_since: float | None = None

    def _submit(self, job: Job) -> distributed.Future:
        return self._client.submit(
            agents.perform,
            self._setup,
            job.number,
            job.request,
            self._setup.token if job.streams else None,
            key=f"opcliff-{uuid.uuid4().hex}",
            workers=sorted(job.workers),
            retries=2 if job.needs else 0,
        )

    def _read_offer(self, backend: str, future: distributed.Future) -> str:
        try:
            line = future.result(timeout=PATIENCE_SECONDS)["lines"][0]
        except Exception as error:
            return f"{type(error).__name__}: {error}"
        offer = json.loads(line)
        if "error" in offer:
            return str(offer["error"])
        if (theirs := offer["environment"]["opcliff"]) != self._version:
            return f"it has opcliff {theirs}, and this is {self._version}"
        self._offers.setdefault(backend, line)
        return ""

    def _look_around(self, backends: set[str]) -> None:
        """Notes which workers there are, and asks each new one what it has."""
        if self._client.status != "running":
            raise OpcliffError("the connection to the Dask scheduler is lost; --resume goes on")
        self._threads = self._client.nthreads()
        for key in [(backend, worker) for backend in backends for worker in self._threads]:
            backend, worker = key
            if not self._may_use(worker):
                self._problems[key] = "it is beyond loopback without TLS; --no-tls allows that"
            if key not in self._problems and key not in self._asked:
                request = json.dumps({"do": "offer", "backend": backend})
                self._asked[key] = self._submit(Job(-1, (), request, False, {worker}))
        for key, future in list(self._asked.items()):
            if future.done():
                self._problems[key] = self._read_offer(key[0], self._asked.pop(key))
            elif key[1] not in self._threads:
                self._asked.pop(key).cancel()

    def _able(self, needs: tuple[str, ...]) -> set[str]:
        return {
            worker
            for worker in self._threads
            if all(self._problems.get((each, worker)) == "" for each in needs)
        }

    def survey(self, backend: str) -> Json:
        """The workers that have the backend, and what the first says of it."""
        began = time.monotonic()
        self._look_around({backend})
        while self._asked or (not self._threads and time.monotonic() - began < PATIENCE_SECONDS):
            time.sleep(0.2)
            self._look_around({backend})
        if not self._threads:
            raise OpcliffError("the cluster has no workers")
        if not (able := self._able((backend,))):
            reasons = "".join(
                f"\n  {worker}: {self._problems[backend, worker]}" for worker in self._threads
            )
            raise OpcliffError(f"no worker of the cluster has {backend}:{reasons}")
        return {
            "offer": self._offers[backend],
            "workers": {each: self._threads[each] for each in able},
        }

    def add(self, job: Job) -> None:
        self._waiting.setdefault(job.needs, deque()).append(job)

    def _hand_out(self) -> None:
        """Dask gets only a few jobs at a time, so that later ones can go to workers that join."""
        for future, job in list(self._running.items()):
            if not future.done() and job.workers.isdisjoint(self._threads):
                future.cancel()
                self._waiting[job.needs].appendleft(self._running.pop(future))
        for needs, jobs in self._waiting.items():
            able = self._able(needs)
            room = sum(self._threads[each] for each in able)
            while jobs:
                rivals = sum(not able.isdisjoint(job.workers) for job in self._running.values())
                if rivals >= room * (1 if jobs[0].streams else JOBS_FOR_A_THREAD):
                    break
                job = jobs.popleft()
                job.workers = able
                self._running[self._submit(job)] = job

    def _check_progress(self) -> None:
        lacking = [needs for needs, jobs in self._waiting.items() if jobs]
        if self._running or self._asked or not lacking:
            self._stalled_since = None
            return
        self._stalled_since = self._stalled_since or time.monotonic()
        if time.monotonic() - self._stalled_since > PATIENCE_SECONDS:
            raise OpcliffError(
                f"no worker with {' and '.join(lacking[0])} is left; --resume goes on"
            )

    def poll(self) -> Json:
        """What the agents have said since the last call, after a short wait."""
        self._look_around({backend for needs in self._waiting for backend in needs})
        self._hand_out()
        self._check_progress()
        time.sleep(0.1)
        done = [future for future in self._running if future.done()]
        # A job's lines are all in the queue before its future is done.
        parcels = list(self._queue.get(batch=True))
        for future in done:
            try:
                parcels.append(future.result(timeout=5))
            except Exception as error:
                # Dask raises asyncio's class, which is not the built-in one before Python 3.11.
                if isinstance(error, distributed.TimeoutError) and future.status != "error":
                    continue  # The worker that held the result has died; Dask is making it again.
                raise OpcliffError(
                    f"a job failed on the cluster: {error}; --resume goes on"
                ) from None
            del self._running[future]
        return {"parcels": parcels, "busy": bool(self._running) or any(self._waiting.values())}

    def close(self) -> None:
        with contextlib.suppress(Exception):
            self._client.cancel(list(self._running))
            self._client.run(agents.release, self._setup, on_error="ignore")
            self._queue.close()
        self._client.close()
