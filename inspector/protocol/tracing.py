"""Stepping through a node's own lines: what the parent commands, and what the tracer answers."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

Way = Literal["into", "over", "out", "continue", "back", "reverse"]
Reason = Literal["step", "breakpoint", "pause", "exception"]


class LineBreak(NamedTuple):
    file: str
    line: int
    condition: str = ""
    """A Python expression over the frame."""


class Spot(NamedTuple):
    """A frame at one stop, or a value in it."""

    moment: int
    level: int = 0
    """Counted from the innermost frame."""
    path: tuple[int, ...] = ()
    """Positions: among the locals, and then among each value's members."""
    result: int | None = None
    """The number of an expression's result, at which `path` starts instead."""


class Advance(NamedTuple):
    way: Way
    breakpoints: Sequence[LineBreak] = ()


class Open(NamedTuple):
    spot: Spot
    start: int = 0
    most: int = 100


class Evaluate(NamedTuple):
    spot: Spot
    source: str
    statements: bool = False


class Assign(NamedTuple):
    spot: Spot
    name: str
    """As its row has it."""
    source: str


Command = Advance | Open | Evaluate | Assign


class PauseSettings(NamedTuple):
    """What the user has asked for while the node runs."""

    pause: bool
    breakpoints: Sequence[LineBreak]


class Line(NamedTuple):
    file: str
    line: int
    function: str


class Shown(NamedTuple):
    """A value's row. Its texts are the user's: make them `printable` before showing them."""

    name: str
    text: str
    type: str = ""
    size: int = 0
    """How many rows opening it gives."""
    spot: Spot | None = None


class Stand(NamedTuple):
    """Where the tracer has stopped: before a line, unless `note` says otherwise."""

    moment: int
    reason: Reason
    stack: Sequence[Line]
    """The user's frames, the innermost first."""
    locals: Sequence[Shown]
    """The innermost frame's."""
    live: bool
    """Whether the frames still stand so. If not, only their pictures can be read."""
    first: bool
    """Whether no line came before this one."""
    note: str = ""
    error: str = ""
    """The exception that left the node from here."""


class ShownRows(NamedTuple):
    rows: Sequence[Shown]


class Declined(NamedTuple):
    why: str
    unknown_name: bool = False


Answer = Stand | ShownRows | Declined


class LineListener:
    """The parent's side of the tracer."""

    def standing(self, answer: Answer) -> Command:
        raise NotImplementedError

    def underway(self) -> PauseSettings:
        raise NotImplementedError
