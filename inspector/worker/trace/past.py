"""The lines that have run, as far as they were kept, and where a step leads among them."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count, takewhile
from types import CodeType
from typing import Any, Literal, NamedTuple

from ...protocol.tracing import Way
from .pictures import Picture

MOST_MOMENTS = 5_000
MOST_VALUES = 500_000


class FunctionCall:
    """One call of a function of the user's. It holds no frame, so locals die when they would."""

    def __init__(self, code: CodeType) -> None:
        self.code = code
        self.caller: FunctionCall | None = None
        """Through any library frames between, on its own thread or asyncio task."""
        self.level = Level(self, 0, None, None)
        """How it stood when its latest line began."""
        self.ended: int | None = None
        """How many lines had begun by then."""
        self.extras: dict[str, Any] = {}
        """Names that the user made in the console."""


class Level(NamedTuple):
    call: FunctionCall
    line: int
    picture: Picture | None
    outer: "Level | None"

    def outwards(self) -> Iterator["Level"]:
        level: Level | None = self
        while level:
            yield level
            level = level.outer


@dataclass(eq=False)
class Moment:
    top: Level
    lines: int
    """How many had begun, with this one, kept or not."""
    kind: Literal["line", "returned", "waiting", "raised"] = "line"
    callee: FunctionCall | None = None
    """The one that has just returned."""
    note: str = ""
    error: str = ""
    conditions: dict[str, bool] = field(default_factory=dict)
    """What the breakpoints' conditions gave here."""
    weight: int = 0
    number: int = 0
    dropped: int = 0
    """How many lines before this one, in all, were never kept."""


class Stride:
    """A step forwards from a moment. With none, it goes to the first line."""

    def __init__(self, way: Way, start: Moment | None = None) -> None:
        calls = [level.call for level in start.top.outwards()] if start else []
        self._way, self._calls = way, set(calls)
        self._inner = calls[0] if calls else None
        self._root = calls[-1] if calls else None

    def ends_at(self, call: FunctionCall, lines: int, callee: FunctionCall | None = None) -> bool:
        if self._way == "continue":
            return False
        if callee:
            return callee in self._calls
        if self._way == "into" or self._root is None:
            return True
        if call in self._calls:
            return self._way == "over" or call is not self._inner
        return self._root.ended is not None and self._root.ended < lines


class Past:
    def __init__(self) -> None:
        self.moments: deque[Moment] = deque()
        self._numbers = count(1)
        self._weight = self._kept_lines = 0

    def add(self, moment: Moment) -> None:
        self._kept_lines += moment.kind == "line"
        moment.number = next(self._numbers)
        later = takewhile(lambda each: each.lines > moment.lines, reversed(self.moments))
        kept_by_then = self._kept_lines - sum(each.kind == "line" for each in later)
        moment.dropped = moment.lines - kept_by_then
        self.moments.append(moment)
        self._weight += moment.weight
        while len(self.moments) > (1 if self._weight > MOST_VALUES else MOST_MOMENTS):
            self._weight -= self.moments.popleft().weight

    def numbered(self, number: int) -> Moment | None:
        at = number - self.moments[0].number
        return self.moments[at] if 0 <= at < len(self.moments) else None

    def after(self, start: Moment) -> list[Moment]:
        return [moment for moment in self.moments if moment.number > start.number]

    def before(self, start: Moment) -> list[Moment]:
        """Return the moments before one, the nearest first.

        A raise is noted last, but it happened before what cleaned up.
        """
        earlier = (m for m in self.moments if m.number < start.number and m.lines <= start.lines)
        return list(earlier)[::-1]


def step_back(start: Moment, earlier: list[Moment]) -> Moment:
    """Step Over in reverse: it enters no function, unless that is the way by which it came."""
    calls = {start.callee, *(level.call for level in start.top.outwards())}
    own = (m for m in earlier if m.top.call in calls and m.kind == "line")
    return next(own, earlier[0])
