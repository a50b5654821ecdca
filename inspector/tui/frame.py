"""A border around one pane, or around several with their tabs in its title."""

from rich.cells import cell_len
from textual import events
from textual.strip import Strip

from inspector.tui.canvas import Canvas, drawn
from inspector.tui.panes.pane import Pane
from inspector.tui.spans import Span, Spans, fit, width_of

# A corner, a dash and a space come before a border's title.
_TITLE_START = 3
_SHORT = {"Metadata": "Meta", "Source": "Src", "Messages": "Msgs", "Memory": "Mem"}


class Frame(Canvas):
    def __init__(self, *panes: Pane, id: str) -> None:
        """A tab is mounted when it is first shown."""
        super().__init__(*panes[0].parts, id=id)
        self.panes = panes
        self.current = panes[0]
        self._tabs: list[tuple[int, Pane]] = []
        self._title: Spans = ()
        self._note = ""
        for pane in panes:
            pane.frame = self
            _set_display(pane, pane is self.current)

    def switch(self, pane: Pane) -> None:
        had_focus = self.has_focus_within
        self.current, was = pane, self.current
        _set_display(pane, True)
        if pane.parent is None:
            self.mount(*pane.parts)
        if had_focus:
            pane.take_focus()
        _set_display(was, was is pane)
        self.retitle()

    def retitle(self) -> None:
        offered = [pane for pane in self.panes if pane.offered]
        room = self.outer_size.width - 2 * _TITLE_START
        needed = sum(cell_len(pane.title) + 2 for pane in offered) - 2
        gap = "  " if needed <= room else " "
        spans: list[Span] = []
        self._tabs, end = [], _TITLE_START
        for pane, title in _titles(offered, self.current, room).items():
            spans += [(title, "bold accent" if pane is self.current else "dim"), (gap, "")]
            end += cell_len(title + gap)
            self._tabs.append((end, pane))
        if (spans[:-1], self.current.note) != (self._title, self._note):
            self._title, self._note = spans[:-1], self.current.note
            self.refresh()

    @property
    def is_lit(self) -> bool:
        return self.screen.focused in self.current.parts

    def line(self, y: int) -> Strip:
        width, height, _, focused, dark = self.look
        role = "accent" if focused else "frame"
        if y == 0:
            title = _label(self._title, width)
            spans = [("╭─", role), *title, ("─" * (width - 3 - width_of(title)) + "╮", role)]
        elif y == height - 1:
            note = _label([(self._note, "dim")], width)
            spans = [("╰" + "─" * (width - 3 - width_of(note)), role), *note, ("─╯", role)]
        else:
            spans = [(f"│{' ' * (width - 2)}│", role)]
        return drawn(tuple(spans), (), width, "", dark)

    def on_descendant_focus(self) -> None:
        self.refresh()

    def on_descendant_blur(self) -> None:
        self.refresh()

    def on_resize(self) -> None:
        self.retitle()
        self.current.host.rebuild()

    def on_click(self, event: events.Click) -> None:
        x, y = event.screen_offset - self.region.offset
        if y == 0:
            pane = next((pane for end, pane in self._tabs if x < end), self.current)
            pane.host.show(pane, focus=True)


def _label(spans: Spans, width: int) -> list[Span]:
    """Within a border that is `width` wide."""
    size = min(width_of(spans), width - 2 * _TITLE_START)
    return [(" ", ""), *fit(spans, size), (" ", "")] if size > 0 else []


def _titles(panes: list[Pane], current: Pane, room: int) -> dict[Pane, str]:
    """No more are shortened than must be, the last first, and those that read well before any."""
    titles = {pane: pane.title for pane in panes}
    others = [pane for pane in reversed(panes) if pane is not current]
    for pane in sorted(others, key=lambda pane: pane.label not in _SHORT):
        if cell_len(" ".join(titles.values())) > room:
            titles[pane] = _SHORT.get(pane.label, pane.title[:4])
    return titles


def _set_display(pane: Pane, shown: bool) -> None:
    for part in pane.parts:
        part.display = shown
