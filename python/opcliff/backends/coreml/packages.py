"""Reads an .mlpackage that was made elsewhere."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from coremltools.converters.mil.frontend.milproto.load import load
from coremltools.proto import MIL_pb2


def _operations(spec: Any) -> Iterator[Any]:
    for function in spec.mlProgram.functions.values():
        for block in function.block_specializations.values():
            yield from block.operations


def precision(spec: Any) -> str:
    results = (each for operation in _operations(spec) for each in operation.outputs)
    narrow = any(each.type.tensorType.dataType == MIL_pb2.FLOAT16 for each in results)
    return "float16" if narrow else "float32"


def is_quantised(spec: Any) -> bool:
    """Whether it quantises activations, or holds weights that are compressed."""
    return any(each.type.startswith(("constexpr_", "quantize")) for each in _operations(spec))


def read_program(model: Any) -> None:
    """Gives an MLModel the program that it has when it is fresh from the converter."""
    spec = model.get_spec()
    model._mil_program = load(spec, spec.specificationVersion, model.weights_dir)
