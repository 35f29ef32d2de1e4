"""Planted faults: autotuned Triton kernels. `tuned` is right unless it is given a fault."""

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


@triton.autotune([triton.Config({}, num_warps=n) for n in (1, 2)], key=[], reset_to_zero=["Y"])
@triton.jit
def add_into(X, Y, n):
    places = tl.program_id(0) * 16 + tl.arange(0, 16)
    total = tl.load(X + places, places < n) + tl.load(Y + places, places < n)
    tl.store(Y + places, total, places < n)


def zeroed_only_when_tuned():
    def copy(x):
        y = x.new_empty(x.shape)
        add_into[(triton.cdiv(x.numel(), 16),)](x.contiguous(), y, x.numel())
        return y

    return copy, torch.clone, (torch.randn(4, 16),)


tuned_second = functools.partial(tuned, "tuned_second")
tuned_in_place = functools.partial(tuned, "tuned_in_place")
