"""For tests only: puts the `Kernels` of the planted file PLANTED_KERNELS under `torch_cpu_*`.

A custom backend is always fp32, so this is how planted kernels get a 16-bit precision. The file
`integers` goes under the int8 backends instead.
"""

import contextlib
import importlib
import importlib.machinery
import os
import sys
from pathlib import Path


def _plant(eager):
    scope = eager.Eager._scope

    @contextlib.contextmanager
    def planted_scope(self):
        with scope(self), importlib.import_module(os.environ["PLANTED_KERNELS"]).Kernels():
            yield

    eager.Eager._scope = planted_scope


def _plant_integers(module):
    adapter = module.RUNTIME.adapter
    setup = adapter.setup

    def planted_setup(self):
        setup(self)
        importlib.import_module("integers").plant(adapter)

    adapter.setup = planted_setup


PLANTS = {"opcliff.backends.eager": _plant}
if os.environ["PLANTED_KERNELS"] == "integers":
    PLANTS = {f"opcliff.backends.{x}": _plant_integers for x in ("executorch", "onnx", "openvino")}


class Finder:
    def find_spec(self, name, path, target=None):
        if name not in PLANTS:
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        load = spec.loader.exec_module
        spec.loader.exec_module = lambda module: (load(module), PLANTS[name](module))
        return spec


sys.path.append(str(Path(__file__).parents[1]))
sys.meta_path.insert(0, Finder())
