"""Test backends only: one with planted wrong results, and one that is right in unusual ways."""

import torch
from plant import op_name, with_hook


def _one_bad_term(x, *args, **kwargs):
    return x.sum() - x.flatten()[-1] + x.flatten()[0]


def _one_element_off(result, factor):
    result = result.clone()
    result.view(-1)[result.abs().argmin()] *= factor
    return result


def _scribble(x):
    result = x.cos()
    x.zero_()
    return result


WRONG = {
    "floor": lambda x: torch.ceil(x) - 1,
    "round": lambda x: torch.sign(x) * torch.floor(x.abs() + 0.5),
    "sum": _one_bad_term,
    "avg_pool2d": lambda x, kernel, *rest, **named: torch.nn.functional.avg_pool2d(x, kernel),
    "exp": lambda x: _one_element_off(x.exp(), 1.01),
    "tanh": lambda x: x.tanh() * (1 + 4e-5),
    "bitwise_not": lambda x: (~x).double().long(),
    "conj_physical": lambda x: x.clone(),
    "isnan": lambda x: x.isnan().float(),
    "relu": lambda x: torch.nan_to_num(x.relu(), nan=0.0, posinf=float("inf")),
    "neg": lambda x: torch.where(x.isfinite(), -x + 1, -x),
    "argmax": lambda x: x.numel() - 1 - x.flip(0).argmax(),
    "topk": lambda x, k: (x.topk(k)[0], x.topk(k)[1][..., :1].expand(*x.shape[:-1], k)),
    "mode": lambda x: tuple(x.max(-1)),
    "nonzero": lambda x: x.nonzero()[1:],
    "add_": lambda x, y: x + y,
    "cos": _scribble,
    "rand_like": lambda x, **named: torch.zeros_like(x),
    "scatter": lambda x, dim, index, source: x.scatter_add(dim, index, source),
    "sign": lambda x: torch.where(x.isnan(), x, -x.sign()),
    "dropout": lambda x, p, train: x * 2,
}


def wrong(program):
    def hook(node, args, kwargs, run):
        fault = WRONG.get(op_name(node))
        return fault(*args, **kwargs) if fault else run()

    return with_hook(program, hook)


def _last_of_ties(x, k, dim=-1, largest=True, sorted=True):
    values, order = x.flip(-1).sort(descending=True, stable=True)
    values, order = values[..., :k], x.shape[-1] - 1 - order[..., :k]
    return (values, order) if sorted else (values.flip(-1), order.flip(-1))


def _saturating_cast(x, dtype, *rest, **named):
    if dtype.is_floating_point or not x.is_floating_point():
        return x.to(dtype)
    return x.nan_to_num(0).clamp(-100, 100).to(dtype)


OTHER_CHOICES = {
    "topk": _last_of_ties,
    "mode": lambda x: (-(-x).mode()[0], (-x).mode()[1]),
    "scatter": lambda x, dim, index, source: x.scatter(dim, index.flip(dim), source.flip(dim)),
    "index_put": lambda x, at, values: x.index_put([i.flip(0) for i in at], values.flip(0)),
    "to": _saturating_cast,
    "empty_like": lambda x, **named: torch.full_like(x, 42),
    "div": lambda x, y: x * (1 / y),
    "var": lambda x: (x - x.mean() * (1 + 5e-6)).square().sum() / (x.numel() - 1),
    "sum": lambda x: torch.from_numpy(x.flatten().numpy().cumsum(dtype="float32"))[-1],
}


def right(program):
    """Makes every free choice unlike eager PyTorch, and computes the rest in float64."""

    def hook(node, args, kwargs, run):
        if op_name(node) in OTHER_CHOICES:
            return OTHER_CHOICES[op_name(node)](*args, **kwargs)
        result = run()
        if getattr(result, "dtype", None) != torch.float32 or node.target._schema.is_mutable:
            return result
        wide = [a.double() if getattr(a, "dtype", None) == torch.float32 else a for a in args]
        return node.target(*wide, **kwargs).float()

    return with_hook(program, hook)
