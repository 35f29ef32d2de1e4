"""Turns an exception into the kind, the text and the frames that the engine gets in a reply.

The engine makes a verdict of them. See src/worker/errors.h.
"""

from __future__ import annotations

import re
import traceback

from opcliff.backends.base import Adapter
from opcliff.errors import ModelError
from opcliff.torchkit.errors import DeviceFaultError, LimitError, ProgramDiedError, UnavailableError
from opcliff.worker.channel import Json

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


class MalformedCaseError(Exception):
    """The case names an operator, a module or a result that does not exist."""


#: Errors whose messages are written for the user, and so are shown without the class's name.
_PLAIN = (UnavailableError, MalformedCaseError, LimitError, ModelError, DeviceFaultError)


def _causes(error: BaseException | None) -> list[BaseException]:
    chain: list[BaseException] = []
    while error is not None and error not in chain:
        chain.append(error)
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    return chain


def _text(error: BaseException) -> str:
    if isinstance(error, _PLAIN):
        return str(error)
    return _COLOUR.sub("", "".join(traceback.format_exception_only(error))).strip()


def _kind(chain: list[BaseException], text: str, adapter: Adapter | None) -> str:
    for known, kind in (
        (UnavailableError, "unavailable"),
        (MalformedCaseError, "malformed"),
        (LimitError, "limit"),
        (ModelError, "model"),
        (DeviceFaultError, "device"),
        (ProgramDiedError, "died"),
        (MemoryError, "memory"),
    ):
        if isinstance(chain[0], known):
            return kind
    return "unsupported" if adapter and adapter.unsupported(chain[0], text) else "error"


def describe(error: BaseException, adapter: Adapter | None) -> Json:
    """The whole text, root cause first, as that is what a one-line summary should show."""
    chain = _causes(error)
    own = isinstance(error, _PLAIN)
    text = "\nwhich led to ".join(map(_text, [error] if own else reversed(chain)))
    frames = traceback.extract_tb(chain[-1].__traceback__)
    return {
        "kind": _kind(chain, text, adapter),
        "text": text,
        "outputs": next(filter(None, (vars(each).get("affected_outputs") for each in chain)), []),
        "status": error.status if isinstance(error, ProgramDiedError) else 0,
        "frames": [f'File "{f.filename}", line {f.lineno} in {f.name}' for f in frames[::-1][:24]],
    }
