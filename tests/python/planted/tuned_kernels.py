"""Planted faults: an autotuned Triton kernel, which is right unless it is given a fault's name."""

import functools

import torch
import triton
import triton.language as tl


@triton.autotune([triton.Config({"BLOCK": 2**power}) for power in (4, 5, 6)], key=["n"])
@triton.jit
def add_one_forward(X, Y, n, BLOCK: tl.constexpr, FAULT: tl.constexpr):
    places = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    if FAULT == "tuned_in_place":
        X = Y
    total = tl.load(X + places, places < n) + (BLOCK != 32 or FAULT != "tuned_second")
    tl.store(Y + places, total, places < n)


def tuned(fault=""):
    def add_one(x):
        y, n = x.contiguous().clone(), x.numel()
        launch = add_one_forward[lambda meta: (triton.cdiv(n, meta["BLOCK"]),)]
        launch(x.contiguous(), y, n, FAULT=fault)
        return y

    return add_one, lambda x: x + 1, (torch.randn(4, 16),)


tuned_second = functools.partial(tuned, "tuned_second")
tuned_in_place = functools.partial(tuned, "tuned_in_place")
