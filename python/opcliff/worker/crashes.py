"""Makes a dying worker write its native and Python backtraces."""

import contextlib
import ctypes
import faulthandler
import functools
import os
from pathlib import Path

from opcliff.worker.channel import REPORT_FD


@functools.cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL(os.environ["OPCLIFF_CRASH_LIBRARY"])


def catch_crashes() -> None:
    """Installs the signal handlers. Call it again after importing a framework, which may too."""
    faulthandler.enable(REPORT_FD)
    _library().opcliff_catch_crashes()


def volunteer_for_memory_kill() -> None:
    """If Linux runs out of memory, it ends this process rather than the engine or a bystander."""
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
