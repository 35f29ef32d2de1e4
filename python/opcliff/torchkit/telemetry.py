"""Turns off the telemetry of every backend. Call it before any of them is imported."""

import os
import sys
from typing import Any, cast


def turn_telemetry_off() -> None:
    """Every worker calls this, as a custom backend may import one of these runtimes itself."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    os.environ["NNCF_CI"] = "1"
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    # None makes an import fail. OpenVINO then uses its own stub, which sends nothing.
    modules = cast(dict[str, Any], sys.modules)
    modules["openvino_telemetry"] = None
    # Importing this one downloads an SDK.
    modules["executorch.backends.qualcomm"] = None
