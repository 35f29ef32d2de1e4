"""Keeps a broken shortcut (see torchkit/shortcuts.py) from being taken for a backend's fault.

A conversion that fails with shortcuts is repeated without them, if the engine says so. If it then
works, it is tried with them once more, to tell a broken shortcut from a backend that fails only now
and then.
"""

from __future__ import annotations

from collections.abc import Callable

from opcliff.backends.base import Loaded
from opcliff.torchkit.shortcut_switch import SHORTCUT_FILES, SWITCH
from opcliff.worker import errors
from opcliff.worker.request import Request


def build(request: Request, stages: Callable[[], Loaded]) -> Loaded:
    """What `stages` gives. If it fails after taking shortcuts, what it gives without them."""
    uses = SWITCH.uses
    try:
        return stages()
    except Exception as error:
        if SWITCH.uses == uses or not _should_retry(request, error):
            raise
        first, stage = error, request.stage
    # Outside the handler, so that an error from here on does not name the first as its cause.
    with SWITCH.off():
        loaded = _again(request, stages)
    try:
        _again(request, stages)
    except Exception as error:
        SWITCH.give_up(error)
        request.channel.send({"stage": request.stage, "broken_shortcuts": SWITCH.problem})
        return loaded
    # The shortcuts work, so the backend fails only now and then, which a retry must not hide.
    request.channel.send({"stage": stage})
    raise first


def _should_retry(request: Request, error: Exception) -> bool:
    """Asks `should_retry_without_shortcuts`, in src/worker/errors.h."""
    failure = errors.describe(error, request.adapter)
    inside = any(file in frame for frame in failure["frames"][:1] for file in SHORTCUT_FILES)
    return request.channel.ask({"error": failure, "raised_in_shortcut": inside})


def _again(request: Request, stages: Callable[[], Loaded]) -> Loaded:
    """Repeats the stages under a new time limit, so that a slow failure is not made a `hang`."""
    request.stage = "export"
    request.channel.send({"stage": request.stage, "restart": True})
    return stages()
