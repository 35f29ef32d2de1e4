"""A stand-in for Apple's Core ML framework, for testing prediction code where there is none.

It reads the package that the adapter saved and enforces the rules that coremltools documents for
`predict`. Its values come from the MIL replay, so it says nothing about Apple's runtime.
"""

import platform
import warnings
import weakref
from pathlib import Path
from types import SimpleNamespace

import coremltools as ct
import numpy as np
from coremltools.models import compute_device, compute_plan
from metal_stand_in import stand_in_metal

from opcliff.backends.common import coreml_support
from opcliff.backends.coreml.mil.replay import replay_model

DEVICES = {
    "cpu": type("MLCPUComputeDevice", (), {})(),
    "gpu": type("MLGPUComputeDevice", (), {})(),
    "ane": type("MLNeuralEngineComputeDevice", (), {})(),
}


class StandInModel:
    def __init__(self, mac, converted, path):
        self.mac, self.converted, self.path = mac, converted, path
        self.description = ct.utils.load_spec(path).description

    def get_compiled_model_path(self):
        return self.path

    def predict(self, data):
        assert Path(self.path).exists(), "the package was removed too soon"
        assert set(data) == {feature.name for feature in self.description.input}
        for feature in self.description.input:
            value, declared = data[feature.name], feature.type.multiArrayType
            assert value.shape == tuple(declared.shape) and value.ndim >= 1
            assert value.dtype in (np.int32, np.float16, np.float32, np.float64)
            assert (value.dtype == np.int32) == (declared.dataType == declared.INT32)
            assert value.flags.writeable
        self.mac.real_model._update_float16_multiarray_input_to_float32(data)
        self.mac.bound += data.values()
        results = replay_model(
            self.converted, {f.name: data[f.name] for f in self.description.input}
        )
        # No rank 0, no float16, and no promise about the order of the names.
        return {
            name: np.atleast_1d(value.astype(np.float32) if value.dtype == np.float16 else value)
            for name, value in sorted(results.items(), reverse=True)
        }


class StandInMac:
    """Makes this process look like a Mac whose accelerator has only the operators named."""

    def __init__(self, monkeypatch, version="15.5", accelerated=(), compile_error=None):
        self.accelerated, self.compile_error = accelerated, compile_error
        self.converted, self.units = {}, None
        #: The inputs that Core ML still holds after `predict` has returned.
        self.bound = []
        self.real_model = ct.models.MLModel
        stand_in_metal(monkeypatch)
        monkeypatch.setattr(coreml_support, "can_predict", lambda: True)
        monkeypatch.setattr(coreml_support, "_sysctl", lambda name: f"stand-in {name}")
        monkeypatch.setattr(platform, "mac_ver", lambda: (version, ("", "", ""), "arm64"))
        monkeypatch.setattr(ct, "models", _Overlay(ct.models, MLModel=self.model))
        monkeypatch.setattr(compute_plan.MLComputePlan, "load_from_path", self.plan)
        monkeypatch.setattr(
            compute_device.MLComputeDevice,
            "get_all_compute_devices",
            lambda: [DEVICES["cpu"], DEVICES["gpu"]],
        )

    def release_inputs(self):
        """As Core ML does, later and without the GIL. Returns a weak reference to each."""
        references = [weakref.ref(array) for array in self.bound]
        self.bound.clear()
        return references

    def model(self, path, compute_units, **from_converter):
        if from_converter:
            model = self.real_model(path, compute_units=compute_units, **from_converter)
            self.converted[model.package_path] = model
            model.predict = StandInModel(self, model, model.package_path).predict
            return model
        if self.compile_error:
            message = "You will not be able to run predict() on this Core ML model. "
            warnings.warn(message + self.compile_error, RuntimeWarning, stacklevel=1)
        self.units = compute_units
        return StandInModel(self, self.converted[path], path)

    def plan(self, path, compute_units):
        assert compute_units == self.units
        device = {"CPU_ONLY": "cpu", "CPU_AND_NE": "ane"}.get(compute_units.name, "gpu")

        def usage(operation):
            if operation.operator_name == "const":
                return None
            name = device if operation.operator_name in self.accelerated else "cpu"
            return compute_plan.MLComputePlanDeviceUsage(DEVICES[name], [DEVICES[name]])

        function = ct.utils.load_spec(path).mlProgram.functions["main"]
        block = _block(function.block_specializations[function.opset])
        program = SimpleNamespace(functions={"main": SimpleNamespace(block=block)})
        return SimpleNamespace(
            model_structure=SimpleNamespace(program=program),
            get_compute_device_usage_for_mlprogram_operation=usage,
        )


class _Overlay:
    def __init__(self, module, **replaced):
        self.__dict__ |= replaced
        self.module = module

    def __getattr__(self, name):
        return getattr(self.module, name)


def _block(block):
    """A saved block, in the classes that MLComputePlan uses."""

    def argument(saved):
        names = [binding.name or None for binding in saved.arguments]
        bindings = [compute_plan.MLModelStructureProgramBinding(name, None) for name in names]
        return compute_plan.MLModelStructureProgramArgument(bindings)

    operations = [
        compute_plan.MLModelStructureProgramOperation(
            {name: argument(saved) for name, saved in op.inputs.items()},
            op.type,
            [compute_plan.MLModelStructureProgramNamedValueType(o.name, None) for o in op.outputs],
            [_block(inner) for inner in op.blocks],
            None,
        )
        for op in block.operations
    ]
    return compute_plan.MLModelStructureProgramBlock([], operations, list(block.outputs))
