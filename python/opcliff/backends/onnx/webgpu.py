"""ONNX Runtime's WebGPU provider, which is a plug-in; and the adapter that it runs on."""

from __future__ import annotations

import ctypes
import functools
import os
import struct
import sys
import tempfile
from collections.abc import Mapping
from typing import Any

from opcliff.backends.environments import Environment
from opcliff.backends.onnx.providers import WEBGPU
from opcliff.torchkit.errors import UnavailableError

#: Mesa's Vulkan driver for the CPU. That of Debian 12 lacks features that WebGPU needs.
SOFTWARE_ADAPTER = Environment("webgpu", native=("mesa-lavapipe>=26", "libvulkan-loader"))
_DRIVERS, _LOADER = "share/vulkan/icd.d", "libvulkan.so.1"
#: VkPhysicalDeviceType, in the order in which WebGPU prefers them.
_KINDS = {2: "discrete GPU", 1: "integrated GPU", 3: "virtual GPU", 0: "other", 4: "software"}
_ADVICE = "install a Vulkan driver for the GPU, or a software adapter with `opcliff install webgpu`"


@functools.cache
def _vulkan() -> Any:
    """Loads Vulkan, with the software adapter as one more driver. A GPU still comes first."""
    if not SOFTWARE_ADAPTER.is_made:
        return ctypes.CDLL(_LOADER)
    folder = SOFTWARE_ADAPTER.folder
    os.environ.setdefault("VK_ADD_DRIVER_FILES", str(folder / _DRIVERS))
    os.environ.setdefault("MESA_SHADER_CACHE_DIR", tempfile.gettempdir())
    return ctypes.CDLL(str(folder / "lib" / _LOADER))


@functools.cache
def _device() -> Any:
    import onnxruntime as ort

    try:
        import onnxruntime_ep_webgpu as plugin

        if sys.platform == "linux":
            _vulkan()
    except ImportError as error:
        raise UnavailableError("WebGPU needs `pip install onnxruntime-ep-webgpu`") from error
    except OSError as error:
        raise UnavailableError(f"there is no Vulkan loader; {_ADVICE}") from error
    os.environ["ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER"] = "1"
    # Otherwise it warns of that setting.
    ort.set_default_logger_severity(3)
    ort.register_execution_provider_library("webgpu", plugin.get_library_path())
    found = [each for each in ort.get_ep_devices() if each.ep_name == WEBGPU]
    if not found:
        raise UnavailableError(f"WebGPU finds no device; {_ADVICE}")
    return found[0]


def add_provider(options: Any, settings: Mapping[str, str]) -> None:
    options.add_provider_for_devices([_device()], dict(settings))


def _adapters() -> list[tuple[int, str]]:
    """The type and the name of each of Vulkan's devices."""
    vulkan, instance, count = _vulkan(), ctypes.c_void_p(), ctypes.c_uint32(16)
    # A VkInstanceCreateInfo with nothing but its type.
    if vulkan.vkCreateInstance(struct.pack("i60x", 1), None, ctypes.byref(instance)) != 0:
        return []
    devices = (ctypes.c_void_p * count.value)()
    vulkan.vkEnumeratePhysicalDevices(instance, ctypes.byref(count), devices)
    found = []
    for device in devices[: count.value]:
        properties = ctypes.create_string_buffer(1024)
        vulkan.vkGetPhysicalDeviceProperties(ctypes.c_void_p(device), properties)
        kind, name = struct.unpack_from("16xi256s", properties)
        found.append((kind, name.partition(b"\0")[0].decode()))
    vulkan.vkDestroyInstance(instance, None)
    return found


def describe_adapter() -> dict[str, str]:
    """On Linux. The provider does not say which it chose, so these are all of the best kind."""
    _device()
    adapters = _adapters()
    for kind, words in _KINDS.items():
        if names := sorted({name for own, name in adapters if own == kind}):
            return {"adapter": " or ".join(names), "adapter_kind": words}
    raise UnavailableError(f"Vulkan finds no device; {_ADVICE}")


def repro_source(settings: Mapping[str, str]) -> str:
    """Lines of a function that give its `options` the provider."""
    lines = ["import onnxruntime_ep_webgpu as plugin", ""]
    if sys.platform == "linux" and SOFTWARE_ADAPTER.is_made:
        place = os.path.relpath(SOFTWARE_ADAPTER.folder, sys.prefix)
        lines = [
            "import ctypes",
            "import sys",
            "",
            *lines,
            f"mesa = os.path.join(sys.prefix, {place!r})  # For a machine with no GPU.",
            "if os.path.exists(mesa):",
            f'    os.environ.setdefault("VK_ADD_DRIVER_FILES", mesa + "/{_DRIVERS}")',
            f'    ctypes.CDLL(mesa + "/lib/{_LOADER}")',
        ]
    found = f"[each for each in ort.get_ep_devices() if each.ep_name == {WEBGPU!r}]"
    lines += [
        'os.environ["ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER"] = "1"',
        f"if not {found}:",
        '    ort.register_execution_provider_library("webgpu", plugin.get_library_path())',
        f"devices = {found}",
        f"options.add_provider_for_devices(devices[:1], {dict(settings)!r})",
    ]
    return "".join(f"    {line}\n" if line else "\n" for line in lines)
