"""A list of any length that draws only the rows in view."""

from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import NamedTuple

from textual import events
from textual.binding import Binding
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from inspector.tui.canvas import Canvas, drawn
from inspector.views.rows import Row, Spans


class LazyRows(NamedTuple):
    size: int
    row: Callable[[int], Row]


Rows = Sequence[Row] | LazyRows


class Lines(Canvas, ScrollView, can_focus=True):
    BINDINGS = [
        Binding("up,k", "move(-1)", show=False),
        Binding("down,j", "move(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("home", "edge(False)", show=False),
        Binding("end", "edge(True)", show=False),
        Binding("enter", "choose", show=False),
    ]
    marks_cursor_unfocused = False
    chooses_on_click = True
    scrolls_in_leaps = False
    """Whether it scrolls by half its height, so that it stands still for most steps."""

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self.rows = LazyRows(0, lambda _: Row(()))
        self.cursor = 0
        self._spans: list[tuple[Spans, Spans]] | None = None

    @property
    def selected(self) -> Row | None:
        return self.rows.row(self.cursor) if self.cursor < self.rows.size else None

    def set_rows(self, rows: Rows, cursor: int | None = None) -> None:
        was, before = self.selected, self._spans
        self._spans = None
        if not isinstance(rows, LazyRows):
            if cursor is None and was and was.key is not None:
                places = [at for at, row in enumerate(rows) if row.key == was.key]
                cursor = places[0] if places and self.cursor not in places else None
            self._spans = [(row.spans, row.right) for row in rows]
            rows = LazyRows(len(rows), rows.__getitem__)
        self.rows = rows
        self._set_extent()
        self.place_cursor(self.cursor if cursor is None else cursor, reveal=cursor is not None)
        if self._spans is None or before is None:
            self.refresh()
            return
        # From one step to the next, most lines stay as they are.
        top, bottom = self.scroll_offset.y, self.scroll_offset.y + self.outer_size.height
        for at, (old, new) in enumerate(
            zip_longest(before[top:bottom], self._spans[top:bottom]), top
        ):
            if old != new:
                self.refresh_line(at)

    def _extent(self) -> Size:
        height = self.outer_size.height
        return Size(0, self.rows.size if self.rows.size > height else 0)

    def _set_extent(self) -> None:
        """Set the scrolling range. The screen is laid out again only if a bar comes or goes."""
        old, new = self.virtual_size, self._extent()
        if new == old:
            return
        keeps_bar = self.show_vertical_scrollbar and new.height > self.outer_size.height
        if keeps_bar and old.width == new.width:
            self.set_reactive(Lines.virtual_size, new)
            self.vertical_scrollbar.window_virtual_size = new.height
            self.scroll_y = min(self.scroll_y, self.max_scroll_y)
        else:
            self.virtual_size = new

    def place_cursor(self, row: int, *, reveal: bool = True) -> None:
        was, self.cursor = self.cursor, max(0, min(row, self.rows.size - 1))
        if was != self.cursor:
            self.refresh_line(was)
            self.refresh_line(self.cursor)
            if reveal:
                self.reveal(self.cursor)

    def reveal(self, row: int) -> None:
        """Scroll so that a row and its neighbours show."""
        height, was = self.outer_size.height, self.scroll_offset.y
        margin = min(2, (height - 1) // 2)
        top = min(max(was, row + margin + 1 - height), row - margin)
        if self.scrolls_in_leaps and top != was:
            top += max(height // 2 - margin, 0) * (1 if top > was else -1)
        if height > 0 and (top := max(min(top, self.rows.size - height), 0)) != was:
            self.scroll_to(y=top, animate=False, immediate=True, force=True)

    def on_resize(self) -> None:
        self.virtual_size = self._extent()
        self.reveal(self.cursor)

    def highlighted(self, row: Row) -> None:
        """React to the user moving the cursor to a row."""

    def chosen(self, row: Row) -> None:
        """React to Enter or a click on a row."""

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

    def line(self, y: int) -> Strip:
        width, _, scrolled, focused, dark = self.look
        if (at := y + scrolled.y) >= self.rows.size:
            return drawn((), (), width, "", dark)
        row, backdrop = self.rows.row(at), ""
        if at == self.cursor and (focused or self.marks_cursor_unfocused):
            backdrop = "cursor" if focused else "resting"
        return drawn(tuple(row.spans), tuple(row.right), width, backdrop, dark)
