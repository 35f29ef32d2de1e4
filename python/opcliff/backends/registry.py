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

from opcliff.backends.base import Adapter, Device, Runtime, Target
from opcliff.backends.custom import custom_runtime
from opcliff.backends.projects import PYTORCH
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
    # Every backend follows them all: one runtime may call another, and a custom backend any.
    variables = sorted({pattern for each in runtimes().values() for pattern in each.variables})
    return {
        "python": platform.python_version(),
        "platform": sys.platform,
        "variables": variables,
        "runtimes": described,
    }


def _describe_custom(name: str, reference: str) -> dict[str, Any]:
    try:
        return _describe(reference, custom_runtime(reference)) | {"custom": name}
    except UnavailableError as error:
        return {"custom": name, "problem": str(error)}


def install(name: str) -> dict[str, Any]:
    """Makes the environment of that name."""
    known = {
        each.environment.name: each.environment for each in runtimes().values() if each.environment
    }
    if name not in known:
        raise UnavailableError(
            f"only {' and '.join(sorted(known))} have an environment of their own; "
            "`opcliff backends` says how to install the others"
        )
    known[name].make()
    return {"folder": str(known[name].folder)}


def _packages(runtime: Runtime, device: Device, precision: str) -> dict[str, Any]:
    """What one backend needs, and has."""
    own = runtime.environment if runtime.environment and runtime.environment.python else None
    path = (str(own.site_packages),) if own and own.is_made else ()
    quantisers = runtime.quantiser_packages if precision == "int8" else ()
    versions: dict[str, str] = {}
    missing: list[str] = []
    editable = False
    for wanted in ("torch", "numpy", *runtime.packages, *device.packages, *quantisers):
        found = next(filter(None, (_distribution(each, path) for each in wanted.split("|"))), None)
        if found is None:
            missing.append(wanted.split("|")[0])
        else:
            versions[found[0]] = found[1]
            editable = editable or found[2]
    if runtime.adapter.compiles_cpp:
        versions["c++"] = _compiler_version()
    return {
        "extra": device.extra or runtime.extra,
        "environment": own.name if own else "",
        "python": str(own.program) if own and path else "",
        "cacheable": runtime.cacheable and not editable,
        "versions": versions,
        "missing": missing,
    }


def _describe_device(runtime: Runtime, device: Device) -> dict[str, Any]:
    before = dict.fromkeys(("export", "decomposition", "reference"), PYTORCH)
    projects = {**before, **runtime.projects, **device.projects}
    return dataclasses.asdict(device) | {
        "packages": {each: _packages(runtime, device, each) for each in device.precisions},
        "projects": {stage: dataclasses.asdict(each) for stage, each in projects.items() if each},
    }


def _describe(key: str, runtime: Runtime) -> dict[str, Any]:
    return {
        "key": key,
        "title": runtime.title,
        "artifact": runtime.artifact,
        "keeps_state": runtime.adapter.keeps_state,
        "pack": runtime.pack,
        "maps_inputs": runtime.maps_inputs,
        "exports": runtime.adapter.exports,
        "runs_kernels": runtime.adapter.runs_kernels,
        "takes_integers": runtime.adapter.takes_integers,
        "has_autograd": runtime.adapter.has_torch_tensors and runtime.adapter.trains,
        "devices": {
            name: _describe_device(runtime, each) for name, each in runtime.devices.items()
        },
        "options": {name: dataclasses.asdict(each) for name, each in runtime.options.items()},
    }


@functools.cache
def _distribution(name: str, first: tuple[str, ...]) -> tuple[str, str, bool] | None:
    """An installed package's name and version, and whether it is an editable install.

    It is looked for in the folders `first`, and then in this Python's own.
    """
    found = next(iter(importlib.metadata.distributions(name=name, path=[*first, *sys.path])), None)
    if found is None:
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
