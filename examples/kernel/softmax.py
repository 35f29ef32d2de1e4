"""A softmax with two faults, for the walk-through in docs/kernels.md."""

import torch
import triton
import triton.language as tl


@triton.jit
def softmax_rows(x_ptr, y_ptr, width, BLOCK: tl.constexpr):
    places = tl.program_id(0).to(tl.int64) * width + tl.arange(0, BLOCK)
    inside = tl.arange(0, BLOCK) < width
    x = tl.load(x_ptr + places, mask=inside, other=0.0).to(tl.float32)
    powers = tl.exp(x - tl.max(x))
    tl.store(y_ptr + places, (powers / tl.sum(powers)).to(y_ptr.dtype.element_ty), mask=inside)


def softmax(x):
    rows, width = x.shape
    y = torch.empty(rows, width, dtype=x.dtype, device=x.device)
    softmax_rows[(rows,)](x, y, width, triton.next_power_of_2(width))
    return y


def make():
    return softmax, lambda x: torch.softmax(x, -1), (torch.randn(4, 64),)
