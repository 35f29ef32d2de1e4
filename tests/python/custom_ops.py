"""A custom operator that writes to its argument, as a user's library would define one."""

import torch


@torch.library.custom_op("tests::shift_into", mutates_args=("out",))
def shift_into(source: torch.Tensor, out: torch.Tensor) -> None:
    """Reads each element after it has written the one before, so the two must not be one tensor."""
    for place in range(len(out)):
        out[place] = source[place - 1]
