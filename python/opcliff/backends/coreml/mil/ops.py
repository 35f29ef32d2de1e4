"""The MIL operators that the replay can evaluate.

An operator is written here if its `value_inference` is missing, departs from the documentation, or
fails on infinities, empty tensors or rank 0. It takes its inputs by name, floats as float64, and
raises NotImplementedError where the documentation leaves the result open.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from opcliff.backends.coreml.mil.indexing import INDEXING_OPERATORS
from opcliff.backends.coreml.mil.windows import WINDOW_OPERATORS

#: Operators whose own `value_inference` follows the documentation.
TRUSTED = frozenset(
    """
    add sub mul pow equal not_equal greater greater_equal less less_equal logical_and logical_or
    logical_xor logical_not abs acos asin atan atanh ceil clip cos cosh exp exp2 floor inverse log
    round rsqrt sin sinh sqrt square tan tanh threshold leaky_relu linear_activation relu relu6
    scaled_tanh sigmoid sigmoid_hard softmax softsign linear matmul einsum l2_norm reduce_l1_norm
    reduce_l2_norm reduce_log_sum reduce_max reduce_mean reduce_min reduce_prod reduce_sum
    reduce_sum_square expand_dims fill fill_like flatten2d non_zero reverse tile transpose
    """.split()  # noqa: SIM905
)


def _through_torch(function: Callable[..., torch.Tensor], x: Any, *settings: Any) -> Any:
    return function(torch.tensor(x), *settings).numpy()


def _cast(x: Any, dtype: str) -> Any:
    """The replay gives every result its declared dtype, so only the range is left to check."""
    if "int" in dtype and x.dtype.kind == "f":
        limits, whole = np.iinfo(dtype), np.trunc(x)
        if not ((whole >= limits.min) & (whole <= limits.max)).all():
            raise NotImplementedError(f"the result for a value outside {dtype} is undefined")
    return x


def _agreed(one: Any, other: Any, doubt: str) -> Any:
    """The result, where two readings of an operator's definition give the same."""
    if not np.array_equal(one, other, equal_nan=True):
        raise NotImplementedError(f"{doubt} is not documented")
    return one


def _mod(x: Any, y: Any) -> Any:
    return _agreed(np.fmod(x, y), np.mod(x, y), "the sign of the result")


def _floor_div(x: Any, y: Any) -> Any:
    if x.dtype.kind != "f":
        return x // y
    return _agreed(x // y, np.floor(x / y), "the quotient with an infinity")


def _maximum(x: Any, y: Any) -> Any:
    return _agreed(np.maximum(x, y), np.where(x > y, x, y), "whether NaN spreads")


def _minimum(x: Any, y: Any) -> Any:
    return _agreed(np.minimum(x, y), np.where(x > y, y, x), "whether NaN spreads")


def _sign(x: Any) -> Any:
    return _agreed(np.sign(x), 1 * (x > 0) - 1 * (x < 0), "the sign of NaN")


def _thresholded_relu(x: Any, alpha: Any) -> Any:
    return _agreed(np.where(x >= alpha, x, 0), np.where(x < alpha, 0, x), "whether NaN spreads")


def _position(find: Any) -> Callable[..., Any]:
    """MIL's argmax or argmin. It may give any of several equal extremes, and PyTorch the first."""

    def position(x: Any, axis: Any, keep_dims: bool, **_output_type: Any) -> Any:
        settings = {"axis": int(axis), "keepdims": bool(keep_dims)}
        last = x.shape[axis] - 1 - find(np.flip(x, int(axis)), **settings)
        return _agreed(find(x, **settings), last, "which of a tie is chosen")

    return position


def _pad(x: Any, pad: Any, mode: str, constant_val: Any) -> Any:
    pads = [(0, 0)] * (x.ndim - len(pad) // 2) + pad.reshape(-1, 2).tolist()
    if mode == "constant":
        return np.pad(x, pads, constant_values=constant_val)
    margin = {"reflect": 1, "replicate": 0}[mode]
    if any(max(pair) > max(0, size - margin) for pair, size in zip(pads, x.shape, strict=True)):
        raise NotImplementedError(f"the padding is wider than MIL allows in the mode {mode}")
    return np.pad(x, pads, "reflect" if mode == "reflect" else "edge")


def _real_div(x: Any, y: Any) -> Any:
    if x.dtype.kind != "f" and ((y == 0) | (np.mod(x, y) != np.fmod(x, y))).any():
        raise NotImplementedError("how an integer quotient is rounded is not documented")
    return x / y


def _gelu(x: Any, mode: str) -> Any:
    if mode == "SIGMOID_APPROXIMATION":
        return x / (1 + np.exp(-1.702 * x))
    approximate = {"EXACT": "none", "TANH_APPROXIMATION": "tanh"}[mode]
    return F.gelu(torch.tensor(x), approximate=approximate).numpy()


def _per_channel(values: Any, x: Any) -> Any:
    return np.reshape(values, (-1, *[1] * (x.ndim - 2)))


def _softplus_parametric(x: Any, alpha: Any, beta: Any) -> Any:
    return _per_channel(alpha, x) * np.logaddexp(0, _per_channel(beta, x) * x)


def _require_rank(x: Any, least: int, most: int) -> None:
    """coremltools does not check these limits, and Core ML need not run a program beyond them."""
    if not least <= x.ndim <= most:
        raise NotImplementedError(f"it is defined for ranks {least} to {most}, and not {x.ndim}")


def _batch_norm(
    x: Any, mean: Any, variance: Any, epsilon: Any, gamma: Any = 1, beta: Any = 0
) -> Any:
    _require_rank(x, 3, 5)
    normal = (x - _per_channel(mean, x)) / np.sqrt(_per_channel(variance, x) + epsilon)
    return normal * _per_channel(gamma, x) + _per_channel(beta, x)


def _normalized(x: Any, axes: tuple[int, ...], epsilon: Any) -> Any:
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


def _instance_norm(x: Any, epsilon: Any, gamma: Any = 1, beta: Any = 0) -> Any:
    _require_rank(x, 3, 4)
    normal = _normalized(x, tuple(range(2, x.ndim)), epsilon)
    return normal * _per_channel(gamma, x) + _per_channel(beta, x)


def _layer_norm(x: Any, epsilon: Any, axes: Any = None, gamma: Any = None, beta: Any = None) -> Any:
    axes = tuple(range(x.ndim) if axes is None else axes % x.ndim)
    shape = [size if axis in axes else 1 for axis, size in enumerate(x.shape)]
    scale = 1 if gamma is None else gamma.reshape(shape)
    return _normalized(x, axes, epsilon) * scale + (0 if beta is None else beta.reshape(shape))


def _attention(query: Any, key: Any, value: Any, attn_mask: Any = None) -> Any:
    scores = query @ np.swapaxes(key, -1, -2) / np.sqrt(query.shape[-1])
    if attn_mask is not None:
        scores = scores + (
            np.where(attn_mask, 0, -np.inf) if attn_mask.dtype == bool else attn_mask
        )
    if np.isneginf(scores).all(-1).any():
        raise NotImplementedError("the result for a row that is all masked is not documented")
    return _through_torch(torch.softmax, scores, -1) @ value


def _log_sum_exp(x: Any, keep_dims: bool, axes: Any = None) -> Any:
    axes = list(range(x.ndim)) if axes is None else axes.tolist()
    return _through_torch(torch.logsumexp, x, axes, bool(keep_dims))


def _cumsum(x: Any, axis: Any, exclusive: bool, reverse: bool) -> Any:
    step = -1 if reverse else 1
    sums = np.cumsum(np.moveaxis(x, int(axis), 0)[::step], 0)
    if exclusive:
        sums = np.concatenate([np.zeros_like(sums[:1]), sums[:-1]])
    return np.moveaxis(sums[::step], 0, int(axis))


def _argsort(x: Any, axis: Any, ascending: bool) -> Any:
    values = torch.tensor(x, dtype=torch.float64)
    return values.argsort(dim=int(axis), descending=not ascending, stable=True).numpy()


def _topk(
    x: Any, k: Any, axis: Any, ascending: bool, return_indices: bool = True, **_order_and_type: Any
) -> Any:
    indices = np.take(_argsort(x, axis, ascending), range(k), axis)
    values = np.take_along_axis(x, indices, int(axis))
    return (values, indices) if return_indices else values


def _band_part(x: Any, lower: Any, upper: Any) -> Any:
    row, column = np.indices(x.shape[-2:])
    inside = ((lower < 0) | (row - column <= lower)) & ((upper < 0) | (column - row <= upper))
    return np.where(inside, x, np.zeros_like(x))


def _one_hot(
    indices: Any, one_hot_vector_size: Any, axis: Any, on_value: Any, off_value: Any
) -> Any:
    hot = indices[..., None] == np.arange(one_hot_vector_size)
    return np.moveaxis(np.where(hot, on_value, off_value), -1, int(axis))


def _reshape(x: Any, shape: Any) -> Any:
    if 0 in shape and x.size == 0:
        raise NotImplementedError("0 can mean an empty axis, or the length of the input's axis")
    inherited = [1] * len(shape) + list(x.shape)
    return x.reshape([size or inherited[i - len(shape)] for i, size in enumerate(shape)])


def _squeeze(x: Any, axes: Any = None) -> Any:
    return np.squeeze(x, None if axes is None else tuple(a for a in axes if x.shape[a] == 1))


def _concat(values: list[Any], axis: Any, interleave: bool) -> Any:
    values = [np.atleast_1d(value) for value in values]
    joined = np.concatenate(values, int(axis))
    if interleave:
        return np.stack(values, int(axis % joined.ndim) + 1).reshape(joined.shape)
    return joined


def _split(x: Any, axis: Any, num_splits: Any = None, split_sizes: Any = None) -> Any:
    parts = int(num_splits) if split_sizes is None else np.cumsum(split_sizes)[:-1]
    return tuple(np.split(x, parts, int(axis)))


WRITTEN: dict[str, Callable[..., Any]] = {
    **INDEXING_OPERATORS,
    **WINDOW_OPERATORS,
    "argsort": _argsort,
    "band_part": _band_part,
    "batch_norm": _batch_norm,
    "cast": _cast,
    "clamped_relu": lambda x, alpha, beta: np.minimum(beta, np.where(x >= 0, x, alpha * x)),
    "concat": _concat,
    "cumsum": _cumsum,
    "elu": lambda x, alpha: np.where(x < 0, alpha * np.expm1(x), x),
    "erf": lambda x: _through_torch(torch.erf, x),
    "floor_div": _floor_div,
    "gelu": _gelu,
    "identity": lambda x: x,
    "instance_norm": _instance_norm,
    "layer_norm": _layer_norm,
    "maximum": _maximum,
    "minimum": _minimum,
    "mod": _mod,
    "one_hot": _one_hot,
    "pad": _pad,
    "pixel_shuffle": lambda x, upscale_factor: _through_torch(
        torch.pixel_shuffle, x, int(upscale_factor)
    ),
    "pixel_unshuffle": lambda x, downscale_factor: _through_torch(
        torch.pixel_unshuffle, x, int(downscale_factor)
    ),
    "prelu": lambda x, alpha: np.where(x > 0, x, _per_channel(alpha, x) * x),
    "range_1d": lambda start, end, step: np.arange(start.item(), end.item(), step.item()),
    "real_div": _real_div,
    "reduce_argmax": _position(np.argmax),
    "reduce_argmin": _position(np.argmin),
    "reduce_log_sum_exp": _log_sum_exp,
    "reshape": _reshape,
    "scaled_dot_product_attention": _attention,
    "select": lambda cond, a, b: np.where(cond, a, b),
    "shape": lambda x: np.array(x.shape),
    "sign": _sign,
    "silu": lambda x: _through_torch(F.silu, x),
    "softplus": lambda x: np.logaddexp(0, x),
    "softplus_parametric": _softplus_parametric,
    "split": _split,
    "squeeze": _squeeze,
    "stack": lambda values, axis: np.stack(values, int(axis)),
    "thresholded_relu": _thresholded_relu,
    "topk": _topk,
}
