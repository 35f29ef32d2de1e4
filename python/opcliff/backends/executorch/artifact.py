"""Runs a .pte file that was made elsewhere."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from executorch.exir.scalar_type import ScalarType
from executorch.exir.tensor import get_scalar_type
from executorch.runtime import Runtime, Verification

from opcliff.backends.base import Artifact, Loaded, Port
from opcliff.backends.executorch import quantised
from opcliff.torchkit.errors import LimitError
from opcliff.torchkit.shared import dtype_name


def _port(meta: Any, index: int) -> Port:
    try:
        tensor = meta.input_tensor_meta(index)
    except RuntimeError:
        return Port("", "", None)
    return Port("", dtype_name(get_scalar_type(ScalarType(tensor.dtype()))), list(tensor.sizes()))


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
    return Artifact(
        lambda: Loaded(run),
        inputs,
        [""] * meta.num_outputs(),
        bounded=True,
        writes_first=True,
        precision="float16" if any(each.dtype == "float16" for each in inputs) else "float32",
    )
