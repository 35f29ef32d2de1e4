"""Gives each worker its own cache of the models that Core ML compiles.

Core ML and ExecuTorch's delegate for it keep every model under ~/Library, whatever TMPDIR says. A
hunt would leave gigabytes there, and parallel workers would share the delegate's SQLite index,
which waits only 100 ms for a lock. Apple's frameworks take "~" from CFFIXED_USER_HOME if it is set,
so a worker points that at a temporary folder. Python's own idea of "~" does not change.
"""

from __future__ import annotations

import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from opcliff.backends.common import coreml_support

_VARIABLE = "CFFIXED_USER_HOME"
#: Under Library/Caches: the delegate's models, and Core ML's own, by build of macOS.
_MODELS = ("executorchcoreml/models/*", "**/com.apple.e5rt.e5bundlecache/*/*")
#: The first lines of a repro script, which give it a private cache too.
REPRO_SOURCE = f"""import os
import tempfile

# Keeps the models that Core ML compiles out of ~/Library.
CACHE_HOME = tempfile.TemporaryDirectory()
os.environ["{_VARIABLE}"] = CACHE_HOME.name


"""


@dataclass(frozen=True)
class _Home:
    folder: tempfile.TemporaryDirectory[str]
    #: What the user had set the variable to.
    replaced: str | None


_home: _Home | None = None


def make_private() -> None:
    """Moves the cache. Call it before importing ExecuTorch, which opens the cache on import."""
    global _home
    if _home is not None or not coreml_support.can_predict():
        return
    _home = _Home(tempfile.TemporaryDirectory(prefix="home-"), os.environ.get(_VARIABLE))
    for name in ("Caches", "Application Support"):
        Path(_home.folder.name, "Library", name).mkdir(parents=True)
    os.environ[_VARIABLE] = _home.folder.name


def remove_earlier_models() -> None:
    """Deletes the compiled models in the private cache. Call it before loading a model."""
    if _home is None:
        return
    caches = Path(_home.folder.name, "Library", "Caches")
    for model in [path for pattern in _MODELS for path in caches.glob(pattern)]:
        shutil.rmtree(model, ignore_errors=True)


def users_environment() -> dict[str, str]:
    """The environment without the private cache, for a user's program that needs its real home."""
    environment = dict(os.environ)
    if _home is not None:
        environment.pop(_VARIABLE, None)
        if _home.replaced is not None:
            environment[_VARIABLE] = _home.replaced
    return environment
