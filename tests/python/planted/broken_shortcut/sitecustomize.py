"""For tests only: adds a shortcut to the ONNX exporter that fails on the operator PLANTED_BREAK."""

import importlib.machinery
import os
import sys


def _failing(export):
    def stand_in(program, **options):
        if f"aten.{os.environ['PLANTED_BREAK']}." in str(program.graph):
            raise TypeError("planted break")
        return export(program, **options)

    return stand_in


def _plant(module):
    module.SHORTCUTS += (("torch.onnx", "export", _failing),)


class Finder:
    def find_spec(self, name, path, target=None):
        if name != "opcliff.backends.onnx.shortcuts":
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        load = spec.loader.exec_module
        spec.loader.exec_module = lambda module: (load(module), _plant(module))
        return spec


sys.meta_path.insert(0, Finder())
