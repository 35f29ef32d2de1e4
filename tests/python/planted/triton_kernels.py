"""Planted faults: Triton kernels, each right unless it is given the name of a fault.

`file:triton_kernels.py::NAME` names one of FAULTS, or the right version of a family in RIGHT. Each
example is an ordinary one, as an author would test with.
"""

import functools

import torch
import torch.nn.functional as F
import triton
import triton.language as tl

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def rows_of(x, fault=""):
    rows = x.reshape(x.shape[:-1].numel(), x.shape[-1])
    return rows if fault else rows.contiguous()


def block_for(x):
    assert 0 < x.shape[-1] <= 16384, "the last axis must have 1 to 16,384 elements"
    return triton.next_power_of_2(x.shape[-1])


def randn(*shape, dtype=torch.float32):
    return torch.randn(shape, dtype=dtype, device=DEVICE)


@triton.jit
def rms_forward(X, W, Y, n, eps, BLOCK: tl.constexpr, FAULT: tl.constexpr):
    start, cols = tl.program_id(0).to(tl.int64) * n, tl.arange(0, BLOCK)
    given = tl.load(X + start + cols, cols < n, other=0)
    x = given.to(tl.float32)
    squares = (given * given).to(tl.float32) if FAULT == "rms_narrow_squares" else x * x
    mean = tl.sum(squares) / (BLOCK if FAULT == "rms_mean_of_block" else n)
    y = x / tl.sqrt(mean + eps) * tl.load(W + cols, cols < n).to(tl.float32)
    tl.store(Y + start + cols, y.to(Y.dtype.element_ty), cols < n)


@triton.jit
def rms_backward(X, W, G, DX, DW, n, eps, BLOCK: tl.constexpr):
    start, cols = tl.program_id(0).to(tl.int64) * n, tl.arange(0, BLOCK)
    x = tl.load(X + start + cols, cols < n, other=0).to(tl.float32)
    g = tl.load(G + start + cols, cols < n, other=0).to(tl.float32)
    weighted = g * tl.load(W + cols, cols < n, other=0).to(tl.float32)
    scale = 1 / tl.sqrt(tl.sum(x * x) / n + eps)
    dx = scale * (weighted - x * scale * scale * tl.sum(weighted * x) / n)
    tl.store(DX + start + cols, dx.to(DX.dtype.element_ty), cols < n)
    tl.store(DW + start + cols, g * x * scale, cols < n)


class RmsNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, w, eps, fault):
        rows, w = rows_of(x, fault == "rms_ignores_strides"), w.contiguous()
        eps = 1e-6 if fault == "rms_fixed_epsilon" else eps
        y = x.new_empty(x.shape)
        rms_forward[(len(rows),)](rows, w, y, len(w), eps, block_for(x), fault)
        ctx.save_for_backward(rows, w)
        ctx.eps, ctx.fault = eps, fault
        return y

    @staticmethod
    def backward(ctx, g):
        rows, w = ctx.saved_tensors
        sent = rows_of(g, ctx.fault == "rms_upstream_strides")
        dx, dw = g.new_empty(g.shape), rows.new_empty(rows.shape, dtype=torch.float32)
        rms_backward[(len(rows),)](rows, w, sent, dx, dw, len(w), ctx.eps, block_for(rows))
        return dx, dw.sum(0).to(w.dtype), None, None


def rms(fault=""):
    def rms_norm(x, w, eps):
        return RmsNorm.apply(x, w, eps, fault)

    def reference(x, w, eps):
        return F.rms_norm(x, w.shape, w, eps)

    example = [each.requires_grad_() for each in (randn(8, 64), randn(64))]
    return rms_norm, reference, (*example, 1e-6)


@triton.jit
def layer_forward(X, W, B, Y, n, BLOCK: tl.constexpr, FAULT: tl.constexpr):
    start, cols = tl.program_id(0).to(tl.int64) * n, tl.arange(0, BLOCK)
    x = tl.load(X + start + cols, cols < n, other=0).to(tl.float32)
    mean = tl.sum(x) / n
    centred = x - mean if FAULT == "layer_unmasked_variance" else tl.where(cols < n, x - mean, 0)
    variance = tl.sum(centred * centred) / n
    if FAULT == "layer_one_pass_variance":
        variance = tl.sum(x * x) / n - mean * mean
    y = centred / tl.sqrt(variance + 1e-5) * tl.load(W + cols, cols < n).to(tl.float32)
    y += tl.load(B + cols, cols < n).to(tl.float32)
    tl.store(Y + start + cols, y.to(Y.dtype.element_ty), cols < n)


def layer(fault=""):
    def layer_norm(x, w, b):
        rows, y = rows_of(x), x.new_empty(x.shape)
        weights = w.contiguous(), b.contiguous()
        layer_forward[(len(rows),)](rows, *weights, y, len(w), block_for(x), fault)
        return y

    def reference(x, w, b):
        return F.layer_norm(x, w.shape, w, b)

    return layer_norm, reference, (randn(8, 64), randn(64), randn(64))


@triton.jit
def softmax_forward(X, Y, n, BLOCK: tl.constexpr, FAULT: tl.constexpr):
    row = tl.program_id(0) if FAULT == "softmax_32_bit_offsets" else tl.program_id(0).to(tl.int64)
    cols = tl.arange(0, BLOCK)
    x = tl.load(X + row * n + cols, cols < n, other=0).to(tl.float32)
    padded = tl.where(cols < n, x, -float("inf"))
    top = tl.max(x if FAULT == "softmax_padding_in_maximum" else padded)
    powers = tl.exp(padded if FAULT == "softmax_without_maximum" else padded - top)
    tl.store(Y + row * n + cols, (powers / tl.sum(powers)).to(Y.dtype.element_ty), cols < n)


def softmax(fault=""):
    def row_softmax(x):
        rows, y = rows_of(x), x.new_empty(x.shape)
        block = min(block_for(x), 4096) if fault == "softmax_widest_block" else block_for(x)
        grid = min(len(rows), 65535) if fault == "softmax_grid_limit" else len(rows)
        softmax_forward[(grid,)](rows, y, x.shape[-1], block, fault)
        return y

    return row_softmax, lambda x: x.softmax(-1), (randn(8, 128, dtype=torch.float16),)


@triton.jit
def product_forward(A, B, C, m, n, k, BLOCK: tl.constexpr, FAULT: tl.constexpr):
    across = tl.cdiv(n, BLOCK)
    rows = (tl.program_id(0) // across).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)[:, None]
    cols = (tl.program_id(0) % across).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)[None, :]
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    if FAULT == "product_adds_to_empty":
        total += tl.load(C + rows * n + cols, (rows < m) & (cols < n), other=0).to(tl.float32)
    for first in range(0, k, BLOCK):
        inner = first + tl.arange(0, BLOCK).to(tl.int64)
        limit = first + BLOCK if FAULT == "product_unmasked_inner" else k
        a = tl.load(A + rows * k + inner[None, :], (rows < m) & (inner[None, :] < limit), other=0)
        b = tl.load(B + inner[:, None] * n + cols, (inner[:, None] < k) & (cols < n), other=0)
        total += tl.dot(a.to(tl.float32), b.to(tl.float32), input_precision="ieee")
    stored = (cols < n) & (rows < (m + BLOCK if FAULT == "product_unmasked_rows" else m))
    tl.store(C + rows * n + cols, total.to(C.dtype.element_ty), stored)


def product(fault=""):
    def matmul(a, b):
        (m, k), (_, n) = a.shape, b.shape
        c = a.new_empty(m, n)
        grid = triton.cdiv(m, 32) * triton.cdiv(n, 32)
        product_forward[(grid,)](a.contiguous(), b.contiguous(), c, m, n, k, 32, fault)
        return c

    return matmul, torch.matmul, (randn(64, 32), randn(32, 96))


@triton.jit
def attention_forward(Q, K, V, Y, s, scale, D: tl.constexpr, FAULT: tl.constexpr):
    blocks = tl.cdiv(s, 32)
    start = (tl.program_id(0) // blocks).to(tl.int64) * s * D
    rows, cols = (
        tl.program_id(0) % blocks * 32 + tl.arange(0, 32)[:, None],
        tl.arange(0, D)[None, :],
    )
    q = tl.load(Q + start + rows * D + cols, rows < s, other=0).to(tl.float32)
    top, weight = tl.full((32,), -float("inf"), tl.float32), tl.zeros((32,), tl.float32)
    total = tl.zeros((32, D), tl.float32)
    for first in range(0, s, 32):
        keys = first + tl.arange(0, 32)
        k = tl.load(K + start + keys[:, None] * D + cols, keys[:, None] < s, other=0)
        v = tl.load(V + start + keys[:, None] * D + cols, keys[:, None] < s, other=0)
        scores = tl.dot(q, tl.trans(k.to(tl.float32)), input_precision="ieee") * scale
        if FAULT != "attention_unmasked_keys":
            scores = tl.where(keys[None, :] < s, scores, -float("inf"))
        higher = tl.maximum(top, tl.max(scores, 1))
        powers, fade = tl.exp(scores - higher[:, None]), tl.exp(top - higher)
        if FAULT != "attention_stale_total":
            total *= fade[:, None]
        total += tl.dot(powers, v.to(tl.float32), input_precision="ieee")
        top, weight = higher, weight * fade + tl.sum(powers, 1)
    tl.store(
        Y + start + rows * D + cols, (total / weight[:, None]).to(Y.dtype.element_ty), rows < s
    )


def attention(fault=""):
    def flash(q, k, v, scale):
        assert q.shape == k.shape == v.shape, "query, key and value must have one shape"
        assert q.shape[-1] in (16, 32, 64), "a head must have 16, 32 or 64 channels"
        y, (s, d) = q.new_empty(q.shape), q.shape[-2:]
        grid = q.shape[:-2].numel() * triton.cdiv(s, 32)
        operands = (each.contiguous() for each in (q, k, v))
        attention_forward[(grid,)](*operands, y, s, scale, d, fault)
        return y

    def reference(q, k, v, scale):
        return F.scaled_dot_product_attention(q, k, v, scale=scale)

    return flash, reference, (*(randn(1, 2, 32, 16) for _ in range(3)), 0.25)


@triton.jit
def scan_forward(X, Y, n, FAULT: tl.constexpr):
    start, carried = tl.program_id(0).to(tl.int64) * n, 0.0
    for first in range(0, n, 512):
        cols = first + tl.arange(0, 512)
        x = tl.load(X + start + cols, cols < n, other=0).to(tl.float32)
        tl.store(Y + start + cols, (tl.cumsum(x) + carried).to(Y.dtype.element_ty), cols < n)
        carried = tl.sum(x) + (0.0 if FAULT == "scan_carries_one_block" else carried)


def scan(fault=""):
    def running_sum(x):
        rows, y = rows_of(x), x.new_empty(x.shape)
        scan_forward[(len(rows),)](rows, y, x.shape[-1], fault)
        return y

    return running_sum, lambda x: x.cumsum(-1), (randn(4, 1024),)


@triton.jit
def loss_forward(X, T, LOSS, SLOPE, n, BLOCK: tl.constexpr, FAULT: tl.constexpr):
    row, cols = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK)
    x = tl.load(X + row * n + cols, cols < n, other=-float("inf")).to(tl.float32)
    target = tl.load(T + row)
    x -= tl.max(x)
    logs = x - tl.log(tl.sum(tl.exp(x)))
    loss = -tl.sum(tl.where(cols == target, logs, 0))
    tl.store(LOSS + row, tl.where(target == -100, 0, loss).to(LOSS.dtype.element_ty))
    slope = tl.exp(logs) - tl.where(cols == target, 1.0, 0.0)
    if FAULT != "loss_slope_of_ignored":
        slope = tl.where(target == -100, 0, slope)
    tl.store(SLOPE + row * n + cols, slope, cols < n)


class CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(ctx, logits, target, fault):
        assert logits.dim() == 2, "the logits must be a matrix"
        count, n = logits.shape
        losses, slope = logits.new_empty(count), logits.new_empty(count, n, dtype=torch.float32)
        given = logits.contiguous(), target.contiguous()
        loss_forward[(count,)](*given, losses, slope, n, block_for(logits), fault)
        ctx.slope, ctx.fault = slope, fault
        return losses

    @staticmethod
    def backward(ctx, g):
        sent = g[:1] if ctx.fault == "loss_first_upstream" else g
        return (ctx.slope * sent[:, None]).to(g.dtype), None, None


def loss(fault=""):
    def cross_entropy(logits, target):
        return CrossEntropy.apply(logits, target, fault)

    def reference(logits, target):
        return F.cross_entropy(logits, target, reduction="none")

    target = torch.randint(64, (8,), device=DEVICE)
    target[2] = -100
    return cross_entropy, reference, (randn(8, 64).requires_grad_(), target)


@triton.jit
def square_forward(X, Y, n, BLOCK: tl.constexpr):
    places = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(X + places, places < n)
    tl.store(Y + places, x * x, places < n)


def right_square():
    """It computes in its input's own dtype."""

    def square(x):
        y = x.new_empty(x.shape)
        square_forward[(triton.cdiv(x.numel(), 1024),)](x.contiguous(), y, x.numel(), 1024)
        return y

    return square, torch.square, (randn(4, 64),)


RIGHT = {each.__name__: each for each in (rms, layer, softmax, product, attention, scan, loss)}
FAULTS = [
    *("rms_mean_of_block", "rms_ignores_strides", "rms_fixed_epsilon", "rms_upstream_strides"),
    *("rms_narrow_squares", "layer_one_pass_variance", "layer_unmasked_variance"),
    *("softmax_padding_in_maximum", "softmax_without_maximum", "softmax_widest_block"),
    *("softmax_grid_limit", "softmax_32_bit_offsets", "product_unmasked_inner"),
    *("product_unmasked_rows", "product_adds_to_empty", "attention_unmasked_keys"),
    *("attention_stale_total", "scan_carries_one_block", "loss_slope_of_ignored"),
    "loss_first_upstream",
]
globals().update({name: functools.partial(RIGHT[name.partition("_")[0]], name) for name in FAULTS})
