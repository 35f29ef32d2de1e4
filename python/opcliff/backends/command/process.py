"""Runs the user's program with the crash reporter loaded into it, and reads how it ended."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from opcliff.backends.common.coreml_cache import users_environment
from opcliff.torchkit.errors import ProgramDiedError

#: The exit status with which the program says that it lacks an operator, dtype or rank.
UNSUPPORTED_STATUS = 77
#: macOS's loader ends a program into which it cannot insert the crash reporter. With System
#: Integrity Protection off, that is every arm64e program, such as `sh`. Linux's only warns.
_USES_DYLD = sys.platform == "darwin"


def execute(words: Sequence[str], folder: Path) -> None:
    """Runs the program, and raises unless it exits with status 0.

    On macOS, inserting the crash reporter can itself end a program. So there the first run is
    without it, and a program that fails is run again with it, for a backtrace.
    """
    reporter, began = _preload(folder), time.monotonic()
    status = _call(words, {} if _USES_DYLD else reporter)
    if status == UNSUPPORTED_STATUS:
        raise NotImplementedError(f"{words[0]} declined the model with status {status}")
    if status == 0:
        return
    if _USES_DYLD and reporter:
        # The verdict is settled. This run can only add a backtrace, so it is silent and short.
        limit = 2 * (time.monotonic() - began) + 1
        with contextlib.suppress(subprocess.TimeoutExpired, OSError):
            _call(words, reporter, subprocess.DEVNULL, limit)
    raise ProgramDiedError(status)


def _call(
    words: Sequence[str],
    variables: dict[str, str],
    output: int | None = None,
    seconds: float | None = None,
) -> int:
    report = os.environ.get("OPCLIFF_CRASH_FD")
    return subprocess.call(
        words,
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        env=users_environment() | variables,
        pass_fds=[int(report)] if report else [],
        timeout=seconds,
    )


def _preload(folder: Path) -> dict[str, str]:
    """The variables that load the crash reporter into a program."""
    library = os.environ.get("OPCLIFF_CRASH_LIBRARY")
    if not library:
        return {}
    link = folder / f"libopcliff_crash{Path(library).suffix}"
    link.symlink_to(os.path.abspath(library))
    if _USES_DYLD:
        return _extended("DYLD_INSERT_LIBRARIES", link)
    # AddressSanitizer would end its program on finding another library loaded before its own.
    variables = _extended("ASAN_OPTIONS", "verify_asan_link_order=0")
    if " " not in str(link):
        return variables | _extended("LD_PRELOAD", link)
    # LD_PRELOAD splits at spaces. The search path does not.
    return variables | _extended("LD_PRELOAD", link.name) | _extended("LD_LIBRARY_PATH", folder)


def _extended(variable: str, item: Path | str) -> dict[str, str]:
    present = os.environ.get(variable)
    return {variable: f"{present}:{item}" if present else str(item)}
