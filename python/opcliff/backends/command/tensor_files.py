"""The .npy files in which the user's program gets its inputs and gives its outputs."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from opcliff.backends.common.arrays import to_array, to_tensor


def write_inputs(folder: Path, inputs: Sequence[torch.Tensor]) -> None:
    folder.mkdir()
    for index, tensor in enumerate(inputs):
        if tensor.dtype == torch.bfloat16:
            raise NotImplementedError("a .npy file cannot hold bfloat16")
        np.save(folder / f"input_{index}.npy", to_array(tensor.contiguous()))


def read_outputs(folder: Path, expected: int) -> list[torch.Tensor]:
    """Reads more than `expected` files if there are more, so that the engine reports the excess."""
    outputs: list[torch.Tensor] = []
    while (path := folder / f"output_{len(outputs)}.npy").exists() or len(outputs) < expected:
        outputs.append(_read_output(path))
    return outputs


def _read_output(path: Path) -> torch.Tensor:
    if not path.exists():
        raise FileNotFoundError(f"the command exited with status 0, but wrote no {path.name}")
    try:
        with path.open("rb") as file:
            array = np.lib.format.read_array(file, allow_pickle=False)
        return to_tensor(array.astype(array.dtype.newbyteorder("="), copy=False))
    except Exception as error:
        raise ValueError(
            f"the command's {path.name} is not an array of numbers: {error}"
        ) from error
