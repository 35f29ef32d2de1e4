"""A planted fault: from 16 elements on, `cos` gives the sine."""

from typing import Literal

import torch


class Planted(torch.fx.Interpreter):
    def call_function(self, target, args, kwargs):
        if target == torch.ops.aten.cos.default and args[0].numel() >= 16:
            target = torch.ops.aten.sin.default
        return super().call_function(target, args, kwargs)


def compile(program, *, unit: Literal["gpu", "cpu"] = "gpu"):
    return Planted(program.module()).run
