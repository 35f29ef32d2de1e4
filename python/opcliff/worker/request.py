"""What `serve` passes to the handler of each of the engine's requests."""

from __future__ import annotations

from dataclasses import dataclass, field

from opcliff.backends.base import Adapter
from opcliff.worker.channel import Channel, Json


@dataclass
class Request:
    """One request, and what its handler adds to the reply."""

    body: Json
    files: list[int]
    channel: Channel
    reply_files: list[int] = field(default_factory=list)
    #: Set by a handler that calls a backend, so that the backend can classify its own errors.
    adapter: Adapter | None = None
    #: The stage that the engine was last told of.
    stage: str = "export"
