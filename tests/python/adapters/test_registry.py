"""What the engine is told about the built-in backends."""

import subprocess
import sys

import pytest

from kit import ROOT
from opcliff.backends import registry


def described():
    """Each device's runtime and itself, under a name such as "onnx_cpu"."""
    return {
        f"{runtime['key']}_{name}": (runtime, device)
        for runtime in registry.describe([])["runtimes"]
        for name, device in runtime.get("devices", {}).items()
    }


def test_each_runtime_adds_the_variables_that_steer_it():
    assert {"ORT_*", "VK_*", "LITERT_*", "AOTI_*"} <= set(registry.describe([])["variables"])


def test_cases_are_not_packed_where_core_ml_chooses_their_device():
    found = described()
    unpacked = {
        name: each["unpacked_on"] for name, (_, each) in found.items() if each["unpacked_on"]
    }
    assert unpacked == dict.fromkeys(
        [
            "coreai_gpu",
            "coreai_ane",
            "coreml_gpu",
            "coreml_ane",
            "coreml_any",
            "executorch_coreml",
            "onnx_coreml",
        ],
        ("darwin",),
    )
    assert found["coreml_cpu"][0]["options"]["compute_units"]["unpacks"]
    assert found["onnx_cpu"][0]["options"]["providers"]["unpacks"]


@pytest.mark.parametrize("name", ["coreml_gpu", "coreml_converter", "executorch_coreml"])
def test_both_tables_are_searched_and_the_default_stays_pytorchs(name):
    runtime, device = described()[name]
    [option] = [runtime["options"][each] for each in device["varied"]]
    assert (option["default"], option["choices"]) == ("true", ("true", "false"))


def test_every_project_has_the_layout_that_it_names():
    layouts = {
        each["layout"] for _, device in described().values() for each in device["projects"].values()
    }
    files = (ROOT / "python/opcliff/templates/reports").iterdir()
    assert layouts == {each.name.removesuffix(".md.in") for each in files}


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
        "coreai",
        "litert_torch",
    }
    script = (
        "import sys; from opcliff.backends import registry; registry.describe([]);"
        f"print({frameworks!r} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
