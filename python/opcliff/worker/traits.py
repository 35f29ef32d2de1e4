"""What the engine's table of operators says that a worker must know. See src/ops/traits.h."""

from __future__ import annotations

from collections.abc import Iterable

from opcliff.worker.channel import Json


class Operators:
    """A set of operators, which holds each of their overloads too."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = frozenset(names)

    def __contains__(self, op: str) -> bool:
        return op.partition(".")[0] in self._names


class Traits:
    """For each trait, the operators that have it, from a request's body."""

    def __init__(self, body: Json) -> None:
        #: They may update operands after the first, whatever their schemas say.
        self.writes_silently = Operators(body["traits"]["writes_silently"])
        #: They, or their gradients, go past the end of operands that do not fit.
        self.trusts_shapes = Operators(body["traits"]["trusts_shapes"])
        #: They are not views, yet depend on an operand's strides.
        self.reads_strides = Operators(body["traits"]["reads_strides"])
        #: They round their first operand to a whole number of steps.
        self.quantises = Operators(body["traits"]["quantises"])
        #: They take and give floats of at most 32 bits.
        self.no_float64 = Operators(body["traits"]["no_float64"])
