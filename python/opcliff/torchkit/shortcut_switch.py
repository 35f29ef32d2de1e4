"""Whether this process takes shortcuts through private APIs, and the check that decides it.

Shortcuts only save time, so at any sign that one is broken, all give way to the public APIs.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from opcliff.torchkit.errors import UnavailableError

VARIABLE = "OPCLIFF_SHORTCUTS"
#: Each module that has shortcuts adds its `__file__`. An error raised in one is never believed
#: without a second try, even if it reads like the backend declining the model.
SHORTCUT_FILES: set[str] = set()


def _wanted() -> bool:
    value = os.environ.get(VARIABLE) or "1"
    if value not in ("0", "1"):
        raise UnavailableError(f'{VARIABLE} is "{value}"; set it to 0 or 1, or leave it unset')
    return value == "1"


@dataclass
class Switch:
    """Whether shortcuts are on. A forked worker inherits the state that warm-up left."""

    #: How a shortcut failed. Empty if none has.
    problem: str = ""
    #: How often shortcuts were taken. If a failing call raised this count, they may be the cause.
    uses: int = 0
    _off: bool = False

    @property
    def on(self) -> bool:
        return _wanted() and not self._off and not self.problem

    def take(self) -> bool:
        """Whether the caller is to take its shortcuts now."""
        self.uses += self.on
        return self.on

    @contextlib.contextmanager
    def off(self) -> Iterator[None]:
        before, self._off = self._off, True
        try:
            yield
        finally:
            self._off = before

    def give_up(self, error: BaseException) -> None:
        """Turns the shortcuts off for good, because they raised this."""
        # torch.compile keeps the cause in an attribute of its own.
        while cause := getattr(error, "inner_exception", error.__cause__):
            error = cause
        self.problem = ": ".join([type(error).__name__, *str(error).splitlines()[:1]])

    def check(self, convert: Callable[[], object]) -> None:
        """Gives the shortcuts up unless `convert` returns the same with them as without.

        An error without them is passed on, and leaves them off, since they are then unchecked.
        """
        wanted, self._off = self.on, True
        expected = convert()
        if not wanted:
            return
        self._off = False
        try:
            # The first round fills the shortcuts' caches, and the second reads them.
            if any(convert() != expected for _ in range(2)):
                self.problem = "they changed the result of converting a test model"
        except Exception as error:
            self.give_up(error)
        if self.problem and not _still_gives(convert, expected):
            raise UnavailableError(
                f"opcliff's shortcuts through private APIs failed ({self.problem}), and left "
                f"torch unusable; set {VARIABLE}=0"
            )


def _still_gives(convert: Callable[[], object], expected: object) -> bool:
    try:
        return convert() == expected
    except Exception:
        return False


SWITCH = Switch()
