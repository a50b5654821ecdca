"""Setting breakpoints, watches and bookmarks."""

import dataclasses
import threading
from collections.abc import Callable, Iterable
from typing import TypeVar

from msgspec.structs import replace

from inspector.debugger.saved import Bookmark, Breakpoint, Saved, load, save
from inspector.debugger.source import node_paths
from inspector.debugger.state import StateHolder, Trouble
from inspector.errors import Refusal
from inspector.history import History
from inspector.protocol.tracing import LineBreak

T = TypeVar("T")

_Change = Callable[[Saved], Saved]


class Marks:
    """The user's breakpoints, watches and bookmarks.

    Each change is applied to the file as it now is, since other sessions share that.
    """

    def __init__(self, board: StateHolder, *, keep: bool) -> None:
        self._board, self._keep = board, keep
        self._db = board.state.db
        self._lock = threading.Lock()
        self._unsaved: list[_Change] = []

    def load(self) -> None:
        try:
            self._show(load(self._db) if self._keep else Saved())
        except Refusal as refusal:
            self._board.tell(Trouble(refusal))

    def _show(self, saved: Saved) -> None:
        self._board.update(lambda state: dataclasses.replace(state, saved=saved))

    def _change(self, change: _Change) -> None:
        with self._lock:
            saved = change(self._board.state.saved)
            try:
                if self._keep:
                    self._unsaved.append(change)
                    saved = self._with_unsaved(load(self._db))
                    save(self._db, saved)
                    self._unsaved.clear()
            except Refusal as refusal:
                self._board.tell(Trouble(refusal))
            self._show(saved)

    def _with_unsaved(self, saved: Saved) -> Saved:
        for change in self._unsaved:
            saved = change(saved)
        return saved

    def set_line_breaks(self, points: Iterable[LineBreak]) -> None:
        self._board.update(lambda state: dataclasses.replace(state, line_breaks=tuple(points)))

    def add_line_break(self, point: LineBreak) -> None:
        """Add a line breakpoint, in place of any other on its line."""
        others = (p for p in self._board.state.line_breaks if p[:2] != point[:2])
        self.set_line_breaks([*others, point])

    def set_breakpoints(self, points: Iterable[Breakpoint]) -> None:
        wanted = tuple(points)
        self._change(lambda saved: replace(saved, breakpoints=wanted))

    def add_breakpoint(self, point: Breakpoint) -> None:
        twins = point, replace(point, enabled=False)
        self._change(lambda s: replace(s, breakpoints=(*_without(s.breakpoints, *twins), point)))

    def toggle_enabled(self, point: Breakpoint) -> None:
        flipped = replace(point, enabled=not point.enabled)
        self._change(
            lambda saved: replace(
                saved, breakpoints=tuple(flipped if p == point else p for p in saved.breakpoints)
            )
        )

    def add_watch(self, source: str, instead_of: str | None = None) -> None:
        self._change(
            lambda s: replace(s, watches=(*_without(s.watches, source, instead_of), source))
        )

    def add_bookmark(self, new: Bookmark) -> None:
        """Add a bookmark, in place of any other on its step."""

        def change(saved: Saved) -> Saved:
            others = (b for b in saved.bookmarks if b.place != new.place)
            return replace(saved, bookmarks=(*others, new))

        self._change(change)

    def remove(self, mark: Breakpoint | Bookmark | LineBreak | str) -> None:
        if isinstance(mark, LineBreak):
            self.set_line_breaks(_without(self._board.state.line_breaks, mark))
            return
        self._change(
            lambda saved: replace(
                saved,
                breakpoints=_without(saved.breakpoints, mark),
                watches=_without(saved.watches, mark),
                bookmarks=_without(saved.bookmarks, mark),
            )
        )

    def parse_breakpoint(self, text: str, *, check: bool = True) -> Breakpoint:
        """Read a breakpoint as the user typed it.

        With `check`, a name that no related thread has raises `UnknownName`.
        """
        from inspector.debugger.breakpoints import check_names, parse_breakpoint

        state = self._board.state
        nodes = [path[-1] for path in node_paths(state.graph)]
        point = parse_breakpoint(text, state.here.history, nodes)
        if check:
            self._check(lambda history: check_names(point, history))
        return point

    def parse_watch(self, text: str, *, check: bool = True) -> str:
        from inspector.analysis.expressions.expression import Expression

        expression = Expression(text)
        if check:
            self._check(expression.check)
        return expression.source

    def _check(self, check: Callable[[History], None]) -> None:
        from inspector.analysis.expressions.expression import UnknownName

        errors = []
        for history in self._board.state.family:
            try:
                check(history)
            except UnknownName as error:
                errors.append(error)
            else:
                return
        if errors:
            raise errors[0]


def _without(items: tuple[T, ...], *unwanted: object) -> tuple[T, ...]:
    return tuple(item for item in items if item not in unwanted)
