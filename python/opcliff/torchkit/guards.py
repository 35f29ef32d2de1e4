"""Shows what a kernel does with memory that is not its own. A repro script holds the same class."""

from __future__ import annotations

from typing import Any

import torch


class Guards(torch.utils._python_dispatch.TorchDispatchMode):
    """Puts tensors between bands of poison. Inside `with`, new tensors go there too.

    `clean` puts zeros in place of the poison: "around" the tensors, or in "unwritten" memory.
    """

    supports_higher_order_operators = True
    MAKERS = ("empty", "zeros", "ones", "full", "clone", "_to_copy")

    def __init__(self, clean: str = "") -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.clean, self.count, self.held_bytes = clean, 0, 0
        self.watched: list[Any] = []
        self.damaged: list[str] = []

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        """Or torch.compile would run its function eagerly."""
        return True

    def around(self, name: str, tensor: torch.Tensor, written: bool = True) -> torch.Tensor:
        """A copy with the same strides and offset, in a storage of the same extent."""
        if tensor.layout != torch.strided or tensor.numel() == 0 or tensor.is_meta:
            return tensor
        shape, strides, offset = tensor.shape, tensor.stride(), int(tensor.storage_offset())
        width = tensor.element_size()
        band = min(max(tensor.nbytes, 1 << 14), 1 << 22) // 512 * 512 // width
        end = (
            band + offset + 1 + sum((n - 1) * step for n, step in zip(shape, strides, strict=True))
        )
        memory = tensor.new_empty(end + band)
        self.count += 1
        self.poison(memory, end, self.clean == "around")
        storage = memory.untyped_storage()[band * width : end * width]
        placed: torch.Tensor = tensor.new_empty(0).set_(storage, offset, shape, strides)
        once = tuple(slice(None if step else 1) for step in strides)
        if written:
            placed[once].copy_(tensor[once])
        elif self.clean:
            self.poison(memory[band:end], end - band, self.clean == "unwritten")
        has_gaps = placed[once].numel() != end - band

        def surroundings() -> torch.Tensor:
            if not has_gaps:
                return torch.cat([memory[:band], memory[end:]]).view(torch.uint8)
            rest = memory.clone()
            rest.as_strided(shape, strides, band + offset)[once].zero_()
            return rest.view(torch.uint8)

        if self.held_bytes > 1 << 30:
            self.overrun()
        self.held_bytes += memory.nbytes
        self.watched.append((name, surroundings, surroundings()))
        return placed

    def poison(self, memory: torch.Tensor, start: int, zeros: bool) -> None:
        """A maximum may ignore a NaN. Each tensor has its own values, so a stray copy shows."""
        if zeros:
            memory.zero_()
        elif memory.is_floating_point() and memory.element_size() > 1:
            large = torch.finfo(memory.dtype).max / (2 + self.count % 32 / 8)
            for place, value in enumerate([large, torch.nan, -large]):
                memory[(start + place) % 3 :: 3] = value
        else:
            memory.view(torch.uint8).fill_(0x50 + self.count % 32)

    def overrun(self) -> list[str]:
        """The tensors outside which something was written. They are then watched no longer."""
        self.damaged += [name for name, now, before in self.watched if not now().equal(before)]
        self.watched, self.held_bytes = [], 0
        return self.damaged

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        space, _, name = func.name().partition("::")
        tensors = [each for each in args if isinstance(each, torch.Tensor)]
        if name and space not in ("aten", "prims") and tensors:
            # A custom operator's body would run outside this mode.
            below = torch._C._dispatch_keyset_full_after(torch._C.DispatchKey.Python)
            keys = max(
                (torch._C._dispatch_keys(each) for each in tensors), key=lambda k: k.raw_repr()
            )
            with self:
                return func.redispatch(keys & below, *args, **kwargs)
        result = func(*args, **kwargs)
        name = name.removeprefix("new_")
        is_new = name.startswith(self.MAKERS) and not func._schema.is_mutable
        if (
            not is_new
            or type(result) is not torch.Tensor
            or result.is_meta
            or kwargs.get("pin_memory")
        ):
            return result
        if name.startswith("empty") and result.layout == torch.strided and result.numel() > 0:
            result.untyped_storage().resize_(0)  # Only its shape is needed, and it may be huge.
        return self.around("a tensor that it made", result, not name.startswith("empty"))
