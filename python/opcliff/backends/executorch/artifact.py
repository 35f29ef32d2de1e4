"""Runs a .pte file that was made elsewhere."""

from __future__ import annotations

import contextlib
import mmap
import re
import struct
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from executorch.exir.scalar_type import ScalarType
from executorch.exir.tensor import get_scalar_type
from executorch.runtime import Runtime, Verification
from flatbuffers.table import Table

from opcliff.backends.base import Artifact, Loaded, Port
from opcliff.backends.executorch import quantised
from opcliff.torchkit.errors import LimitError
from opcliff.torchkit.shared import dtype_name

#: In XNNPACK's schema: the kind of XValueUnion that has scales, and a tensor's datatype.
_QUANTISED_TENSOR, _FLOAT16 = 2, 2


def _port(meta: Any, index: int) -> Port:
    try:
        tensor = meta.input_tensor_meta(index)
    except RuntimeError:
        return Port("", "", None)
    return Port("", dtype_name(get_scalar_type(ScalarType(tensor.dtype()))), list(tensor.sizes()))


def _field(table: Any, number: int) -> int:
    """Where a field of a flatbuffer's table is, from its start; 0 if it has its default."""
    return int(table.Offset(4 + 2 * number))


def _tensor_kinds(path: Path) -> set[str]:
    """Which of "quantised" and "float16" the file has, in XNNPACK's graphs or as operators."""
    kinds = set()
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if data.find(b"quantized_decomposed::") >= 0:
            kinds.add("quantised")
        # Each graph has a header, which says how far on its flatbuffer starts.
        for start in [each.start() for each in re.finditer(rb"\0{4}XH00", data)]:
            start += struct.unpack_from("<I", data, start + 10)[0]
            graph = Table(data, start + struct.unpack_from("<I", data, start)[0])
            values = _field(graph, 2)
            for place in range(graph.VectorLen(values) if values else 0):
                value = Table(data, graph.Indirect(graph.Vector(values) + 4 * place))
                tensor = Table(data, value.Indirect(value.Pos + _field(value, 1)))
                if data[value.Pos + _field(value, 0)] == _QUANTISED_TENSOR:
                    kinds.add("quantised")
                elif _field(tensor, 0) and data[tensor.Pos + _field(tensor, 0)] == _FLOAT16:
                    kinds.add("float16")
    return kinds


def open_pte(
    path: Path, name: str, logged: Callable[[], contextlib.AbstractContextManager[None]]
) -> Artifact:
    """`name` is of the method to run. The runtime's calls are made inside `logged`."""
    quantised.import_kernels()
    program = Runtime.get().load_program(path, verification=Verification.InternalConsistency)
    if name not in program.method_names:
        raise ValueError(
            f'it has no method "{name}", only {", ".join(sorted(program.method_names))}; '
            "name one as in executorch_cpu_fp32[method_name=NAME]"
        )
    method = program.load_method(name)
    meta = method.metadata

    def run(inputs: Sequence[torch.Tensor]) -> Sequence[torch.Tensor]:
        try:
            with logged():
                return list(map(torch.as_tensor, program.load_method(name).execute(inputs)))
        except RuntimeError as error:
            # The file does not say beforehand which of its sizes are fixed.
            if "Error resizing tensor at input" not in str(error):
                raise
            sizes = " ".join(str(list(each.shape)) for each in inputs if torch.is_tensor(each))
            raise LimitError(f"{path.name} was made for other sizes than {sizes}") from None

    inputs = [_port(meta, index) for index in range(meta.num_inputs())]
    kinds = _tensor_kinds(path) | {each.dtype for each in inputs}
    return Artifact(
        lambda: Loaded(run),
        inputs,
        [""] * meta.num_outputs(),
        bounded=True,
        writes_first=True,
        precision="float16" if "float16" in kinds else "float32",
        quantised="quantised" in kinds,
    )
