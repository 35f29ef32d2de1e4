"""OpenVINO's PyTorch frontend and its CPU plugin."""

from __future__ import annotations

import contextlib
import functools
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from opcliff.backends.base import STRICT, Adapter, Artifact, Device, Loaded, Port, Runtime, switch
from opcliff.backends.projects import on_github, owners
from opcliff.torchkit.errors import UnavailableError
from opcliff.torchkit.telemetry import turn_telemetry_off

if TYPE_CHECKING:
    import torch

_RESHAPE = "\n    converted.reshape({i: list(x.shape) for i, x in enumerate(inputs)})"
_HINTS = {"fp32": "f32", "fp16": "f16", "bf16": "bf16", "int8": "f32"}
_DTYPES = {
    "boolean": "bool",
    "bf16": "bfloat16",
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    "u8": "uint8",
}
#: The layers of a compiled model that are none of the model's own operators.
_NO_KERNELS = ("Input", "Output", "Const", "Reorder", "Convert", "FakeQuantize")


@dataclass(frozen=True)
class Converted:
    """An `openvino.Model`, and the position of each of its inputs among the program's."""

    model: Any
    positions: list[int]


class OpenVino(Adapter):
    takes_float32 = True
    lacks = re.compile(
        r"No conversion rule found|Unsupported operation of type|This is OpenVINO internal type"
        r"|The supported shape of the input|KeyError: '?torch\.uint\d+"
        r"|(?i:(do|does)(n't| not) support|(is|are)(n't| not) supported|only .{1,60} supported"
        r"|unsupported (\w+ ){0,2}(type|precision|rank|mode))"
    )
    decomposes = True
    keeps_state = False

    def setup(self) -> None:
        turn_telemetry_off()
        import openvino  # noqa: F401

        if self.target.precision == "int8":
            import nncf

            nncf.disable_logging()

    @functools.cached_property
    def core(self) -> Any:
        import openvino as ov

        return ov.Core()

    def probe(self) -> dict[str, str]:
        import openvino as ov
        import openvino.opset13 as ops

        # The plugin's list of capabilities leaves out bf16 that it emulates, so ask a model.
        x = ops.parameter([1], ov.Type.f32)
        used = self._compile(ov.Model([ops.relu(x)], [x])).get_property("INFERENCE_PRECISION_HINT")
        processor = self.core.get_property("CPU", "FULL_DEVICE_NAME").strip()
        wanted = _HINTS[self.target.precision]
        if used.get_type_name() != wanted:
            raise UnavailableError(
                f"on this processor ({processor}) OpenVINO computes in {used.get_type_name()} "
                f"when asked for {wanted}; use openvino_cpu_fp32, or a processor that has {wanted}"
            )
        capabilities = self.core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        return {"processor": processor, "capabilities": " ".join(capabilities)}

    def quantise(
        self, program: torch.export.ExportedProgram, calls: Sequence[Sequence[torch.Tensor]]
    ) -> torch.nn.Module:
        import nncf

        module, data = program.module(check_guards=False), nncf.Dataset(list(map(tuple, calls)))
        # Only the end of its output is reported after a crash, and progress bars would fill it.
        with contextlib.redirect_stdout(io.StringIO()):
            quantised: torch.nn.Module = nncf.quantize(module, data, subset_size=len(calls))
        return quantised

    def open(self, path: Path) -> Artifact:
        model = self.core.read_model(path)
        weights = {
            each.get_element_type().get_type_name()
            for each in model.get_ops()
            if each.get_type_name() == "Constant"
        }
        floats = weights | {each.get_element_type().get_type_name() for each in model.inputs}
        coarsest = next((each for each in ("bf16", "f16") if each in floats), "f32")
        return Artifact(
            lambda: self.load(Converted(model, list(range(len(model.inputs))))),
            [_port(each) for each in model.inputs],
            [min(each.get_names(), default="") for each in model.outputs],
            precision=_DTYPES[coarsest],
            quantised=_is_quantised(model) or not weights.isdisjoint(("i8", "u8", "i4", "u4")),
        )

    def convert(self, program: Any, inputs: Sequence[torch.Tensor]) -> Converted:
        import openvino as ov

        model = ov.convert_model(program)
        positions = _input_positions(model, program.graph_signature.user_inputs)
        for port, position in zip(model.inputs, positions, strict=True):
            if port.element_type.is_dynamic():
                raise NotImplementedError(f"OpenVINO has no {inputs[position].dtype} inputs")
        values = [node.meta.get("val") for node in program.graph.find_nodes(op="placeholder")]
        symbolic = any(not isinstance(n, int) for x in values for n in getattr(x, "shape", ()))
        if positions and self.flag("static_shapes") and not symbolic:
            model.reshape({i: ov.PartialShape(inputs[p].shape) for i, p in enumerate(positions)})
        return Converted(model, positions)

    def load(self, converted: Converted) -> Loaded:
        compiled = self._compile(converted.model)
        request = compiled.create_infer_request()

        def run(inputs: Sequence[torch.Tensor]) -> Sequence[torch.Tensor]:
            values = [_to_openvino(inputs[position]) for position in converted.positions]
            # On one thread, `infer` loses a kernel's exception and leaves the outputs unwritten.
            request.start_async(values)
            request.wait()
            return [_to_torch(output) for output in request.output_tensors]

        quantised = self.target.quantised or _is_quantised(converted.model)
        return Loaded(run, integer_kernels=_integer_kernels(compiled) if quantised else None)

    def _compile(self, model: Any) -> Any:
        import torch

        config = {
            "INFERENCE_PRECISION_HINT": _HINTS[self.target.precision],
            "INFERENCE_NUM_THREADS": torch.get_num_threads(),
            # Otherwise every worker pins itself to the same cores.
            "ENABLE_CPU_PINNING": False,
            # Otherwise a model with integer weights may get 8-bit activations, despite the hint.
            "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0,
        }
        return self.core.compile_model(model, "CPU", config)

    def repro_values(self, symbolic: bool) -> Mapping[str, str]:
        return {
            "strict": repr(self.flag("strict")),
            "hint": _HINTS[self.target.precision],
            "reshape": _RESHAPE if self.flag("static_shapes") and not symbolic else "",
        }


def _port(port: Any) -> Port:
    shape = port.get_partial_shape()
    sizes = [n.get_length() if n.is_static else -1 for n in shape] if shape.rank.is_static else None
    dtype = _DTYPES.get(port.get_element_type().get_type_name(), "")
    # The converter gives an input its position as a further name.
    return Port(max(port.get_names(), key=str.isidentifier, default=""), dtype, sizes)


def _is_quantised(model: Any) -> bool:
    return any(each.get_type_name() == "FakeQuantize" for each in model.get_ops())


def _integer_kernels(compiled: Any) -> tuple[int, int]:
    layers = [each.get_rt_info() for each in compiled.get_runtime_model().get_ops()]
    precisions = [
        each["runtimePrecision"].astype(str)
        for each in layers
        if each["layerType"].astype(str) not in _NO_KERNELS
    ]
    return sum(each in ("i8", "u8") for each in precisions), len(precisions)


def _input_positions(model: Any, names: Sequence[str]) -> list[int]:
    """The converter keeps the order of inputs, but drops those that nothing uses."""
    if len(model.inputs) == len(names):
        return list(range(len(names)))
    places = {name: i for i, name in enumerate(names)}
    positions = [places[n] for port in model.inputs for n in port.get_names() if n in places]
    if len(positions) != len(model.inputs):
        raise NotImplementedError("OpenVINO dropped some inputs and renamed others")
    return positions


def _to_openvino(tensor: torch.Tensor) -> Any:
    import numpy as np
    import openvino as ov
    import torch

    from opcliff.backends.common.arrays import to_array

    if tensor.dtype != torch.bfloat16:
        return to_array(tensor)
    result = ov.Tensor(ov.Type.bf16, list(tensor.shape))
    result.data.view(np.int16)[...] = to_array(tensor.view(torch.int16))
    return result


def _to_torch(tensor: Any) -> torch.Tensor:
    """Copies, since the next run overwrites the request's outputs."""
    import openvino as ov
    import torch

    from opcliff.backends.common.arrays import to_tensor

    result = to_tensor(tensor.data.copy())
    # NumPy has no bfloat16, so those bits come labelled as float16.
    return result.view(torch.bfloat16) if tensor.element_type == ov.Type.bf16 else result


_PROJECT = on_github("OpenVINO", "openvinotoolkit/openvino", "openvino")

RUNTIME = Runtime(
    name="openvino",
    title="OpenVINO",
    adapter=OpenVino,
    variables=("OV_*", "OPENVINO_*"),
    devices={"cpu": Device(precisions=tuple(_HINTS))},
    packages=("openvino",),
    extra="openvino",
    quantiser_packages=("nncf",),
    artifact=".xml",
    projects=owners(_PROJECT, _PROJECT),
    options={
        "strict": STRICT,
        "static_shapes": switch(False, "fix the input shapes, which the converter leaves dynamic"),
    },
)
