"""A test backend with no fault, whose kernels keep every step and every sum in their own dtype."""

import math

import torch
from plant import with_hook
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

aten = torch.ops.aten
NARROW = (torch.float16, torch.bfloat16)
#: A longer sum is taken in runs of several terms, so that it needs no more steps than this.
MOST_STEPS = 2048


def _accumulate(term, length, like):
    """`term(start, stop)` is the exact sum of those terms."""
    run = max(math.ceil(length / MOST_STEPS), 1)
    total = torch.zeros_like(like)
    for start in range(0, length, run):
        total = total + term(start, start + run).to(like.dtype)
    return total


def _sum(x, dim=None, keepdim=False, dtype=None):
    like = x.sum(dim, keepdim)
    axes = list(dim or range(x.dim())) if x.dim() else []
    rows = x.movedim(axes, list(range(len(axes)))).reshape(-1, *like.shape).double()
    return _accumulate(lambda start, stop: rows[start:stop].sum(0), len(rows), like)


def _mean(x, dim=None, keepdim=False, dtype=None):
    """A sum that overflows is taken again in float32."""
    like = x.mean(dim, keepdim)
    count = x.numel() // like.numel()
    total = _sum(x, dim, keepdim)
    return torch.where(total.isfinite(), (total.double() / count).to(x.dtype), like)


def _product(a, b):
    wide_a, wide_b = a.double(), b.double()
    return _accumulate(
        lambda start, stop: wide_a[..., start:stop] @ wide_b[..., start:stop, :], a.shape[-1], a @ b
    )


def _convolution(x, weight, bias, stride, padding, dilation, transposed, output_padding, groups):
    rest = stride, padding, dilation, transposed, output_padding, groups
    like = aten.convolution(x, weight, bias, *rest)
    taps = torch.arange(weight[0].numel()).view(weight.shape[1:])
    run = math.ceil(taps.numel() / 32)
    total = torch.zeros_like(like)
    if not (x.isfinite().all() and weight.isfinite().all()):
        return like
    for start in range(0, taps.numel(), run):
        part = weight.double() * ((taps >= start) & (taps < start + run))
        total = total + aten.convolution(x.double(), part, None, *rest).to(x.dtype)
    return total if bias is None else total + bias.view(-1, *[1] * (like.dim() - 2))


def _cumsum(x, dim, dtype=None):
    if x.dim() == 0 or x.shape[dim] > MOST_STEPS:
        return x.cumsum(dim)
    totals = [x.select(dim, 0)]
    for row in x.unbind(dim)[1:]:
        totals.append(totals[-1] + row)
    return torch.stack(totals, dim)


def _softmax(x, dim, half_to_float):
    powers = (x - x.amax(dim, keepdim=True)).exp()
    total = _sum(powers, [dim], True)
    return powers / total if total.isfinite().all() else x.softmax(dim)


def _layer_norm(x, shape, weight, bias, eps):
    axes = list(range(x.dim() - len(shape), x.dim()))
    right = aten.native_layer_norm(x, shape, weight, bias, eps)
    centred = x - _mean(x, axes, True)
    variance = _mean(centred * centred, axes, True)
    if not (variance.isfinite() & (variance > 1e-3)).all():
        return right
    y = centred * (variance + eps).rsqrt()
    y = y if weight is None else y * weight
    return y if bias is None else y + bias, *right[1:]


KERNELS = {
    aten.sum.default: _sum,
    aten.sum.dim_IntList: _sum,
    aten.mean.default: _mean,
    aten.mean.dim: _mean,
    aten.mm.default: _product,
    aten.bmm.default: _product,
    aten.mv.default: lambda a, b: _product(a, b[:, None])[:, 0],
    aten.dot.default: lambda a, b: _product(a[None], b[:, None])[0, 0],
    aten.addmm.default: lambda bias, a, b: _product(a, b) + bias,
    aten.convolution.default: _convolution,
    aten.cumsum.default: _cumsum,
    aten._softmax.default: _softmax,
    aten.native_layer_norm.default: _layer_norm,
    aten.silu.default: lambda x: x * x.sigmoid(),
    aten.gelu.default: lambda x: x * 0.5 * (1 + (x * math.sqrt(0.5)).erf()),
}


class Kernels(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func in (aten.median.dim, aten.nanmedian.dim):
            # Eager PyTorch's own read outside an expanded tensor, which is a real fault.
            args = args[0].contiguous(), *args[1:]
        right = func(*args, **kwargs or {})
        tensors = [each for each in tree_leaves(args) if isinstance(each, torch.Tensor)]
        plain = not kwargs and all(each.dtype in NARROW and each.numel() for each in tensors)
        if func not in KERNELS or not plain or not all(x.isfinite().all() for x in tensors):
            return right
        return KERNELS[func](*args)


def compile(program):
    def hook(node, args, kwargs, run):
        with Kernels():
            return run()

    return with_hook(program, hook)
