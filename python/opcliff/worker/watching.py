"""Notes which parts of an optimiser have looked at which parts of a model's graph.

Code that matches a pattern reads a node's attributes, and reads more of them the further the match
gets. So the places where they are read show which patterns a case has started on, and which it has
fired. The user's own code is followed more closely: each branch that it takes counts for the node
that was read last. Each place says whether it changes the graph, and which operators the code there
names. A hunt favours the cases that reach new ones: see src/hunt/frontier.h.
"""

from __future__ import annotations

import contextlib
import functools
import sys
import sysconfig
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, NamedTuple
from unittest import mock

import torch
from torch.export import ExportedProgram
from torch.fx import Node

from opcliff.worker.named_operators import named_near

#: A helper that tests a node is one place for each of its callers. `_places` takes as many.
_CALLERS = 3
#: Following costs about a microsecond a line, and a kernel in Python may run millions.
_MOST_EVENTS = 1_000_000
#: A helper that one place calls more often, or that reads nodes more often, is called for every
#: node, and tells little.
_MOST_CALLS = 500
_MOST_READS = 10_000
_TORCH = Path(torch.__file__).parent
#: It makes the rewrites of most of Inductor's patterns, which are tables and not code.
_PATTERN_MATCHER = str(_TORCH / "_inductor" / "pattern_matcher.py")
_REWRITING_METHODS = {"replace_all_uses_with", "replace_input_with", "update_arg", "update_kwarg"}
_REWRITTEN_ATTRIBUTES = {"target", "args", "kwargs"}


class Mark(NamedTuple):
    """See src/result/mark.h."""

    number: int
    rewrites: bool
    operators: tuple[str, ...]


_MARKS: dict[Hashable, Mark] = {}


@functools.cache
def _is_of_an_optimiser(file: str) -> bool:
    path = Path(file)
    if path.is_relative_to(_TORCH):
        return path.is_relative_to(_TORCH / "_inductor" / "fx_passes")
    is_standard = path.is_relative_to(sysconfig.get_path("stdlib"))
    is_own = path.is_relative_to(Path(__file__).parents[1])
    return path.is_absolute() and not is_own and (not is_standard or "site-packages" in path.parts)


def _is_within(file: str, folder: Path) -> bool:
    path = Path(file)
    return (
        _is_of_an_optimiser(file)
        and path.is_relative_to(folder)
        and "site-packages" not in path.relative_to(folder).parts
    )


def _point(frame: FrameType) -> Hashable:
    return frame.f_code.co_filename, frame.f_code.co_firstlineno, frame.f_lasti


def _callers(frame: FrameType | None) -> list[FrameType]:
    frames: list[FrameType] = []
    while frame and len(frames) < _CALLERS and _is_of_an_optimiser(frame.f_code.co_filename):
        frames.append(frame)
        frame = frame.f_back
    return frames


def _mark(frames: list[FrameType], detail: Hashable = None, rewrites: bool = False) -> Mark:
    """For these places in the code."""
    key = (*map(_point, frames), detail, rewrites)
    if key not in _MARKS:
        operators = tuple(sorted(set().union(*map(named_near, frames))))
        _MARKS[key] = Mark(zlib.crc32(repr(key).encode(errors="replace")), rewrites, operators)
    return _MARKS[key]


def _places(frame: FrameType) -> Hashable:
    """Tells apart all that `_callers` does, in a fraction of its time."""
    second = frame.f_back or frame
    third = second.f_back or second
    return (
        id(frame.f_code),
        frame.f_lasti,
        id(second.f_code),
        second.f_lasti,
        id(third.f_code),
        third.f_lasti,
    )


def _output_after(node: Node) -> int | None:
    """The position of an output that depends on the node. None while there is none."""
    while user := next(iter(node.users), None):
        if user.op == "output":
            outputs = user.args[0]
            return outputs.index(node) if isinstance(outputs, (list, tuple)) else 0
        node = user
    return None


def _operators_around(node: Node) -> Hashable:
    """Its own and its operands'. Any other target prints its address."""
    targets = [each.target for each in (node, *node.all_input_nodes)]
    return tuple(str(each) for each in targets if isinstance(each, torch._ops.OpOverload))


@contextlib.contextmanager
def _traced_by(function: Any) -> Iterator[None]:
    before = sys.gettrace()
    sys.settrace(function)
    try:
        yield
    finally:
        sys.settrace(before)


class Watch:
    """What a backend has done on the way to each output. `own_code` is the user's folder.

    Its hooks run a million times for one graph, so each makes a mark only at a place that is new.
    """

    def __init__(self, own_code: Path | None, only_rewrites: bool = False) -> None:
        self._own_code = None if only_rewrites else own_code
        self._only_rewrites = only_rewrites
        #: The outputs that each mark was seen for; and the same sets, by a quicker key.
        self._seen: dict[Mark, set[int | None]] = defaultdict(set)
        self._seen_at: dict[Hashable, set[int | None]] = {}
        self._outputs: dict[Node | None, int] = {}
        self._last_read: Node | None = None
        self._calls: Counter[Hashable] = Counter()
        self._reads: Counter[int] = Counter()
        #: The code whose reads are not noted, by its id.
        self._quiet: dict[int, CodeType] = {}
        self._events_left = _MOST_EVENTS

    @contextlib.contextmanager
    def reading_nodes(self) -> Iterator[None]:
        read, write, quiet = Node.__getattribute__, Node.__setattr__, self._quiet

        def rewriting(node: Node, name: str) -> Any:
            if name in _REWRITING_METHODS:
                self._last_read = node
                self._note_read(node, name, sys._getframe(1))
            return read(node, name)

        def reading(node: Node, name: str) -> Any:
            self._last_read = node
            if id(sys._getframe(1).f_code) not in quiet or name in _REWRITING_METHODS:
                self._note_read(node, name, sys._getframe(1))
            return read(node, name)

        def writing(node: Node, name: str, value: object) -> None:
            if name in _REWRITTEN_ATTRIBUTES and (callers := _callers(sys._getframe(1))):
                self._last_read = node
                self._seen[_mark(callers, rewrites=True)].add(self._output())
            write(node, name, value)

        with contextlib.ExitStack() as stack:
            hook = rewriting if self._only_rewrites else reading
            hooks: Any = {"__getattribute__": hook, "__setattr__": writing}
            stack.enter_context(mock.patch.multiple(Node, create=True, **hooks))
            if self._own_code and not sys.gettrace():
                # All code is three times slower while any is followed.
                for name in ("module", "run_decompositions"):
                    untraced = _traced_by(None)(getattr(ExportedProgram, name))
                    stack.enter_context(mock.patch.object(ExportedProgram, name, untraced))
                stack.enter_context(_traced_by(self._follower(self._own_code)))
            yield

    def _note_read(self, node: Node, name: str, reader: FrameType) -> None:
        code, rewrites = reader.f_code, name in _REWRITING_METHODS
        # Where lines are followed, they show what a helper's reads would.
        self._reads[id(code)] += self._own_code is not None
        if self._reads[id(code)] > _MOST_READS or not _is_of_an_optimiser(code.co_filename):
            self._quiet[id(code)] = code
        if _is_of_an_optimiser(code.co_filename):
            places = _places(reader), rewrites
            if places not in self._seen_at:
                self._seen_at[places] = self._seen[_mark(_callers(reader), rewrites=rewrites)]
            self._seen_at[places].add(self._output())
        elif rewrites and code.co_filename == _PATTERN_MATCHER:
            self._seen[_mark([], _operators_around(node), rewrites=True)].add(self._output())

    def _follower(self, folder: Path) -> Callable[[FrameType, str, object], Any]:
        seen_at, calls = self._seen_at, self._calls
        is_own = functools.cache(lambda file: _is_within(file, folder))

        def entering(frame: FrameType, _event: str, _value: object) -> Any:
            if not is_own(frame.f_code.co_filename):
                return None
            caller = frame.f_back or frame
            place = id(caller.f_code), caller.f_lasti, id(frame.f_code)
            calls[place] += 1
            return following if calls[place] <= _MOST_CALLS else None

        def following(frame: FrameType, event: str, value: object) -> Any:
            self._events_left -= 1
            if self._events_left <= 0:
                sys.settrace(None)
            elif event == "line":
                line = id(frame.f_code), frame.f_lasti
                if line not in seen_at:
                    seen_at[line] = self._seen[_mark([frame])]
                seen_at[line].add(self._output())
            elif event == "return" and frame.f_back:
                # A line may test several conditions, and gets further with each that holds.
                fails = value is None or value is False
                places = _places(frame.f_back), event, fails
                if places not in seen_at:
                    seen_at[places] = self._seen[_mark(_callers(frame.f_back), fails)]
                seen_at[places].add(self._output())
            return following

        return entering

    def _output(self) -> int | None:
        """That which the last node to be read leads to."""
        node = self._last_read
        if node is not None and node not in self._outputs:
            # The node may be half made, or its graph's result may be nested.
            with contextlib.suppress(AttributeError, ValueError):
                if (output := _output_after(node)) is not None:
                    self._outputs[node] = output
            self._last_read = node
        return self._outputs.get(node)

    def add_rewrites(self, by_output: Iterable[Iterable[str]]) -> None:
        for output, names in enumerate(by_output):
            for name in names:
                self._seen[_mark([], name, rewrites=True)].add(output)

    def marks(self, outputs: int) -> list[list[Mark]]:
        """For each output. A graph that writes to its inputs has further ones, which go last."""
        marks: list[list[Mark]] = [[] for _ in range(outputs)]
        for mark, seen in self._seen.items() if outputs else ():
            for output in {min(each, outputs - 1) for each in seen if each is not None}:
                marks[output].append(mark)
        return marks
