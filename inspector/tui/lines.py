"""A list of any length that draws only the rows in view."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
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

    @property
    def selected(self) -> Row | None:
        return self.rows.row(self.cursor) if self.cursor < self.rows.size else None

    def set_rows(self, rows: Rows, cursor: int | None = None) -> None:
        was = self.selected
        if not isinstance(rows, LazyRows):
            if cursor is None and was and was.key is not None:
                cursor = next((at for at, row in enumerate(rows) if row.key == was.key), None)
            rows = LazyRows(len(rows), rows.__getitem__)
        self.rows = rows
        self.virtual_size = self._extent()
        self.place_cursor(self.cursor if cursor is None else cursor, reveal=cursor is not None)

    def _extent(self) -> Size:
        return Size(0, self.rows.size)

    def place_cursor(self, row: int, *, reveal: bool = True) -> None:
        moved, self.cursor = row != self.cursor, max(0, min(row, self.rows.size - 1))
        if reveal and moved:
            self.reveal(self.cursor)
        self.refresh()

    def reveal(self, row: int) -> None:
        """Scroll so that a row and its neighbours show."""
        height = self.scrollable_content_region.height
        margin = min(2, (height - 1) // 2)
        top = min(max(self.scroll_offset.y, row + margin + 1 - height), row - margin)
        if height > 0:
            self.scroll_to(y=max(top, 0), animate=False, immediate=True, force=True)

    def on_resize(self) -> None:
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
            return Strip.blank(width, self.rich_style)
        row = self.rows.row(at)
        aside = min(width_of(row.right) + 1, width // 2) if row.right else 0
        spans = [*fit(row.spans, width - aside), *fit([(" ", ""), *row.right], aside)]
        backdrop = ""
        if at == self.cursor and (self.has_focus or self.marks_cursor_unfocused):
            backdrop = "cursor" if self.has_focus else "resting"
        return self.strip(spans, backdrop)

    def strip(self, spans: Spans, backdrop: str = "") -> Strip:
        dark = self.app.current_theme.dark
        base = self.rich_style + style_of(backdrop, dark)
        return Strip([Segment(text, base + style_of(role, dark)) for text, role in spans if text])
