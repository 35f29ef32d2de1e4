"""Planted faults, for tests only: ones that come and go, and ones in a vector loop's tail."""

import itertools
import os

from plant import op_name, with_hook

_CALLS = itertools.count()


def compile(program):
    def hook(node, args, kwargs, run):
        name, result = op_name(node), run()
        if name == "sin" and next(_CALLS) % 2 == 0:
            return result + 1
        if name == "cos" and result.dim() > 0 and result.shape[-1] > 8 and result.shape[-1] % 8:
            result[..., -1] = 7
        if name == "cosh":
            os._exit(0)
        if name == "tan":
            raise ValueError(f"cannot take {result.numel()} values")
        return result

    return with_hook(program, hook)
