"""What the backends that go through coremltools have in common."""

from __future__ import annotations

import logging
import platform
import subprocess
import sys
from collections.abc import Mapping
from typing import Any

from opcliff.backends.common.enum_options import member

#: How coremltools says that it lacks an operator, dtype or rank.
LACKS = (
    r"convert function for op '.*' not implemented|Unsupported fx node"
    r"|only supports tensors with rank <= 5"
    r"|expects tensor or scalar of dtype from type domain|KeyError: torch\.\w+"
)


def import_coremltools() -> Any:
    """Imports coremltools without its warnings about what this platform lacks."""
    logging.getLogger("coremltools").setLevel(logging.ERROR)
    import coremltools

    return coremltools


def can_predict() -> bool:
    """Whether this platform has the Core ML framework."""
    return sys.platform == "darwin"


def computes_in_fp16(options: Mapping[str, str], option: str, precision: str) -> bool:
    """Reads an option that overrides the precision in a backend's name."""
    names = {"auto": precision == "fp16", "fp32": False, "fp16": True}
    return member(options, option, names | {"FLOAT32": False, "FLOAT16": True})


def describe_hardware() -> dict[str, str]:
    """The chip, the system, and the devices that Core ML can use. Only for macOS."""
    return {
        "chip": _sysctl("machdep.cpu.brand_string"),
        "macos": f"{platform.mac_ver()[0]} ({_sysctl('kern.osversion')})",
        **_accelerators(),
    }


def _accelerators() -> dict[str, str]:
    from opcliff.torchkit.devices import metal_problem

    try:
        from coremltools.models.compute_device import MLComputeDevice

        devices = {device_name(device) for device in MLComputeDevice.get_all_compute_devices()}
    except Exception:  # Core ML may still predict, so this must not stop the backend.
        return {"metal": "unknown", "ane": "unknown"}
    metal = "no" if "gpu" not in devices else "unusable" if metal_problem() else "yes"
    return {"metal": metal, "ane": "yes" if "ane" in devices else "no"}


def device_name(device: object) -> str:
    """The name that backends give to an MLComputeDevice."""
    kind = type(device).__name__
    return {
        "MLCPUComputeDevice": "cpu",
        "MLGPUComputeDevice": "gpu",
        "MLNeuralEngineComputeDevice": "ane",
    }.get(kind, kind)


def _sysctl(name: str) -> str:
    command = ["/usr/sbin/sysctl", "-n", name]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return "unknown"
