"""Makes and finds the environments of backends that pip cannot put beside the others."""

from __future__ import annotations

import os
import shutil
import site
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from opcliff.torchkit.errors import UnavailableError

#: Written last, so that an install that was cut short is not used.
_COMPLETE = "complete"
_CONDAS = ("micromamba", "mamba", "conda")


@dataclass(frozen=True)
class Environment:
    """What `opcliff install NAME` makes. It has one kind of packages."""

    name: str
    #: For pip. They go on top of this Python's own packages, so torch is not installed again.
    python: tuple[str, ...] = ()
    #: From conda-forge.
    native: tuple[str, ...] = ()

    @property
    def folder(self) -> Path:
        """Beside this Python's packages, so that it is removed with a virtual environment."""
        is_own = sys.prefix != sys.base_prefix or os.access(sys.prefix, os.W_OK)
        return Path(sys.prefix if is_own else site.getuserbase(), "share", "backends", self.name)

    @property
    def is_made(self) -> bool:
        return (self.folder / _COMPLETE).exists()

    @property
    def program(self) -> Path:
        return self.folder / "bin" / "python"

    @property
    def site_packages(self) -> Path:
        return self.folder / "lib" / "python{}.{}".format(*sys.version_info) / "site-packages"

    def make(self) -> None:
        """Brings it up to date if it is there. Raises UnavailableError."""
        if self.python:
            self._make_python()
        else:
            self._make_native()
        (self.folder / _COMPLETE).touch()

    def _make_python(self) -> None:
        (self.folder / _COMPLETE).unlink(missing_ok=True)
        _run(sys.executable, "-m", "venv", self.folder)
        own = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
        folders = "".join(f"{each}\n" for each in [*own, *site.getsitepackages()])
        (self.site_packages / "underneath.pth").write_text(folders)
        _run(self.program, "-m", "pip", "install", "--disable-pip-version-check", *self.python)

    def _make_native(self) -> None:
        conda = next(filter(None, map(shutil.which, _CONDAS)), None)
        if conda is None:
            raise UnavailableError(f"{self.name} comes from conda-forge; install micromamba first")
        verb = "install" if (self.folder / "conda-meta").exists() else "create"
        channel = "--override-channels", "--channel", "conda-forge"
        _run(conda, verb, "--yes", "--quiet", "--prefix", self.folder, *channel, *self.native)


def _run(*words: str | Path) -> None:
    done = subprocess.run(words, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode != 0:
        reason = "\n".join((done.stderr.strip() or done.stdout).splitlines()[-12:])
        raise UnavailableError(f"`{' '.join(map(str, words))}` failed:\n{reason}")
