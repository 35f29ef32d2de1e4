"""What the engine is told about the built-in backends."""

import subprocess
import sys
from types import SimpleNamespace

import pytest

from opcliff.backends import registry


def described(monkeypatch, platform):
    """Each device's runtime and itself, under a name such as "onnx_cpu"."""
    monkeypatch.setattr(registry, "sys", SimpleNamespace(platform=platform))
    return {
        f"{runtime['key']}_{name}": (runtime, device)
        for runtime in registry.describe([])["runtimes"]
        for name, device in runtime.get("devices", {}).items()
    }


def test_cases_are_not_packed_where_core_ml_chooses_their_device(monkeypatch):
    linux, mac = described(monkeypatch, "linux"), described(monkeypatch, "darwin")
    assert list(linux) == list(mac)
    changed = {
        name: mac[name][0]["pack"] for name in mac if mac[name][0]["pack"] != linux[name][0]["pack"]
    }
    assert changed == dict.fromkeys(
        ["coreml_gpu", "coreml_ane", "coreml_any", "executorch_coreml", "onnx_coreml"], 1
    )
    assert mac["coreml_cpu"][0]["options"]["compute_units"]["unpacks"]
    assert mac["onnx_cpu"][0]["options"]["providers"]["unpacks"]


@pytest.mark.parametrize("name", ["coreml_gpu", "coreml_converter", "executorch_coreml"])
def test_both_tables_are_searched_and_the_default_stays_pytorchs(name, monkeypatch):
    runtime, device = described(monkeypatch, "linux")[name]
    [option] = [runtime["options"][each] for each in device["varied"]]
    assert (option["default"], option["choices"]) == ("true", ("true", "false"))


def test_describing_every_runtime_imports_no_framework():
    frameworks = {
        "torch",
        "numpy",
        "onnx",
        "onnxruntime",
        "executorch",
        "coremltools",
        "openvino",
        "iree",
    }
    script = (
        "import sys; from opcliff.backends import registry; registry.describe([]);"
        f"print({frameworks!r} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
