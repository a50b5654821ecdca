"""Reading and changing the frames of a stop: the real ones while they stand so, else pictures."""

import ast
import ctypes
import sys
from collections.abc import Mapping, Sequence
from types import CodeType, FrameType
from typing import Any

from ...protocol.tracing import Assign, Declined, Evaluate, Open, Shown, ShownRows, Spot
from .members import kind_of, members, size_of
from .past import Level, Moment, Past
from .pictures import Camera, Picture, label, summary, type_name
from .recalling import NotKept, recall
from .reprs import error_text

RETURNED = "(returned)"
_ROW_BUDGET = 60
_RESULT_WIDTH = 10_000
_PAST = "This line is in the past, so it can only be read."


class _Cannot(Exception):
    """A request about a paused node is refused. Its arguments are those of `Declined`."""


def namespace(frame: FrameType, level: Level) -> dict[str, Any]:
    """Return a frame's globals and locals as one map, so that a comprehension sees both."""
    return {**frame.f_globals, **level.call.extras, **frame.f_locals}


class Looking:
    """Answers questions about a node for as long as it stands still.

    `frames` are those of `now`, if they can be had.
    """

    def __init__(
        self,
        past: Past,
        camera: Camera,
        now: Moment,
        frames: Sequence[FrameType],
        returned: Mapping[str, Any],
    ) -> None:
        self._past, self._camera, self._now, self._frames = past, camera, now, frames
        self._returned = returned
        self._results: list[Any] = []

    def is_live(self, moment: Moment) -> bool:
        return moment is self._now and bool(self._frames)

    def answer(self, command: Open | Evaluate | Assign) -> ShownRows | Declined:
        try:
            if isinstance(command, Open):
                return ShownRows(self.rows(*command))
            if isinstance(command, Evaluate):
                return ShownRows(self._evaluate(*command))
            return ShownRows([self._assign(*command)])
        except _Cannot as error:
            return Declined(*error.args)
        except NotKept as error:
            return Declined(f"{error}, as this line is in the past.")
        except BaseException as error:  # Also `exit()`, which must not end the node.
            return Declined(error_text(error))

    def rows(self, spot: Spot, start: int, most: int) -> list[Shown]:
        owner = self._find(spot)
        form = owner.form if type(owner) is Picture else kind_of(owner).form
        return [
            self._row(label(form, self._pictured(key)), value, spot._replace(path=(*spot.path, at)))
            if at is not None
            else Shown("…", value)
            for at, key, value in _listed(owner, start, start + most)
        ]

    def _row(self, name: str, value: Any, spot: Spot, width: int = 200) -> Shown:
        picture = self._pictured(value)
        if type(picture) is not Picture:
            return Shown(name, summary(picture, width), type_name(picture))
        size = len(_with_gaps(value)) if value is picture else picture.size
        return Shown(name, summary(picture, width), picture.type, size, spot if size else None)

    def _pictured(self, value: Any) -> Any:
        return value if type(value) is Picture else self._camera.take(value, _ROW_BUDGET)

    def _level(self, spot: Spot) -> tuple[Level, FrameType | None]:
        if not (moment := self._past.numbered(spot.moment)):
            raise _Cannot("That line is no longer kept.")
        level = list(moment.top.outwards())[spot.level]
        is_live = self.is_live(moment) and spot.level < len(self._frames)
        return level, self._frames[spot.level] if is_live else None

    def _find(self, spot: Spot) -> Any:
        level, frame = self._level(spot)
        if spot.result is not None:
            number = spot.result - self._first_result
            if not 0 <= number < len(self._results):
                raise _Cannot("That belongs to an earlier stop.")
            value = self._results[number]
        elif frame:
            returned = {} if spot.level else self._returned
            found = {**frame.f_locals, **level.call.extras, **returned}
            value = Picture("", "object", len(found), dict(enumerate(found.items())))
        else:
            value = level.picture or Picture("", "object", 1)
        for at in spot.path:
            if type(value) is Picture:
                value = value.kept.get(at, (None, Picture("", "object", 1)))[1]
            else:
                [(_, value)] = members(value, kind_of(value), at, at + 1)
        return value

    @property
    def _first_result(self) -> int:
        return self._now.number << 24

    def _evaluate(self, spot: Spot, source: str, statements: bool) -> list[Shown]:
        level, frame = self._level(spot)
        source = source.strip()
        if statements and not _is_expression(source):
            self._execute(source, level, self._changeable(spot))
            return []
        try:
            value = (
                eval(source, namespace(frame, level)) if frame else recall(source, level.picture)
            )
        except NameError as error:
            why = error_text(error) + ("" if frame else ". A past line keeps only its locals.")
            raise _Cannot(why, error.name not in _variables(level.call.code)) from None
        if type(value) is str:
            return [Shown(source, summary(value[:_RESULT_WIDTH], _RESULT_WIDTH), "str")]
        self._results.append(value)
        result = self._first_result + len(self._results) - 1
        return [self._row(source, value, Spot(spot.moment, spot.level, (), result), 1000)]

    def _changeable(self, spot: Spot) -> FrameType:
        if not (frame := self._level(spot)[1]):
            raise _Cannot(_PAST)
        if self._now.kind == "raised":
            raise _Cannot("The node has ended, so nothing can be changed.")
        return frame

    def _execute(self, source: str, level: Level, frame: FrameType) -> None:
        code = compile(source, "<console>", "exec")
        before = namespace(frame, level)
        after = dict(before)
        try:
            exec(code, after)
        finally:
            for name, value in after.items():
                if name not in before or before[name] is not value:
                    _set_local(frame, level, name, value)

    def _assign(self, spot: Spot, name: str, source: str) -> Shown:
        frame, level = self._changeable(spot), self._level(spot)[0]
        owner = self._find(spot)
        is_frame = type(owner) is Picture
        form = "object" if is_frame else kind_of(owner).form
        listed = _listed(owner, 0, sys.maxsize)
        named = [(at, key) for at, key, _ in listed if label(form, self._pictured(key)) == name]
        if len(named) != 1 or name == RETURNED or (is_frame and (spot.path or spot.result)):
            raise _Cannot(f"{name} cannot be set here.")
        [(at, key)], value = named, eval(source.strip(), namespace(frame, level))
        if is_frame:
            _set_local(frame, level, key, value)
        elif form == "object":
            setattr(owner, key, value)
        else:
            owner[key] = value
        return self._row(name, value, spot._replace(path=(*spot.path, at or 0)))


def _listed(owner: Any, start: int, stop: int) -> list[tuple[int | None, Any, Any]]:
    """Return each member's position, key and value."""
    if type(owner) is Picture:
        return _with_gaps(owner)[start:stop]
    kind = kind_of(owner)
    found = members(owner, kind, start, min(stop, size_of(owner, kind)))
    return [(at, key, value) for at, (key, value) in enumerate(found, start)]


def _with_gaps(picture: Picture) -> list[tuple[int | None, Any, Any]]:
    listed: list[tuple[int | None, Any, Any]] = [(at, *pair) for at, pair in picture.kept.items()]
    if missing := picture.size - len(listed):
        gap = next(at for at in range(picture.size) if at not in picture.kept)
        listed.insert(gap, (None, None, f"{missing:,} not kept" if picture.type else "not kept"))
    return listed


def _is_expression(source: str) -> bool:
    statements = ast.parse(source).body
    return len(statements) == 1 and isinstance(statements[0], ast.Expr)


def _variables(code: CodeType) -> tuple[str, ...]:
    return (*code.co_varnames, *code.co_cellvars, *code.co_freevars)


def _set_local(frame: FrameType, level: Level, name: str, value: Any) -> None:
    if name not in _variables(frame.f_code):
        (frame.f_globals if name in frame.f_globals else level.call.extras)[name] = value
        return
    frame.f_locals[name] = value
    if sys.version_info < (3, 13):  # There, `f_locals` is a copy.
        ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), ctypes.c_int(0))
