"""MIL's convolution, pooling and resizing operators, as its documentation defines them.

Each takes the operator's inputs by name. None has a `value_inference`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F


def _padding(pad_type: str, pad: Any, sizes: Any, kernel: Any, strides: Any) -> list[list[int]]:
    """The amounts before and after each spatial axis."""
    if pad_type == "custom":
        return [[int(before), int(after)] for before, after in np.reshape(pad, (-1, 2))]
    if pad_type == "valid":
        return [[0, 0] for _ in sizes]
    totals = [
        int(max(0, (-(-size // stride) - 1) * stride + k - size))
        for size, k, stride in zip(sizes, kernel, strides, strict=True)
    ]
    order = {"same": 1, "same_lower": -1}[pad_type]
    return [[total // 2, total - total // 2][::order] for total in totals]


def _pad_space(x: Any, pads: list[list[int]], value: float = 0) -> Any:
    return np.pad(x, [[0, 0], [0, 0], *pads], constant_values=value)


def _convolve(name: str, x: Any, weight: Any, bias: Any, **settings: Any) -> Any:
    function = getattr(F, f"{name}{x.ndim - 2}d")
    tensors = [None if value is None else torch.tensor(value) for value in (x, weight, bias)]
    return function(*tensors, **{key: value.tolist() for key, value in settings.items()}).numpy()


def conv(
    x: Any,
    weight: Any,
    strides: Any,
    pad_type: str,
    dilations: Any,
    groups: Any,
    pad: Any = None,
    bias: Any = None,
) -> Any:
    kernel = (np.array(weight.shape[2:]) - 1) * dilations + 1
    x = _pad_space(x, _padding(pad_type, pad, x.shape[2:], kernel, strides))
    return _convolve("conv", x, weight, bias, stride=strides, dilation=dilations, groups=groups)


def conv_transpose(
    x: Any,
    weight: Any,
    strides: Any,
    pad_type: str,
    dilations: Any,
    groups: Any,
    pad: Any = None,
    bias: Any = None,
    output_shape: Any = None,
) -> Any:
    if pad_type not in ("valid", "custom"):
        raise NotImplementedError("which side loses the odd element is not documented")
    full = _convolve(
        "conv_transpose", x, weight, bias, stride=strides, dilation=dilations, groups=groups
    )
    pads = _padding(pad_type, pad, x.shape[2:], None, strides)
    if np.min(pads) < 0:
        raise NotImplementedError("negative padding is not documented")
    kept = [slice(a, size - b) for (a, b), size in zip(pads, full.shape[2:], strict=True)]
    result = full[(..., *kept)]
    if output_shape is not None and tuple(output_shape) != result.shape:
        raise NotImplementedError("where the extra elements go is not documented")
    return result


def _pool(reduce: Any, x: Any, pads: Any, kernel: Any, strides: Any, ceil: bool, fill: Any) -> Any:
    """Reduces each window of `x`, which is padded already. One that overhangs sees `fill`."""
    overhang = []
    for size, (before, after), k, stride in zip(x.shape[2:], pads, kernel, strides, strict=True):
        last = (size - k + (stride - 1 if ceil else 0)) // stride * stride
        if ceil and before + after > 0 and last >= size - after:
            last -= stride
        overhang.append([0, int(last + k - size)])
    x = _pad_space(x, [[0, max(0, extra)] for _, extra in overhang], fill)
    x = x[(..., *[slice(extra if extra < 0 else None) for _, extra in overhang])]
    windows: Any = np.lib.stride_tricks.sliding_window_view
    view = windows(x, tuple(kernel), axis=tuple(range(2, x.ndim)))
    view = view[(slice(None), slice(None), *[slice(None, None, stride) for stride in strides])]
    return reduce(view, axis=tuple(range(x.ndim, view.ndim)))


def max_pool(
    x: Any, kernel_sizes: Any, strides: Any, pad_type: str, ceil_mode: bool, pad: Any = None
) -> Any:
    pads = _padding(pad_type, pad, x.shape[2:], kernel_sizes, strides)
    padded = _pad_space(x, pads, -np.inf)
    return _pool(np.max, padded, pads, kernel_sizes, strides, ceil_mode, -np.inf)


def avg_pool(
    x: Any,
    kernel_sizes: Any,
    strides: Any,
    pad_type: str,
    ceil_mode: bool,
    exclude_padding_from_average: bool,
    pad: Any = None,
) -> Any:
    pads = _padding(pad_type, pad, x.shape[2:], kernel_sizes, strides)
    counted = _pad_space(np.ones_like(x[:1, :1]), pads, 0 if exclude_padding_from_average else 1)
    total, count = (
        _pool(np.sum, values, pads, kernel_sizes, strides, ceil_mode, 0)
        for values in (_pad_space(x, pads), counted)
    )
    return total / count


def _grid(mode: str, size: int, target: int) -> Any:
    """Where each output element lies on the input's axis."""
    i = np.arange(target)
    if mode == "ALIGN_CORNERS" and target == 1:
        return np.array([(size - 1) / 2])
    corners = i * (size - 1) / max(1, target - 1)
    points = {
        "ALIGN_CORNERS": corners,
        "STRICT_ALIGN_CORNERS": corners,
        "DEFAULT": i * size / target,
        "OFFSET_CORNERS": (i + 0.5) * max(1, size - 1) / target,
        "UNALIGN_CORNERS": (i + 0.5) * size / target - 0.5,
    }[mode]
    return np.clip(points, 0, size - 1)


def resize_bilinear(
    x: Any, target_size_height: Any, target_size_width: Any, sampling_mode: str
) -> Any:
    for target in (target_size_height, target_size_width):
        x = np.swapaxes(x, -1, -2)
        points = _grid(sampling_mode, x.shape[-1], int(target))
        low, high = np.floor(points).astype(int), np.ceil(points).astype(int)
        if not np.isfinite(x).all():
            raise NotImplementedError("how far an infinity or NaN spreads is not documented")
        x = x[..., low] * (1 - (points - low)) + x[..., high] * (points - low)
    return x


def _scaled(size: int, scale: Any) -> int:
    return int(np.floor(size * float(scale)))


def upsample_bilinear(
    x: Any,
    scale_factor_height: Any,
    scale_factor_width: Any,
    align_corners: bool,
    half_pixel_centers: bool | None = None,
) -> Any:
    if half_pixel_centers == align_corners:
        raise NotImplementedError("this choice of sampling points is not documented")
    height = _scaled(x.shape[-2], scale_factor_height)
    width = _scaled(x.shape[-1], scale_factor_width)
    mode = "STRICT_ALIGN_CORNERS" if align_corners else "UNALIGN_CORNERS"
    return resize_bilinear(x, height, width, mode)


def resize_nearest_neighbor(x: Any, target_size_height: Any, target_size_width: Any) -> Any:
    for axis, target in ((-2, target_size_height), (-1, target_size_width)):
        if target % x.shape[axis]:
            raise NotImplementedError("which neighbour is nearest is not documented")
        x = np.repeat(x, target // x.shape[axis], axis)
    return x


def upsample_nearest_neighbor(x: Any, scale_factor_height: Any, scale_factor_width: Any) -> Any:
    for scale in (scale_factor_height, scale_factor_width):
        # The converter adds a little to a whole factor, to be safe from rounding down.
        if abs(scale - np.round(scale)) > 1e-3:
            raise NotImplementedError("which neighbour is nearest is not documented")
    height = _scaled(x.shape[-2], scale_factor_height)
    return resize_nearest_neighbor(x, height, _scaled(x.shape[-1], scale_factor_width))


def resample(
    x: Any,
    coordinates: Any,
    sampling_mode: str,
    padding_mode: str,
    padding_value: Any,
    coordinates_mode: str,
    align_corners: bool,
) -> Any:
    # PyTorch's mirror repeats the edge unless corners are aligned.
    mirror = "reflection" if align_corners else "symmetric"
    padding = {"constant": "zeros", "border": "border", mirror: "reflection"}.get(padding_mode)
    if padding is None or padding_value != 0 or coordinates_mode != "normalized_minus_one_to_one":
        raise NotImplementedError("this padding or range of coordinates is not written")
    image, grid = torch.tensor(x), torch.tensor(coordinates, dtype=torch.float64)

    def sample(shift: float) -> Any:
        return F.grid_sample(
            image, grid + shift, sampling_mode, padding, bool(align_corners)
        ).numpy()

    if sampling_mode == "nearest" and not np.array_equal(sample(-1e-12), sample(1e-12), True):
        raise NotImplementedError("which of two equally near neighbours is taken is not documented")
    return sample(0)


def crop(x: Any, crop_height: Any, crop_width: Any) -> Any:
    (top, bottom), (left, right) = crop_height, crop_width
    return x[..., top : x.shape[-2] - bottom, left : x.shape[-1] - right]


WINDOW_OPERATORS: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (
        avg_pool,
        conv,
        conv_transpose,
        crop,
        max_pool,
        resample,
        resize_bilinear,
        resize_nearest_neighbor,
        upsample_bilinear,
        upsample_nearest_neighbor,
    )
}
