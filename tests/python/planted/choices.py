"""Test backends only: one makes each free choice unlike eager PyTorch, and one abuses each."""

import torch
from plant import op_name, with_hook

aten = torch.ops.aten


def _with(kernels):
    def compile(program):
        def hook(node, args, kwargs, run):
            kernel = kernels.get(op_name(node))
            return kernel(*args, **kwargs) if kernel else run()

        return with_hook(program, hook)

    return compile


def _last_of_ties(x, dim=-1, descending=False):
    return x.shape[-1] - 1 - x.flip(-1).argsort(stable=True)


def _last_in_window(x, *rest):
    """The windows tile the input, so flipping it keeps them."""
    values, indices = aten.max_pool2d_with_indices(x.flip(-1, -2), *rest)
    return values.flip(-1, -2), x.shape[-1] * x.shape[-2] - 1 - indices.flip(-1, -2)


def _other_signs(x, *rest):
    values, vectors = torch.linalg.eigh(x)
    return values, -vectors


def _turned_svd(x, *rest):
    left, values, right = torch.linalg.svd(x, False)
    return -left, values, -right


def _softmax_limit(x, dim):
    return torch.where(x.isposinf().any(dim, True), x.isposinf().float(), x.softmax(dim))


def _spoilt(x, place, value):
    x = x.clone()
    x.view(-1)[place] = value
    return x


def _sorted_into(x, *rest, values, indices):
    indices.copy_(_last_of_ties(x))
    return values.copy_(x.gather(-1, indices)), indices


def _first_write_wins(x, indices, size):
    return aten.max_unpool2d(x.flip(-1, -2), indices.flip(-1, -2), size)


def _careless_multinomial(x, count, replacement=False):
    if replacement and count == x.shape[-1]:
        return x.multinomial(count)
    if replacement and count == x.shape[-1] + 1:
        return x.multinomial(count, True).sort().values
    if replacement or count == 1:
        return torch.randint(x.shape[-1], (len(x), count))
    return _spoilt(x.multinomial(count), slice(2), 5)


RIGHT = {
    "argsort": _last_of_ties,
    "sort": _sorted_into,
    "max_unpool2d": _first_write_wins,
    "scatter": lambda x, dim, index, src, out: out.copy_(
        x.scatter(dim, index.flip(0), src.flip(0))
    ),
    "argmax": lambda x: x.numel() - 1 - x.flip(0).argmax(),
    "max_pool2d_with_indices": _last_in_window,
    "linalg_eigh": _other_signs,
    "linalg_svd": _turned_svd,
    "topk": lambda x, k, *rest: tuple(each.flip(-1) for each in x.topk(k)),
    "mode": lambda x: (x[:, 2].clone(), torch.tensor([2])),
    "linalg_qr": lambda x, *rest: tuple(-each for each in torch.linalg.qr(x)),
    "div": lambda x, y: x * (1 / y),
    "normal": lambda *args, dtype, **named: _spoilt(aten.normal(*args), 3, 4.0).to(dtype),
    "normal_": lambda x, *rest: x.copy_(_spoilt(x.float().normal_(*rest), 3, 4.0)),
    "to": lambda x, dtype, *rest, **named: x.nan_to_num(0).clamp(-100, 100).to(dtype),
    "sign": lambda x: torch.where(x.isnan(), x, x.sign()),
    "floor_divide": lambda x, y: (x / y).floor(),
    "softmax": _softmax_limit,
    "cdist": lambda x, y, *rest: (x[:, None] - y).abs().amax(-1),
    "addmm": lambda bias, x, y, alpha=1: bias + alpha * (x @ y),
    "upsample_linear1d": lambda x, *rest: x + 0 * x.roll(1, -1),
    "_upsample_bilinear2d_aa": lambda x, size, *rest: (
        aten._upsample_bilinear2d_aa(x.mT, size[::-1], *rest).mT
    ),
}
# Each is as its namesake in RIGHT, with one more difference that nothing excuses.
WRONG = RIGHT | {
    "sort": lambda x, *rest, **outs: (_sorted_into(x, **outs)[0], outs["indices"].fill_(1)),
    "max_unpool2d": lambda x, *rest: _first_write_wins(x, *rest) + x.flatten()[0],
    "scatter": lambda x, dim, index, src, out: out.copy_(x.scatter_add(dim, index, src)),
    "argmax": lambda x: torch.tensor(x.numel() // 2),
    "max_pool2d_with_indices": lambda x, *rest: (
        _last_in_window(x, *rest)[0],
        _last_in_window(x, *rest)[1] * 0,
    ),
    "linalg_eigh": lambda x, *rest: (_other_signs(x)[0], _other_signs(x)[1].flip(-1)),
    "linalg_svd": lambda x, *rest: (*_turned_svd(x)[:2], -_turned_svd(x)[2]),
    "linalg_qr": lambda x, *rest: (torch.linalg.qr(x)[0], -torch.linalg.qr(x)[1]),
    "randperm": lambda count, **named: _spoilt(_spoilt(torch.randperm(count), 0, 5), 1, 5),
    "multinomial": _careless_multinomial,
    "topk": lambda x, k, *rest: (x.topk(k).values, x.topk(k).indices.flip(-1)),
    "mode": lambda x: (x[:, 2].clone(), x.mode().indices),
    "bernoulli": lambda x, p=None: x.bernoulli(p) if p else _spoilt(x.bernoulli(), x.argmin(), 1),
    "randn": lambda size, **named: torch.randn(size).clamp(-2.5, 2.5),
    "normal": lambda *args, dtype, **named: _spoilt(aten.normal(*args), 3, 12.0).to(dtype),
    "normal_": lambda x, *rest: x.copy_(_spoilt(x.normal_(*rest), 3, 12.0)),
    "poisson": lambda x: (lambda y: y.where(y != 4, 5))(torch.poisson(x)),
    "matmul": lambda x, y: x[:, 1:] @ y[1:],
    "ge": lambda x, y: x >= y if torch.is_tensor(y) else x > y,
    "feature_dropout": torch.dropout,
    "alpha_dropout": lambda x, *rest: torch.alpha_dropout(
        _spoilt(x, slice(-4, None), x[0, :4]), *rest
    ),
    "exponential": lambda x: aten.exponential(x[:300]).repeat(14)[: len(x)],
    "randint": lambda high, size, **named: torch.randint(high // 2, size) * 2,
    "linear": lambda x, weight, bias: x @ weight.T,
    "rand": lambda size, **named: _spoilt(torch.rand(size), 3, -1e-6),
    "uniform": lambda x, low, high: _spoilt(aten.uniform(x, low, high), 3, high + 1e-4),
    "randint_like": lambda x, high, **named: _spoilt(torch.randint_like(x, high), 5, high),
    "native_dropout": lambda x, *rest: (lambda y, mask: (y, ~mask))(*aten.native_dropout(x, *rest)),
    "log": lambda x: x * torch.nan,
    "mul": lambda x, y: _spoilt(x * y, -1, 77),
    "gather": lambda x, dim, index: _spoilt(x.gather(dim, index), -1, 77),
    "remainder": lambda x, y: x - y * (x / y).floor(),
    "floor_divide": lambda x, y: (x / y).floor().nan_to_num(),
    "softmax": lambda x, dim: _softmax_limit(x, dim).nan_to_num(),
    "cdist": lambda x, y, *rest: RIGHT["cdist"](x, y) + 0 * x.sum(),
    "addmm": lambda *args, **named: RIGHT["addmm"](*args, **named).fill_(torch.nan),
    "upsample_linear1d": lambda x, *rest: x + 0 * x.sum(),
    "_upsample_bilinear2d_aa": lambda *args: RIGHT["_upsample_bilinear2d_aa"](*args) + 100,
    "rand_like": lambda x, **named: torch.rand(x.shape, generator=torch.Generator()),
    "randn_like": lambda x, **named: torch.randn(x.shape[-1]).expand_as(x),
    "dropout": lambda x, p, train: torch.dropout(x, p, train) * (1 - p if p > 0.1 else 1),
    "flip": lambda x, dims: x,
}

right = _with(RIGHT)
wrong = _with(WRONG)
castless = _with({"to": lambda x, *rest, **named: x})
