"""A list of any length that draws only the rows in view."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

from rich.segment import Segment
from textual import events
from textual.binding import Binding
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from inspector.debugger.position import Position
from inspector.tui.spans import Spans, fit, width_of
from inspector.tui.theme import style_of
from inspector.values import MISSING, Path, Value


@dataclass(slots=True)
class Row:
    """What to draw, and what the row stands for when an action asks what is selected."""

    spans: Spans
    right: Spans = ()
    key: Hashable = None
    """The cursor stays with this when the rows are built again."""
    path: Path | None = None
    value: Value = MISSING
    node: str | None = None
    position: Position | None = None
    item: Any = None


class LazyRows(NamedTuple):
    size: int
    row: Callable[[int], Row]


Rows = Sequence[Row] | LazyRows


class Lines(ScrollView, can_focus=True):
    BINDINGS = [
        Binding("up,k", "move(-1)", show=False),
        Binding("down,j", "move(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("home", "edge(False)", show=False),
        Binding("end", "edge(True)", show=False),
        Binding("enter", "choose", show=False),
    ]
    ALLOW_SELECT = False
    marks_cursor_unfocused = False
    chooses_on_click = True

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self.rows = LazyRows(0, lambda _: Row(()))
        self.cursor = 0
        self._look: object = None

    @property
    def selected(self) -> Row | None:
        return self.rows.row(self.cursor) if self.cursor < self.rows.size else None

    def set_rows(self, rows: Rows, cursor: int | None = None) -> None:
        was, looked = self.selected, self._look
        self._look = None
        if not isinstance(rows, LazyRows):
            if cursor is None and was and was.key is not None:
                cursor = next((at for at, row in enumerate(rows) if row.key == was.key), None)
            self._look = [(row.spans, row.right) for row in rows]
            rows = LazyRows(len(rows), rows.__getitem__)
        self.rows = rows
        self.virtual_size = self._extent()
        self.place_cursor(self.cursor if cursor is None else cursor, reveal=cursor is not None)
        if self._look is None or self._look != looked:
            self.refresh()

    def _extent(self) -> Size:
        # Each new size lays the whole screen out again, so rows that fit do not count.
        return Size(0, self.rows.size if self.rows.size > self.size.height else 0)

    def place_cursor(self, row: int, *, reveal: bool = True) -> None:
        was, self.cursor = self.cursor, max(0, min(row, self.rows.size - 1))
        if was != self.cursor:
            self.refresh_line(was)
            self.refresh_line(self.cursor)
            if reveal:
                self.reveal(self.cursor)

    def reveal(self, row: int) -> None:
        """Scroll so that a row and its neighbours show."""
        height = self.scrollable_content_region.height
        margin = min(2, (height - 1) // 2)
        top = min(max(self.scroll_offset.y, row + margin + 1 - height), row - margin)
        if height > 0 and max(top, 0) != self.scroll_offset.y:
            self.scroll_to(y=max(top, 0), animate=False, immediate=True, force=True)

    def on_resize(self) -> None:
        self.virtual_size = self._extent()
        self.reveal(self.cursor)

    def highlighted(self, row: Row) -> None:
        """The user has moved the cursor here."""

    def chosen(self, row: Row) -> None:
        """The user has pressed Enter here, or clicked."""

    def action_move(self, rows: int) -> None:
        self.place_cursor(self.cursor + rows)
        if self.selected:
            self.highlighted(self.selected)

    def action_page(self, pages: int) -> None:
        self.action_move(pages * max(self.scrollable_content_region.height - 1, 1))

    def action_edge(self, end: bool) -> None:
        self.action_move(self.rows.size if end else -self.rows.size)

    def action_choose(self) -> None:
        if self.selected:
            self.chosen(self.selected)

    def on_click(self, event: events.Click) -> None:
        if (at := event.get_content_offset(self)) and at.y + self.scroll_offset.y < self.rows.size:
            self.place_cursor(at.y + self.scroll_offset.y, reveal=False)
            self.action_move(0)
            if self.chooses_on_click or event.chain == 2:
                self.action_choose()

    def render_line(self, y: int) -> Strip:
        at, width = y + self.scroll_offset.y, self.scrollable_content_region.width
        if at >= self.rows.size:
            return _drawn((), (), width, "", self.app.current_theme.dark)
        row = self.rows.row(at)
        backdrop = ""
        if at == self.cursor and (self.has_focus or self.marks_cursor_unfocused):
            backdrop = "cursor" if self.has_focus else "resting"
        dark = self.app.current_theme.dark
        return _drawn(tuple(row.spans), tuple(row.right), width, backdrop, dark)


@lru_cache(maxsize=1024)
def _drawn(spans: Spans, right: Spans, width: int, backdrop: str, dark: bool) -> Strip:
    aside = min(width_of(right) + 1, width // 2) if right else 0
    return strip([*fit(spans, width - aside), *fit([(" ", ""), *right], aside)], backdrop, dark)


def strip(spans: Spans, backdrop: str, dark: bool) -> Strip:
    runs = groupby((span for span in spans if span[0]), key=lambda span: span[1])
    return Strip(
        Segment("".join(text for text, _ in run), style_of(f"page {backdrop} {role}", dark))
        for role, run in runs
    )
