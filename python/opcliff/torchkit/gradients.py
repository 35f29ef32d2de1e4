"""The backward pass of a call, which is the same for the reference and for a backend."""

from __future__ import annotations

from collections.abc import Sequence

import torch

from opcliff.torchkit.errors import LimitError

#: A prime, so that an index that wraps at a power of two meets other signs.
_PERIOD_OF_SIGNS = 251


def row_signs(like: torch.Tensor) -> torch.Tensor:
    """1 or -1 for each row. A gradient changes sign exactly as its upstream gradient does."""
    rows = len(like) if like.dim() else 1
    period = 1 - 2 * (torch.arange(_PERIOD_OF_SIGNS) ** 2 % _PERIOD_OF_SIGNS % 2)
    signs = period.to(like.device, like.dtype).repeat(rows // _PERIOD_OF_SIGNS + 1)[:rows]
    return signs.view(like.shape[:1] + (1,) * (like.dim() - 1))


def upstream(like: torch.Tensor, seed: int, layout: str, rounded_to: torch.dtype) -> torch.Tensor:
    """Random gradients for a result. templates/repro/backward.py.in draws the same."""
    shape = {"expanded": (), "repeated": like.shape[1:]}.get(layout, like.shape)
    dtype = torch.complex64 if like.is_complex() else torch.float32
    values = torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(seed))
    values = (values if like.is_complex() else values.to(rounded_to)).to(like.device, like.dtype)
    if layout == "repeated":
        return values * row_signs(like)
    if layout != "transposed":
        return values.expand(like.shape)
    if like.dim() < 2:
        return torch.stack([values, -values], -1)[..., 0]
    axes = list(reversed(range(like.dim())))
    return values.permute(axes).contiguous().permute(axes)


def seeded(
    results: Sequence[torch.Tensor], seeds: Sequence[int], layout: str, rounded_to: torch.dtype
) -> tuple[list[torch.Tensor], list[torch.Tensor]]:
    """The results that autograd tracks, and an upstream gradient for each."""
    pairs = zip(results, seeds or range(len(results)), strict=False)
    tracked = [(each, seed) for each, seed in pairs if each.requires_grad]
    return [each for each, _ in tracked], [upstream(*each, layout, rounded_to) for each in tracked]


def gradients(
    results: Sequence[torch.Tensor],
    upstreams: Sequence[torch.Tensor],
    leaves: Sequence[torch.Tensor],
) -> list[torch.Tensor]:
    """For each leaf; zeros for one that no result depends on."""
    found: Sequence[torch.Tensor | None] = [None] * len(leaves)
    if results and leaves:
        found = torch.autograd.grad(results, leaves, upstreams, allow_unused=True)
    pairs = zip(leaves, found, strict=True)
    return [torch.zeros_like(leaf) if each is None else each.detach() for leaf, each in pairs]


def require_known_leaves(results: Sequence[torch.Tensor], known: Sequence[torch.Tensor]) -> None:
    """Raises LimitError if the results come from copies of `known`, which get the gradients."""
    own = {id(each) for each in known}
    waiting = [each.grad_fn for each in results]
    seen = set()
    reached = []
    while waiting:
        if (node := waiting.pop()) is None or node in seen:
            continue
        seen.add(node)
        waiting += [parent for parent, _ in node.next_functions]
        if hasattr(node, "variable"):
            reached.append(node.variable)
    copies = [each.shape for each in reached if id(each) not in own]
    missed = own - {id(each) for each in reached}
    if any(id(each) in missed and each.shape in copies for each in known):
        raise LimitError(
            "opcliff cannot read the gradients of the backend's own copies of the parameters; "
            "use those of the program"
        )
