"""Options whose values name the members of a framework's enumeration."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeVar

T = TypeVar("T")


def member(options: Mapping[str, str], name: str, members: Mapping[str, T]) -> T:
    """What option `name` names, in any case, and with or without a prefix such as `ct.target.`."""
    wanted = options[name].rpartition(".")[2].lower()
    for key, value in members.items():
        if key.lower() == wanted:
            return value
    raise ValueError(f'option {name} is "{options[name]}"; use one of {", ".join(members)}')
