"""Line breakpoints, on lines that are about to run and on those that have."""

import os
from collections.abc import Sequence
from functools import cache
from types import CodeType, FrameType

from ...protocol.tracing import LineBreak
from .looking import namespace
from .past import Level, Moment
from .recalling import recall
from .reprs import error_text


@cache
def _real(file: str) -> str:
    return os.path.normcase(os.path.realpath(file))


class Breaks:
    """A hit is a note for the user, mostly empty. A condition that cannot be told is a hit."""

    def __init__(self, points: Sequence[LineBreak] = ()) -> None:
        self.lines = {point.line for point in points}
        self._conditions: dict[tuple[str, int], list[str]] = {}
        for file, line, condition in points:
            self._conditions.setdefault((_real(file), line), []).append(condition.strip())

    def _at(self, level: Level) -> Sequence[str]:
        return self._conditions.get((_real(level.call.code.co_filename), level.line), ())

    def hit_now(self, frame: FrameType, level: Level, results: dict[str, bool]) -> str | None:
        for condition in self._at(level):
            try:
                results[condition] = not condition or bool(
                    eval(_compiled(condition), namespace(frame, level))
                )
            except BaseException as error:
                return f"The condition {condition} raised {error_text(error)}"
            if results[condition]:
                return ""
        return None

    def hit_then(self, moment: Moment) -> str | None:
        for condition in self._at(moment.top) if moment.kind == "line" else ():
            try:
                if not condition or _held(condition, moment):
                    return ""
            except Exception as error:
                return f"The condition {condition} cannot be told on a past line: {error}"
        return None


@cache
def _compiled(condition: str) -> CodeType:
    return compile(condition, "<condition>", "eval")


def _held(condition: str, moment: Moment) -> bool:
    if condition in moment.conditions:
        return moment.conditions[condition]
    return bool(recall(f"bool({condition}\n)", moment.top.picture))
