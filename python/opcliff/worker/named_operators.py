"""Reads from running Python code which ATen operators it is about to look for."""

from __future__ import annotations

import dis
import functools
import itertools
import re
from collections.abc import Iterator
from types import CodeType, FrameType

import torch
from torch._ops import OpOverload, OpOverloadPacket

#: A condition may take several lines.
_LINES = 3
#: A larger table is of a kind of operator, or of all that a backend has.
_LARGEST_TABLE = 32
_AS_TEXT = re.compile(r"(?:aten(?:\.|::))?(\w+)(?:\.\w+)?")


def _operators_in(value: object) -> Iterator[str]:
    if isinstance(value, (OpOverload, OpOverloadPacket)):
        yield value.__name__.partition(".")[0]
    elif isinstance(value, str):
        if match := _AS_TEXT.fullmatch(value):
            # Code may name the operators of all ranks at once, as "conv".
            names = match[1], match[1] + "2d"
            yield from (name for name in names if hasattr(torch.ops.aten, name))
    elif isinstance(value, (tuple, list, set, frozenset, dict)) and len(value) <= _LARGEST_TABLE:
        for item in value:
            if not isinstance(item, (list, dict)):
                yield from _operators_in(item)


@functools.cache
def _instructions(code: CodeType) -> list[tuple[int, dis.Instruction]]:
    """Each with its line."""
    lines = {at: line or 0 for first, end, line in code.co_lines() for at in range(first, end)}
    return [(lines.get(each.offset, 0), each) for each in dis.get_instructions(code)]


def named_near(frame: FrameType) -> set[str]:
    """The base names on the frame's line and the next few, also through globals and as text."""
    first = frame.f_lineno or 0
    names: set[str] = set()
    for (_, before), (line, each) in itertools.pairwise(_instructions(frame.f_code)):
        if not first <= line < first + _LINES:
            continue
        if each.opname == "LOAD_ATTR" and before.argval == "aten":
            names.add(each.argval)
        elif each.opname == "LOAD_GLOBAL":
            names.update(_operators_in(frame.f_globals.get(each.argval)))
        elif each.opname == "LOAD_CONST":
            names.update(_operators_in(each.argval))
    return names
