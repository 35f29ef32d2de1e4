"""Finds the runtimes, and describes them to the engine without importing any framework."""

from __future__ import annotations

import dataclasses
import functools
import importlib
import importlib.metadata
import json
import os
import pkgutil
import platform
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from opcliff.backends.base import Adapter, Runtime, Target
from opcliff.backends.custom import custom_runtime
from opcliff.torchkit.errors import UnavailableError

ENTRY_POINT_GROUP = "opcliff.backends"


@functools.cache
def runtimes() -> dict[str, Runtime]:
    """The built-in runtimes, by name: the `RUNTIME` of each package beside this file."""
    found = pkgutil.iter_modules([str(Path(__file__).parent)], prefix=f"{__package__}.")
    modules = [importlib.import_module(each.name) for each in found if each.ispkg]
    return {each.RUNTIME.name: each.RUNTIME for each in modules if hasattr(each, "RUNTIME")}


def make_adapter(spec: dict[str, Any], quantised: bool = False) -> Adapter:
    """The adapter for a backend that the engine has resolved, and a model that may be quantised."""
    runtime = runtimes().get(spec["runtime"]) or custom_runtime(spec["runtime"])
    options = spec["options"] | dict(runtime.quantised_options if quantised else {})
    return runtime.adapter(Target(spec["device"], spec["precision"], options, quantised))


def describe(files: list[str]) -> dict[str, Any]:
    """Every runtime of this Python, and those at the `file:` paths given."""
    described = [_describe(name, each) for name, each in runtimes().items()]
    for point in importlib.metadata.entry_points(group=ENTRY_POINT_GROUP):
        described.append(_describe_custom(point.name, point.value))
    described += [_describe_custom(path, path) for path in files]
    return {"python": platform.python_version(), "platform": sys.platform, "runtimes": described}


def _describe_custom(name: str, reference: str) -> dict[str, Any]:
    try:
        return _describe(reference, custom_runtime(reference)) | {"custom": name}
    except UnavailableError as error:
        return {"custom": name, "problem": str(error)}


def _packages(runtime: Runtime, more: tuple[str, ...] = ()) -> dict[str, Any]:
    versions: dict[str, str] = {}
    missing: list[str] = []
    editable = False
    for wanted in ("torch", "numpy", *runtime.packages, *more):
        found = next(filter(None, map(_distribution, wanted.split("|"))), None)
        if found is None:
            missing.append(wanted.split("|")[0])
        else:
            versions[found[0]] = found[1]
            editable = editable or found[2]
    if runtime.adapter.compiles_cpp:
        versions["c++"] = _compiler_version()
    return {
        "extra": runtime.extra,
        "cacheable": runtime.cacheable and not editable,
        "versions": versions,
        "missing": missing,
    }


def _describe(key: str, runtime: Runtime) -> dict[str, Any]:
    return {
        "key": key,
        "title": runtime.title,
        **_packages(runtime),
        "with_quantiser": _packages(runtime, runtime.quantiser_packages),
        "artifact": runtime.artifact,
        "keeps_state": runtime.adapter.keeps_state,
        "pack": runtime.pack,
        "maps_inputs": runtime.maps_inputs,
        "exports": runtime.adapter.exports,
        "takes_integers": runtime.adapter.takes_integers,
        "has_torch_tensors": runtime.adapter.has_torch_tensors,
        "devices": {name: dataclasses.asdict(each) for name, each in runtime.devices.items()},
        "options": {name: dataclasses.asdict(each) for name, each in runtime.options.items()},
    }


@functools.cache
def _distribution(name: str) -> tuple[str, str, bool] | None:
    """An installed package's name and version, and whether it is an editable install."""
    try:
        found = importlib.metadata.distribution(name)
    except importlib.metadata.PackageNotFoundError:
        return None
    origin = json.loads(found.read_text("direct_url.json") or "{}")
    # Parsing all of a package's metadata takes longer than the rest of a cached run.
    head = (found.read_text("METADATA") or found.read_text("PKG-INFO") or "")[:4096]
    versions = [line[8:].strip() for line in head.splitlines() if line.startswith("Version:")]
    in_source_tree = "dir_info" in origin or found.read_text("RECORD") is None
    return name, versions[0] if versions else found.version, in_source_tree


@functools.cache
def _compiler_version() -> str:
    compiler = shutil.which(os.environ.get("CXX", "clang++" if sys.platform == "darwin" else "g++"))
    if compiler is None:
        return "none"
    answer = subprocess.run([compiler, "--version"], capture_output=True, text=True, check=False)
    return answer.stdout.partition("\n")[0]
