"""Answers the `cluster.*` requests. An error that the user can mend comes back as `problem`."""

from __future__ import annotations

import functools
import importlib.util
import shlex
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from opcliff.errors import OpcliffError
from opcliff.worker.channel import Json
from opcliff.worker.request import Request

if TYPE_CHECKING:
    from opcliff.cluster.bridge import Bridge

_bridges: list[Bridge] = []


def _handler(work: Callable[[Request], Json | None]) -> Callable[[Request], Json]:
    @functools.wraps(work)
    def handle(request: Request) -> Json:
        try:
            return work(request) or {}
        except OpcliffError as error:
            return {"problem": str(error)}

    return handle


@_handler
def connect(request: Request) -> None:
    if importlib.util.find_spec("distributed") is None:
        raise OpcliffError(
            f"--cluster needs Dask; run `{shlex.quote(sys.executable)} -m pip install "
            "distributed`, or install opcliff's [cluster] extra"
        )
    from opcliff.cluster.bridge import Bridge

    _bridges.append(Bridge(request.body, lambda at: request.channel.ask({"worker": at})))


@_handler
def survey(request: Request) -> Json:
    return _bridges[0].survey(request.body["backend"])


@_handler
def submit(request: Request) -> None:
    from opcliff.cluster.bridge import Job

    body = request.body
    _bridges[0].add(Job(body["job"], tuple(body["needs"]), body["request"], body["streams"]))


@_handler
def poll(request: Request) -> Json:
    return _bridges[0].poll()


@_handler
def close(request: Request) -> None:
    _bridges.pop().close()
