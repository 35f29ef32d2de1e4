"""Finds the Python object that a user has named."""

from __future__ import annotations

import difflib
import hashlib
import importlib
import importlib.machinery
import importlib.util
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any


class SymbolError(ImportError):
    """A name leads to nothing, or to a module that fails to import."""


def load_symbol(path: str) -> Any:
    """Resolves "file:PATH::name", "package.module:name" or "package.module.name"."""
    if path.startswith("file:"):
        file, name = split_file_reference(path)
        return _attributes(_import_file(file), str(file), name.split("."))
    parts = path.replace(":", ".", 1).split(".")
    if not all(part.isidentifier() for part in parts):
        raise SymbolError(f'"{path}" is neither a dotted name nor file:PATH::NAME')
    module = _import_if_present(parts[0])
    if module is None:
        raise SymbolError(f'cannot load "{path}": no module named "{parts[0]}" is installed')
    length, longest = 1, path.partition(":")[0].count(".") + 1
    while length < longest and (inner := _import_if_present(".".join(parts[: length + 1]))):
        module, length = inner, length + 1
    return _attributes(module, ".".join(parts[:length]), parts[length:])


def import_all(names: Iterable[str]) -> None:
    """Imports each "file:PATH" or module, unless this process has already."""
    for name in names:
        if name.startswith("file:"):
            import_file(name.removeprefix("file:"))
        elif _import_if_present(name) is None:
            raise SymbolError(f'cannot import "{name}": no such module is installed')


def import_file(path: str) -> ModuleType:
    return _import_file(split_file_reference(f"file:{path}::_")[0])


def split_file_reference(reference: str) -> tuple[Path, str]:
    """The file, which exists, and the name in "file:PATH::name"."""
    text, _, name = reference.removeprefix("file:").rpartition("::")
    if not text or not name:
        raise SymbolError(f'"{reference}" must have the form file:PATH::NAME')
    file = Path(text).expanduser().resolve()
    if not file.is_file():
        siblings = (sibling.name for sibling in file.parent.glob("*.py"))
        raise SymbolError(f"there is no file {file}{suggestion(file.name, siblings)}")
    return file, name


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of a message about a name that does not exist. Empty if nothing is like it."""
    close = difflib.get_close_matches(name, list(known), n=1)
    return f'; did you mean "{close[0]}"?' if close else ""


def _import_if_present(name: str) -> ModuleType | None:
    try:
        return importlib.import_module(name)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            return None
        raise SymbolError(f"importing {name} raised {type(error).__name__}: {error}") from error


def _import_file(file: Path) -> ModuleType:
    # templates/repro/import_file.py.in gives this name too. A saved module finds its class by it.
    digest = hashlib.sha256(bytes(file)).hexdigest()[:12]
    name = re.sub(r"\W", "_", f"_{file.stem}_{digest}")
    if name in sys.modules:
        return sys.modules[name]
    # As for a script. It stays there, since a function may import a sibling later.
    if str(file.parent) not in sys.path:
        sys.path.insert(0, str(file.parent))
    loader = importlib.machinery.SourceFileLoader(name, str(file))
    spec = importlib.util.spec_from_file_location(name, file, loader=loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        # From the source: cached bytecode misses an edit within a second that keeps the length.
        exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        del sys.modules[name]
        raise SymbolError(f"importing {file} raised {type(error).__name__}: {error}") from error
    return module


def _attributes(value: Any, place: str, names: Sequence[str]) -> Any:
    for name in names:
        try:
            value = getattr(value, name)
        except AttributeError as error:
            raise SymbolError(f'{place} has no "{name}"{suggestion(name, dir(value))}') from error
        place = f"{place}.{name}"
    return value
