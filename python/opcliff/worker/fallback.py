"""Keeps a broken shortcut from being taken for a fault of the backend."""

from __future__ import annotations

from collections.abc import Callable

from opcliff.backends.base import Loaded
from opcliff.torchkit.shortcut_switch import SHORTCUT_FILES, SWITCH
from opcliff.worker import errors
from opcliff.worker.channel import Json
from opcliff.worker.request import Request


def build(request: Request, stages: Callable[[], Loaded]) -> Loaded:
    """What `stages` gives. If it fails after taking shortcuts, what it gives without them."""
    uses = SWITCH.uses
    try:
        return stages()
    except Exception as error:
        if SWITCH.uses == uses or not _in_doubt(errors.describe(error, request.adapter)):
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


def _in_doubt(failure: Json) -> bool:
    """A refusal is believed, unless a shortcut raised it.

    An eighth of the catalogue is refused by ONNX Runtime. Repeating those conversions without
    shortcuts would triple the time of a run.
    """
    if failure["kind"] == "unsupported":
        return any(file in frame for frame in failure["frames"][:1] for file in SHORTCUT_FILES)
    return bool(failure["kind"] == "error")


def _again(request: Request, stages: Callable[[], Loaded]) -> Loaded:
    """With a new time limit, or a slow refusal would become a `hang` by being repeated."""
    request.stage = "export"
    request.channel.send({"stage": request.stage, "restart": True})
    return stages()
