"""Weights that are tensor subclasses, such as torchao's, each of which holds plain tensors."""

from __future__ import annotations

import torch
from torch.export import ExportedProgram
from torch.utils._python_dispatch import is_traceable_wrapper_subclass


def with_plain_weights(program: ExportedProgram) -> ExportedProgram:
    """Each such weight gives way to the tensors in it, as it does in every backend's lowering."""
    weights = (*program.state_dict.values(), *program.constants.values())
    if not any(map(is_traceable_wrapper_subclass, weights)):
        return program
    plain: ExportedProgram = program.run_decompositions({})
    plain.example_inputs = program.example_inputs
    return plain


def _bytes_in(tensor: torch.Tensor) -> int:
    """Such a weight gives the dtype that it stands for, and not the one that it is kept in."""
    if not is_traceable_wrapper_subclass(tensor):
        return tensor.numel() * tensor.element_size()
    return sum(_bytes_in(getattr(tensor, name)) for name in tensor.__tensor_flatten__()[0])


def weight_bytes(model: object) -> int:
    if not isinstance(model, (torch.nn.Module, ExportedProgram)):
        return 0
    return sum(map(_bytes_in, {*model.parameters(), *model.buffers()}))
