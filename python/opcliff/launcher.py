"""Starts the engine, telling it which Python its workers use."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from opcliff.errors import OpcliffError

ENGINE = Path(__file__).parent / "_native" / "opcliff-engine"


def engine_environment() -> dict[str, str]:
    """This process's environment, with what the engine needs to know."""
    return {**os.environ, "OPCLIFF_PYTHON": sys.executable}


def flag_words(flags: Iterable[tuple[str, object]]) -> list[str]:
    """A flag whose value is None is left out."""
    return [f"--{name}={value}" for name, value in flags if value is not None]


def own_folders() -> list[str]:
    """Those on this process's path that are not Python's. A module's classes may be in them."""
    installed = tuple(os.path.join(each, "") for each in (sys.prefix, sys.base_prefix))
    return [each for each in map(os.path.abspath, sys.path) if not each.startswith(installed)]


def call_engine(arguments: Sequence[str], echo: bool = False, path: Sequence[str] = ()) -> str:
    """Gives what the command prints. Raises OpcliffError unless it ran to its end.

    Status 1 is such an end: it says that a verdict fails, and the results say which.
    With `echo`, its output goes through Python's standard error too, so that a notebook shows it.
    Its workers look for modules in the folders of `path` too.
    """
    import subprocess
    import warnings

    environment = engine_environment()
    if path:
        folders = filter(None, [environment.get("PYTHONPATH"), *path])
        environment["PYTHONPATH"] = os.pathsep.join(folders)
    with subprocess.Popen(
        [ENGINE, *arguments],
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as engine:
        assert engine.stdout is not None
        output = problem = ""
        try:
            for line in engine.stdout:
                if problem or line.startswith("error: "):
                    problem += line
                    continue
                output += line
                if echo:
                    sys.stderr.write(line)
                elif line.startswith("warning: opcliff's shortcuts"):
                    warnings.warn(line.removeprefix("warning: ").strip(), stacklevel=3)
        except BaseException:
            engine.terminate()
            raise
    if engine.returncode not in (0, 1):
        cause = problem.removeprefix("error: ").strip()
        raise OpcliffError(cause or f"the engine ended with status {engine.returncode}")
    return output


def main() -> None:
    """The `opcliff` command. The engine replaces this process."""
    try:
        os.execve(ENGINE, ["opcliff", *sys.argv[1:]], engine_environment())
    except OSError as error:
        print(f"opcliff: cannot start {ENGINE}: {error.strerror}; reinstall it", file=sys.stderr)
        sys.exit(2)
