"""MIL's slicing, gather and scatter operators, as its documentation defines them.

Each takes the operator's inputs by name. `validate_indices` is an input from iOS 17 on, which is
also when a negative index stopped being valid.
"""

from collections.abc import Callable
from typing import Any

import numpy as np


def _slices(
    begin: Any,
    end: Any,
    stride: Any = None,
    begin_mask: Any = None,
    end_mask: Any = None,
    squeeze_mask: Any = None,
) -> tuple[Any, ...]:
    def masked(mask: Any, axis: int) -> bool:
        return mask is not None and bool(mask[axis])

    index: list[Any] = []
    for axis in range(len(begin)):
        start = None if masked(begin_mask, axis) else int(begin[axis])
        stop = None if masked(end_mask, axis) else int(end[axis])
        step = 1 if stride is None else int(stride[axis])
        index.append((start or 0) if masked(squeeze_mask, axis) else slice(start, stop, step))
    return tuple(index)


def slice_by_index(x: Any, **bounds: Any) -> Any:
    return x[_slices(**bounds)]


def slice_update(x: Any, update: Any, **bounds: Any) -> Any:
    result, index = x.copy(), _slices(**bounds)
    if np.shape(result[index]) != update.shape:
        raise NotImplementedError("the update does not have the shape of the slice")
    result[index] = update
    return result


def slice_by_size(x: Any, begin: Any, size: Any) -> Any:
    rest = x[tuple(slice(start, None) for start in begin)]
    return rest[tuple(slice(None if length == -1 else length) for length in size)]


def _checked(indices: Any, validate_indices: bool | None) -> Any:
    """NumPy rejects an index that is too large, but would wrap a negative one."""
    if validate_indices is not None and (indices < 0).any():
        raise NotImplementedError("the result for a negative index is undefined")
    return indices


def _along(indices: Any, axis: Any) -> tuple[Any, ...]:
    index = list(np.indices(indices.shape, sparse=True))
    index[axis] = indices
    return tuple(index)


def gather(
    x: Any, indices: Any, axis: Any, batch_dims: Any = 0, validate_indices: bool | None = None
) -> Any:
    if batch_dims:
        raise NotImplementedError("batch dimensions are not written")
    return np.take(x, _checked(indices, validate_indices), axis)


def gather_along_axis(x: Any, indices: Any, axis: Any, validate_indices: bool | None = None) -> Any:
    return x[_along(_checked(indices, validate_indices), axis)]


def gather_nd(
    x: Any, indices: Any, batch_dims: Any = 0, validate_indices: bool | None = None
) -> Any:
    batches = np.indices(indices.shape[:-1], sparse=True)[: int(batch_dims)]
    return x[(*batches, *np.moveaxis(_checked(indices, validate_indices), -1, 0))]


_COMBINE: dict[str, Any] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "max": np.maximum,
    "min": np.minimum,
}


def _scattered(data: Any, index: tuple[Any, ...], updates: Any, mode: str) -> Any:
    result = data.copy()
    if np.shape(result[index]) != updates.shape:
        raise NotImplementedError("the updates do not have the shape that the indices select")
    if mode == "update":
        result[index] = updates
    else:
        _COMBINE[mode].at(result, index, updates)
    return result


def scatter(
    data: Any,
    indices: Any,
    updates: Any,
    axis: Any,
    mode: str,
    validate_indices: bool | None = None,
) -> Any:
    index = (*[slice(None)] * int(axis % data.ndim), _checked(indices, validate_indices))
    return _scattered(data, index, updates, mode)


def scatter_along_axis(
    data: Any,
    indices: Any,
    updates: Any,
    axis: Any,
    mode: str,
    validate_indices: bool | None = None,
) -> Any:
    return _scattered(data, _along(_checked(indices, validate_indices), axis), updates, mode)


def scatter_nd(
    data: Any, indices: Any, updates: Any, mode: str, validate_indices: bool | None = None
) -> Any:
    index = tuple(np.moveaxis(_checked(indices, validate_indices), -1, 0))
    return _scattered(data, index, updates, mode)


INDEXING_OPERATORS: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (
        gather,
        gather_along_axis,
        gather_nd,
        scatter,
        scatter_along_axis,
        scatter_nd,
        slice_by_index,
        slice_by_size,
        slice_update,
    )
}
