"""A stand-in for torch's MPS device, for testing the code around it where there is none."""

import torch

NO_MEMORY = "MPS backend out of memory (MPS allocated: 0 bytes)"


def cannot_allocate(tensor):
    raise RuntimeError(NO_MEMORY)


def stand_in_metal(monkeypatch, move=torch.clone):
    """Lists a device. A tensor that is sent there is given to `move`, and stays on the CPU."""
    real_to = torch.Tensor.to

    def to(tensor, *arguments, **more):
        return move(tensor) if arguments == ("mps",) else real_to(tensor, *arguments, **more)

    monkeypatch.setattr(torch.Tensor, "to", to)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.backends.mps, "get_name", lambda: "stand-in")
