"""Tensors to NumPy arrays and back, for runtimes that speak NumPy."""

from __future__ import annotations

from typing import Any

import numpy as np
import numpy.typing as npt
import torch


def to_array(tensor: torch.Tensor) -> npt.NDArray[Any]:
    """An array with the tensor's own strides and memory."""
    tensor = tensor.detach().resolve_conj()
    if tensor.dtype != torch.bfloat16:
        return tensor.numpy()
    import ml_dtypes

    array: npt.NDArray[Any] = tensor.view(torch.int16).numpy().view(ml_dtypes.bfloat16)
    return array


def narrowed(tensor: torch.Tensor, dtype: Any, runtime: str) -> npt.NDArray[Any]:
    """An array in the dtype that a runtime takes in place of the tensor's own."""
    given = to_array(tensor)
    with np.errstate(over="ignore"):
        array = given.astype(dtype, copy=False)
    if array is given:
        return array
    if array.dtype.kind in "iu" and not np.array_equal(array, given):
        raise NotImplementedError(f"{runtime} takes integers as {array.dtype}; one does not fit")
    if given.dtype in (np.float64, np.complex128) and (
        (np.isinf(array) != np.isinf(given)).any() or ((array == 0) != (given == 0)).any()
    ):
        raise NotImplementedError(
            f"{runtime} takes {given.dtype} as {array.dtype}; a value does not fit"
        )
    return array


def to_tensor(value: Any) -> torch.Tensor:
    """A tensor of the array's dtype and shape."""
    array = np.require(value, requirements=["C", "W"])
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def flatten(result: Any) -> list[torch.Tensor]:
    """A model's result, which is one tensor or a sequence of them, as a list."""
    return [result] if isinstance(result, torch.Tensor) else list(result)
