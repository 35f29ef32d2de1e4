"""Which of ONNX Runtime's execution providers a backend uses, and with what options."""

from __future__ import annotations

import json
from typing import Any

from opcliff.torchkit.errors import UnavailableError

CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"
WEBGPU = "WebGpuExecutionProvider"
_BY_DEVICE = {"cpu": CPU, "cuda": CUDA, "webgpu": WEBGPU, "coreml": "CoreMLExecutionProvider"}
# By default, CUDA computes a float32 model in TF32, and Core ML in float16.
_PROVIDER_OPTIONS = {
    CUDA: {"use_tf32": "0"},
    "CoreMLExecutionProvider": {"ModelFormat": "MLProgram"},
}


def parse_providers(text: str, device: str) -> dict[str, dict[str, str]]:
    """Reads the option "providers", which if empty stands for the device's own provider."""
    try:
        listed = json.loads(text) if text.startswith("[") else [text] if text else []
        pairs: list[Any] = [(item, {}) if isinstance(item, str) else item for item in listed]
        return {
            name: _PROVIDER_OPTIONS.get(name, {}) | more
            for name, more in pairs or [(_BY_DEVICE[device], {})]
        }
    except (ValueError, TypeError) as error:
        raise UnavailableError(
            f"providers must be a name, or a JSON list of names and [name, options] pairs; "
            f"got {text!r}"
        ) from error
