"""Starts the engine, telling it which Python its workers use."""

from __future__ import annotations

import os
import sys
from pathlib import Path

ENGINE = Path(__file__).parent / "_native" / "opcliff-engine"


def engine_environment() -> dict[str, str]:
    """This process's environment, with what the engine needs to know."""
    return {**os.environ, "OPCLIFF_PYTHON": sys.executable}


def main() -> None:
    """The `opcliff` command. The engine replaces this process."""
    try:
        os.execve(ENGINE, ["opcliff", *sys.argv[1:]], engine_environment())
    except OSError as error:
        print(f"opcliff: cannot start {ENGINE}: {error.strerror}; reinstall it", file=sys.stderr)
        sys.exit(2)
