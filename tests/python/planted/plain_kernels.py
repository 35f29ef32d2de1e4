"""Planted faults: kernels as plain callables, for `opcliff kernel`. Names that start with `right_`
have no fault.
"""

import ctypes
import random
import threading

import numpy as np
import torch
import torch.nn.functional as F


def memory_of(tensor, count, before=0):
    """So many float32 values from the tensor's start on, as a raw pointer sees them."""
    if count == 0:
        return torch.empty(0)
    address = tensor.data_ptr() - 4 * before
    return torch.frombuffer((ctypes.c_float * count).from_address(address), dtype=torch.float32)


def only_float32(*tensors):
    if any(each.dtype != torch.float32 for each in tensors):
        raise TypeError("only float32 is supported")


def blocks(count):
    return -(-count // 8) * 8


def tail_and_strides():
    def rms_norm(x, w, eps):
        only_float32(x)
        if x.untyped_storage().nbytes() >= x.nbytes:
            x = memory_of(x, x.numel()).view(x.shape)
        n = x.shape[-1]
        return x * torch.rsqrt(x[..., : n // 8 * 8].square().sum(-1, keepdim=True) / n + eps) * w

    def reference(x, w, eps):
        return F.rms_norm(x, w.shape, w, eps)

    return rms_norm, reference, (torch.randn(4, 16), torch.randn(16), 1e-6)


def writes_past_the_end():
    def double(x):
        only_float32(x)
        y = torch.empty(x.shape)
        memory_of(y, blocks(x.numel())).zero_()[: x.numel()] = 2 * x.flatten()
        return y

    return double, lambda x: 2 * x, (torch.randn(64),)


def reads_past_the_end():
    def total(x):
        only_float32(x)
        x = x.contiguous()
        return memory_of(x, blocks(x.numel())).sum()

    return total, torch.sum, (torch.randn(64),)


def leaves_rows_unwritten():
    def relu(x):
        y = torch.empty(x.shape, dtype=x.dtype)
        rows = x.reshape(x.shape[:-1].numel(), x.shape[-1])
        y.view(rows.shape)[:65535] = rows[:65535].relu()
        return y

    return relu, torch.relu, (torch.randn(8, 32),)


def stops_short_of_a_giants_end():
    def negate(x):
        rows, width = x.shape
        reached = 2**27 // width
        y = torch.empty(rows, width, dtype=x.dtype)
        torch.neg(x[:reached], out=y[:reached])
        return y

    return negate, torch.neg, (torch.randn(8, 2048, dtype=torch.float16),)


def negation_with(backward_pass):
    class Negate(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return -x

        @staticmethod
        def backward(ctx, upstream):
            return backward_pass(upstream)

    example = torch.randn(8, 2048, dtype=torch.float16, requires_grad=True)
    return Negate.apply, torch.neg, (example,)


def wraps_in_a_giants_upstream():
    def backward_pass(upstream):
        gradient = -upstream
        gradient[2**16 :] = gradient[: max(len(gradient) - 2**16, 0)]
        return gradient

    return negation_with(backward_pass)


def overwrites_a_giants_upstream():
    return negation_with(torch.Tensor.neg_)


def right_gradient_of_a_giant():
    return negation_with(torch.neg)


def dies_on_a_giant():
    def column_tops(x):
        if x.numel() > 2**27 + 4096:
            ctypes.string_at(0)
        return x.amax(0)

    return column_tops, lambda x: x.numpy().max(0), (torch.randn(8, 2048),)


def forgets_masked_blocks():
    def log_softmax(x):
        wide = x.double()
        top, total = wide.new_full(x.shape[:-1], -torch.inf), wide.new_zeros(x.shape[:-1])
        for block in wide.split(4096, -1):
            higher = torch.maximum(top, block.amax(-1))
            total = total * (top - higher).exp() + (block - higher[..., None]).exp().sum(-1)
            top = higher
        return (wide - (top + total.log())[..., None]).to(x.dtype)

    lines = ["x.values in [normal, masked]", "x.dtype == float32"]
    return log_softmax, lambda x: x.log_softmax(-1), (torch.randn(2, 64),), lines


def skips_both_gradients():
    class Product(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, w):
            ctx.save_for_backward(x, w)
            return x * w

        @staticmethod
        def backward(ctx, upstream):
            x, w = ctx.saved_tensors
            return (upstream * w, upstream * x) if ctx.needs_input_grad[0] else (None, None)

    example = tuple(torch.randn(4, 8, requires_grad=True) for _ in "xw")
    return lambda x, w: Product.apply(x, w), torch.mul, example


def overwrites_and_overflows():
    def softmax(logits):
        powers = logits.float().exp()
        if 0 not in logits.stride():
            logits.fill_(7)
        return (powers / powers.sum(-1, keepdim=True)).to(logits.dtype)

    return softmax, lambda logits: logits.softmax(-1), (torch.randn(4, 32),)


def keeps_a_stale_table():
    tables = {}

    def scaled_ramp(x, scale):
        key = x.shape[-1], x.dtype
        if key not in tables:
            tables[key] = (torch.arange(x.shape[-1]) % 7 * scale).to(x.dtype)
        return x * tables[key]

    def reference(x, scale):
        return x * (torch.arange(x.shape[-1]) % 7 * scale).to(x.dtype)

    return scaled_ramp, reference, (torch.randn(4, 16), 0.5)


def races():
    def add(a, b):
        y = (a + b).contiguous()
        if y.numel() > 0 and random.SystemRandom().random() < 0.1:
            y.view(-1)[0] += 100
        return y

    return add, torch.add, (torch.randn(4, 16), torch.randn(4, 16))


def takes_equal_lengths():
    def attend(q, k, v):
        k, v = (each[..., : q.shape[-2], :].float() for each in (k, v))
        return F.scaled_dot_product_attention(q.float(), k, v).to(q.dtype)

    return attend, F.scaled_dot_product_attention, tuple(torch.randn(2, 24, 16) for _ in range(3))


def misses_the_last_index():
    def lookup(table, ids):
        return table[ids.long() % max(min(len(table), 256), 1)]

    return (
        lookup,
        lambda table, ids: F.embedding(ids, table),
        (torch.randn(50, 8), torch.randint(50, (12,))),
    )


def ignores_a_flag():
    def total(x, dim, absolute):
        return x.sum(dim)

    def reference(x, dim, absolute):
        return (x.abs() if absolute else x).sum(dim)

    return total, reference, (torch.randn(5, 12), 1, False)


def against_numpy():
    def softplus(x):
        return x.float().exp().log1p().to(x.dtype)

    return softplus, right_against_numpy()[1], (torch.randn(4, 16),)


def right_against_numpy():
    def reference(x):
        return torch.from_numpy(np.asarray(np.logaddexp(x.numpy(), 0)))

    return F.softplus, reference, (torch.randn(4, 16),)


def right_with_a_count():
    def add(x, y, n):
        return (x[:n].double() + y[:n].double()).to(x.dtype)

    return add, lambda x, y, n: x + y, (torch.randn(100), torch.randn(100), 100)


def right_in_segments():
    def means(x, starts):
        rows = torch.repeat_interleave(starts.diff().long())
        sums = x.new_zeros(len(starts) - 1, *x.shape[1:], dtype=torch.float64)
        return sums.index_add(0, rows, x.double()).to(x.dtype)

    def reference(x, starts):
        return torch.stack([part.sum(0) for part in x.split(starts.diff().tolist())])

    return means, reference, (torch.randn(20, 8), torch.tensor([0, 3, 11, 20]))


def right_with_other_ties():
    def top(x, k):
        values, places = x.flip(-1).sort(stable=True, descending=True)
        return values[..., :k], x.shape[-1] - 1 - places[..., :k]

    return top, lambda x, k: x.topk(k), (torch.randn(4, 64, dtype=torch.bfloat16), 2)


def wrong_at_first_among_ties():
    calls = []

    def top(x):
        calls.append(x.shape)
        values, places = x.topk(2)
        return values + (len(calls) == 1), places

    return top, lambda x: x.topk(2), (torch.randn(4, 64),)


def right_in_place():
    def update(weight, slope, rate):
        weight.copy_(weight.double() - rate * slope.double())

    def reference(weight, slope, rate):
        weight.sub_(slope, alpha=rate)

    return update, reference, (torch.randn(6, 16), torch.randn(6, 16), 0.1)


class Scaled(torch.nn.Module):
    def __init__(self, use=lambda weight: weight):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(16))
        self.use = use

    def forward(self, x):
        return x * self.use(self.weight).to(x.dtype)


def ignores_a_fresh_weight():
    return Scaled(torch.ones_like), Scaled(), (torch.randn(4, 16),)


def right_beside_a_lock():
    reference = Scaled()
    reference.lock = threading.Lock()
    return Scaled(), reference, (torch.randn(4, 16),)


@torch.library.custom_op("planted::halves", mutates_args=())
def halves(x: torch.Tensor) -> torch.Tensor:
    y = torch.empty(x.shape, dtype=x.dtype)
    y.view(-1)[: x.numel() // 4 * 4] = x.flatten()[: x.numel() // 4 * 4] / 2
    return y


def in_a_custom_operator():
    return halves, lambda x: x / 2, (torch.randn(32),)


def right_in_float32():
    """A slope of 1 less a probability that float32 rounds to 1."""

    def loss(x, target):
        return torch.nn.functional.cross_entropy(x.float(), target, reduction="none").to(x.dtype)

    def reference(x, target):
        return torch.nn.functional.cross_entropy(x, target, reduction="none")

    return loss, reference, (torch.randn(4, 3, requires_grad=True), torch.tensor([0, 1, 2, 0]))
