"""Works out which of a model's outputs a converter's error is about.

The engine packs many cases into one model. If an error names an operator, the outputs that depend
on it tell the engine which cases to take out, and save it from bisecting the pack.
"""

from __future__ import annotations

import contextlib
import functools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from typing import Any

import torch
from torch.export import ExportedProgram

from opcliff.backends.common.functional import output_nodes


@functools.cache
def _stem(name: str) -> str:
    """A converter may report `view` as `view_copy`, its functional form."""
    packet = getattr(torch.ops.aten, name, None)
    copies_a_view = isinstance(packet, torch._ops.OpOverloadPacket) and any(
        torch.Tag.view_copy in getattr(packet, each).tags for each in packet.overloads()
    )
    return name.removesuffix("_copy") if copies_a_view else name


def reach_of_nodes(program: ExportedProgram, outputs: Sequence[Any]) -> dict[Any, set[int]]:
    """For each node, the positions of those of `outputs` that depend on it."""
    reach: dict[Any, set[int]] = defaultdict(set)
    for index, node in enumerate(outputs):
        reach[node].add(index)
    for node in reversed(program.graph.nodes):
        for operand in node.all_input_nodes:
            reach[operand] |= reach[node]
    return reach


def note_affected(error: BaseException, outputs: Set[int], count: int) -> None:
    """Unless they are none or all of the model's `count` outputs, which says nothing."""
    if 0 < len(outputs) < count:
        vars(error)["affected_outputs"] = sorted(outputs)


class Blame:
    """For each operator of a program, the outputs that depend on it."""

    def __init__(self, program: ExportedProgram) -> None:
        outputs = output_nodes(program)
        self._count = len(outputs)
        self._by_operator: dict[str, set[int]] = defaultdict(set)
        self._outside_core: set[int] = set()
        reach = reach_of_nodes(program, outputs)
        for node in program.graph.nodes:
            if isinstance(node.target, torch._ops.OpOverload):
                self._by_operator[_stem(node.target.overloadpacket.__name__)] |= reach[node]
                if torch.Tag.core not in node.target.tags:
                    self._outside_core |= reach[node]

    @contextlib.contextmanager
    def noting(self) -> Iterator[None]:
        """Gives an error that names operators the attribute `affected_outputs`."""
        try:
            yield
        except Exception as error:
            outputs: set[int] = set()
            for name in re.findall(r"(?:aten[.:]+|fx node \w+, kind )(\w+)", str(error)):
                outputs |= self._by_operator[_stem(name)]
            # The verifier names only the first operator outside Core ATen, but rejects them all.
            if "not in Core ATen" in str(error):
                outputs |= self._outside_core
            note_affected(error, outputs, self._count)
            raise
