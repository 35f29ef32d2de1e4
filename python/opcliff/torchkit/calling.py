"""Tells an adapter how the model that it is given will be called."""

from __future__ import annotations

from dataclasses import dataclass

import torch


@dataclass(frozen=True)
class Calling:
    #: It gets one forward call for each sample, on separate tensors, in no mode.
    plain: bool = True
    #: The path of the submodule that wraps the user's own module, if the model is no more than
    #: that. A compiler sets its attribute `call` to what it makes of its attribute `module`.
    users_module: str = ""
    #: It is several cases side by side.
    pack: bool = False


def mark(model: torch.nn.Module, calling: Calling) -> None:
    vars(model)["calling"] = calling


def calling_of(model: torch.nn.Module) -> Calling:
    calling: Calling = vars(model).get("calling", Calling())
    return calling
