"""Runs `opcliff kernel` on kernels of liger-kernel and flash-linear-attention.

Install those libraries first. Each function in KERNELS gives one of their kernels, a plain PyTorch
reference and an ordinary example. The kernels run on CUDA if there is a GPU, and else in Triton's
interpreter. The files stay under build/library-kernels.
"""

import argparse
import concurrent.futures
import functools
import importlib
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import torch
import torch.nn.functional as F

FOLDER = Path(__file__).parents[1] / "build" / "library-kernels"
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
EPS = 1e-6
KERNELS = {}


@functools.cache
def prepare_interpreter() -> None:
    """Fills two gaps of Triton's interpreter, without which few of these kernels start."""
    os.environ["TRITON_INTERPRET"] = "1"
    import numpy as np
    import triton.language as tl
    from triton.language.extra import libdevice
    from triton.runtime import interpreter

    def converted(value, others=interpreter._implicit_cvt):
        if not isinstance(value, float):
            return others(value)
        return tl.tensor(interpreter.TensorHandle(np.float32([value]), tl.float32), tl.float32)

    interpreter._implicit_cvt = converted  # A float argument is a float32, as when compiled.
    libdevice.rsqrt = lambda x: tl.rsqrt(x)


def load(module: str, name: str):
    os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1", DO_NOT_TRACK="1")
    if DEVICE == "cpu":
        prepare_interpreter()
    return getattr(importlib.import_module(module), name)


def liger(module: str, name: str):
    return load(f"liger_kernel.ops.{module}", f"Liger{name}Function").apply


def listed(*flags: str):
    """Adds a function to KERNELS, with the flags of `opcliff kernel` that it needs."""

    def add(make):
        KERNELS[make.__name__] = flags
        return make

    return add


def randn(*shape):
    return torch.randn(shape, device=DEVICE, requires_grad=True)


def logits_and_target():
    return randn(4, 32), torch.tensor([3, 31, -100, 0], device=DEVICE)


def rms(x):
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    return (wide * (wide.square().mean(-1, keepdim=True) + EPS).rsqrt()).to(x.dtype)


def rotated(x, cos, sin):
    first, second = x.unflatten(-1, (2, -1)).unbind(-2)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


@listed("--may-overwrite", "a,b")
def swiglu():
    run = liger("swiglu", "SiLUMul")
    return lambda a, b: run(a, b), lambda a, b: F.silu(a) * b, (randn(4, 32), randn(4, 32))


@listed("--may-overwrite", "x")
def cross_entropy_unreduced():
    run = liger("cross_entropy", "CrossEntropy")
    return (
        lambda x, target: run(x, target, None, -100, 0.0, 0.0, "none", None, False)[0],
        lambda x, target: F.cross_entropy(x, target, reduction="none"),
        logits_and_target(),
    )


@listed()
def linear_cross_entropy():
    run = liger("fused_linear_cross_entropy", "FusedLinearCrossEntropy")
    x, target = logits_and_target()
    return (
        lambda x, weight, target: run(x, weight, target)[0],
        lambda x, weight, target: F.cross_entropy((x @ weight.T).float(), target),
        (x, randn(48, 32), target),
    )


@listed("--may-overwrite", "upstream")
def rms_norm():
    run = liger("rms_norm", "RMSNorm")
    return lambda x, w: run(x, w, EPS), lambda x, w: rms(x) * w, (randn(4, 32), randn(32))


@listed()
def layer_norm():
    run = liger("layer_norm", "LayerNorm")
    return (
        lambda x, w, b: run(x, w, b, EPS),
        lambda x, w, b: F.layer_norm(x, x.shape[-1:], w, b, EPS),
        (randn(4, 32), randn(32), randn(32)),
    )


@listed()
def group_norm():
    run = liger("group_norm", "GroupNorm")
    return (
        lambda x, w, b, groups: run(x, w, b, x.shape[1], groups, EPS),
        lambda x, w, b, groups: F.group_norm(x, groups, w, b, EPS),
        (randn(3, 4, 16), randn(4), randn(4), 2),
    )


@listed()
def softmax():
    run = liger("softmax", "Softmax")
    return lambda x: run(x), lambda x: x.softmax(-1), (randn(4, 32),)


@listed()
def sparsemax():
    run = liger("sparsemax", "Sparsemax")

    def reference(x):
        wide = x.to(torch.promote_types(x.dtype, torch.float32))
        wide = wide - wide.amax(-1, keepdim=True).detach()
        counts = torch.arange(1, x.shape[-1] + 1, device=x.device)
        cuts = (wide.sort(-1, descending=True).values.cumsum(-1) - 1) / counts
        return (wide - cuts.amax(-1, keepdim=True)).relu().to(x.dtype)

    return lambda x: run(x, -1), reference, (randn(4, 32),)


@listed()
def kl_div():
    run = liger("kl_div", "KLDivLoss")
    return (
        lambda x, log_p: run(x, log_p, "batchmean", True),
        lambda x, log_p: F.kl_div(x.float(), log_p.float(), reduction="batchmean", log_target=True),
        (randn(4, 32), randn(4, 32).detach().log_softmax(-1)),
    )


@listed("--may-overwrite", "q,k,upstream")
def rope():
    run = liger("rope", "Rope")
    return (
        lambda q, k, cos, sin: run(q, k, cos.repeat(1, 1, 2), sin.repeat(1, 1, 2)),
        lambda q, k, cos, sin: tuple(rotated(x, cos[:, None], sin[:, None]) for x in (q, k)),
        (randn(2, 4, 5, 16), randn(2, 3, 5, 16), *randn(2, 2, 5, 8).detach().sin()),
    )


@listed()
def fla_l2norm():
    run = load("fla.modules.norm.l2norm", "l2norm")

    def reference(x):
        wide = x.to(torch.promote_types(x.dtype, torch.float32))
        return (wide * (wide.square().sum(-1, keepdim=True) + EPS).rsqrt()).to(x.dtype)

    return lambda x: run(x, EPS), reference, (randn(4, 32),)


@listed()
def fla_gated_rms_norm():
    run = load("fla.modules.norm.fused_norm_gate", "rms_norm_gated")
    return (
        lambda x, gate, w: run(x, gate, w, None, eps=EPS),
        lambda x, gate, w: rms(x) * w * F.silu(gate),
        (randn(4, 32), randn(4, 32), randn(32)),
    )


@listed()
def fla_logsigmoid():
    run = load("fla.modules.activations", "logsigmoid")
    return lambda x: run(x), lambda x: F.logsigmoid(x), (randn(4, 32),)


@listed()
def fla_cross_entropy():
    run = load("fla.modules.fused_cross_entropy", "cross_entropy_loss")
    return (
        lambda x, target: run(x, target)[0],
        lambda x, target: F.cross_entropy(x.float(), target, reduction="none"),
        logits_and_target(),
    )


@listed()
def fla_rotary():
    run = load("fla.modules.rotary", "rotary_embedding")
    return (
        lambda x, cos, sin: run(x, cos, sin),
        lambda x, cos, sin: rotated(x, cos[:, None], sin[:, None]),
        (randn(2, 5, 3, 16), *randn(2, 5, 8).detach().sin()),
    )


@listed()
def fla_token_shift():
    run = load("fla.modules.token_shift", "token_shift")
    return lambda x: run(x), lambda x: F.pad(x, (0, 0, 1, -1)) - x, (randn(2, 5, 16),)


@listed()
def fla_causal_conv():
    run = load("fla.modules.causal_conv1d", "causal_conv1d")

    def reference(x, w, b):
        padded = F.pad(x.transpose(1, 2), (w.shape[1] - 1, 0))
        return F.conv1d(padded, w[:, None], b, groups=x.shape[2]).transpose(1, 2)

    return lambda x, w, b: run(x, w, b)[0], reference, (randn(2, 6, 16), randn(16, 4), randn(16))


@listed()
def fla_cumsum():
    run = load("fla.ops.utils", "chunk_global_cumsum")
    return lambda x: run(x), lambda x: x.float().cumsum(1), (randn(2, 6, 3).detach(),)


@listed()
def fla_mean_pooling():
    run = load("fla.ops.utils", "mean_pooling")
    return (
        lambda x, size: run(x, size),
        lambda x, size: torch.stack([part.mean(1) for part in x.split(size, 1)], 1),
        (randn(2, 32, 3, 8), 16),
    )


@listed("--assume", "gate <= 0")
def fla_hgrn():
    run = load("fla.ops.hgrn", "fused_recurrent_hgrn")

    def reference(x, gate):
        states = [0.0]
        for added, decay in zip(x.float().unbind(1), gate.float().exp().unbind(1), strict=True):
            states.append(states[-1] * decay + added)
        return torch.stack(states[1:], 1).to(x.dtype)

    gate = F.logsigmoid(randn(2, 6, 16)).detach().requires_grad_()
    return lambda x, gate: run(x, gate)[0], reference, (randn(2, 6, 16), gate)


def check(name: str, flags: argparse.Namespace) -> None:
    folder = flags.folder / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    command = [flags.opcliff, "kernel", f"file:{Path(__file__).resolve()}::{name}", *KERNELS[name]]
    command += ["--budget", flags.budget, "--jobs", flags.jobs, "--fail-on", "none", "--verbose"]
    with open(folder / "summary.txt", "w") as summary, open(folder / "log.txt", "w") as log:
        status = subprocess.run(command, cwd=folder, stdout=summary, stderr=log).returncode
    if status:
        print(f"{name}: exit status {status}, see {folder / 'log.txt'}", flush=True)
        return
    tally = (folder / "summary.txt").read_text().replace(",", "").splitlines()[-1]
    compared = sum(int(count) for count in re.findall(r"(\d+) (?:pass|wrong|imprecise)", tally))
    paths = sorted(folder.glob("findings/*/finding.json"))
    titles = " | ".join(json.loads(path.read_text())["title"] for path in paths)
    print(f"{name}: {compared} cases compared; {titles or 'no finding'}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these kernels")
    parser.add_argument("--budget", default="1m")
    parser.add_argument("--jobs", default="2", help="for each kernel")
    parser.add_argument("--together", type=int, default=1, help="kernels at a time")
    parser.add_argument("--folder", type=Path, default=FOLDER)
    parser.add_argument("--opcliff", default=Path(sys.executable).with_name("opcliff"))
    flags = parser.parse_args()
    if unknown := set(flags.names) - set(KERNELS):
        parser.error(f"no such kernel: {', '.join(sorted(unknown))}")
    with concurrent.futures.ThreadPoolExecutor(flags.together) as pool:
        list(pool.map(functools.partial(check, flags=flags), flags.names or KERNELS))


if __name__ == "__main__":
    main()
