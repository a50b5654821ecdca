"""A pane, and the border around one pane or around several with their tabs."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from textual import events
from textual.binding import Binding
from textual.strip import Strip
from textual.widget import Widget

from inspector.debugger.position import Position
from inspector.debugger.saved import Saved
from inspector.debugger.state import State, Visit
from inspector.tui.canvas import Canvas, drawn
from inspector.tui.host import GoTo, Host
from inspector.tui.lines import Lines
from inspector.tui.typesetting import Typesetter, fit, width_of
from inspector.views.rows import Row, Span, Spans

if TYPE_CHECKING:
    from inspector.debugger.calls import RebuiltCalls
    from inspector.protocol.tracing import LineBreak
    from inspector.replay import GraphInfo

# A corner, a dash and a space come before a border's title.
_TITLE_START = 3


class Snapshot(NamedTuple):
    """All of the session that a pane may read while it builds its rows on another thread."""

    position: Position
    saved: Saved
    base: Position | None
    """The checkpoint that is marked for diffing against."""
    internal: bool
    graph: "GraphInfo | None"
    node: str | None
    """The node that is selected in the graph."""
    unfolded: bool
    rebuilt: "RebuiltCalls"
    inside: Visit | None
    """Never moving: the panes keep its last stop until the next."""
    line_breaks: "tuple[LineBreak, ...]"

    @classmethod
    def of(cls, state: State) -> "Snapshot":
        return cls(
            state.here,
            state.saved,
            state.base,
            state.internal,
            state.graph,
            state.node,
            state.unfolded,
            state.rebuilt,
            state.inside and state.inside._replace(moving=False),
            state.line_breaks,
        )


class PaneHost(Host, Protocol):
    def show(self, pane: "Pane", *, focus: bool = False) -> None: ...


class Pane(Lines):
    """One list of rows on the screen. Most define only `rows_at`, which gives rows of `views`."""

    BINDINGS = [
        Binding("right", "unfold(True)", show=False),
        Binding("left", "unfold(False)", show=False),
    ]
    label = ""
    note = ""
    """Shown in the lower border."""
    badge = ""
    """Shown after the label."""
    follows_cursor = True
    """Whether `build` is called whenever the debugger moves."""
    prepares_hidden = False
    """Whether `prepare` is called also while another tab is shown."""
    frame: "Panel"
    host: PaneHost

    def __init__(self, id: str) -> None:
        super().__init__(id)
        self.typesetter = Typesetter()

    @property
    def parts(self) -> list[Widget]:
        """The widgets that its panel shows and hides with it."""
        return [self]

    @property
    def selection(self) -> Row | None:
        """The row that an action is about."""
        return self.selected

    @property
    def topic(self) -> str:
        """What it shows now, by which the status bar chooses its keys."""
        return self.id or ""

    @property
    def text_width(self) -> int:
        """The room for a row, known also while the pane is hidden. A scroll bar takes a column."""
        return max(self.frame.outer_size.width - self.frame.styles.padding.width - 1, 20)

    def follow(self, state: State) -> None:
        """Take note of a change in the session. It runs on the UI thread, even while hidden."""

    def prepare(self, view: Snapshot) -> None:
        """Start slow work that `build` does not wait for. It runs after a paint."""

    def rows_at(self, view: Snapshot) -> Iterable[Row]:
        """Return what to show. It runs off the UI thread."""
        return ()

    def build(self, view: Snapshot, width: int) -> Any:
        """Return what `show` draws. It runs off the UI thread."""
        return list(self.typesetter.lines(self.rows_at(view), width))

    def show(self, built: Any) -> None:
        self.set_rows(built)

    def reload(self) -> None:
        """Lay the rows out again, since a fold has changed."""
        self.host.rebuild()

    def take_focus(self) -> None:
        self.screen.set_focus(self, scroll_visible=False)

    def set_note(self, note: str) -> None:
        self.note = note
        self.frame.retitle()

    def chosen(self, row: Row) -> None:
        if row.fold:
            self.typesetter.toggle(row)
            self.reload()
        elif place := row.position.place if row.position else row.place:
            self.host.request(GoTo(*place))

    def action_unfold(self, wanted: bool) -> None:
        """Open or close the selected row. Left on a row that is closed goes to its parent."""
        if not (row := self.selected):
            return
        if row.fold and row.fold.open != wanted:
            self.chosen(row)
        elif not wanted and row.depth:
            above = (
                at for at in reversed(range(self.cursor)) if self.rows.row(at).depth < row.depth
            )
            self.place_cursor(next(above, self.cursor))


class Panel(Canvas):
    def __init__(self, *panes: Pane, id: str, numbered: bool = False) -> None:
        """Make a border around some panes. Each is mounted when it is first shown.

        `numbered` puts each tab's position before its label. It binds no key: `actions` does.
        """
        super().__init__(*panes[0].parts, id=id)
        self.panes = panes
        self.current = panes[0]
        self._numbered = numbered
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
        tabs = {pane: self._tab(pane) for pane in self.panes}
        room = self.outer_size.width - 2 * _TITLE_START
        if sum(width_of(tab) + 2 for tab in tabs.values()) - 2 > room:  # No name is ever cut.
            tabs = {pane: tab if pane is self.current else tab[:1] for pane, tab in tabs.items()}
        spans: list[Span] = []
        self._tabs = []
        for pane, tab in tabs.items():
            spans += [*tab, ("  ", "")] if width_of(tab) else []
            self._tabs.append((_TITLE_START + width_of(spans), pane))
        if (spans[:-1], self.current.note) != (self._title, self._note):
            self._title, self._note = spans[:-1], self.current.note
            self.refresh()

    def _tab(self, pane: Pane) -> list[Span]:
        digit = str(self.panes.index(pane) + 1) * self._numbered
        if pane is not self.current:
            role = "dim"
        else:
            role = "bold accent underline" if self.panes[1:] else "bold"
        title = f"{pane.label} {pane.badge}".rstrip()
        return [(digit, "dim"), (" " * self._numbered, ""), (title, role)]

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
        self.current.reload()

    def on_click(self, event: events.Click) -> None:
        x, y = event.screen_offset - self.region.offset
        if y == 0:
            pane = next((pane for end, pane in self._tabs if x < end), self.current)
            pane.host.show(pane, focus=True)


def _label(spans: Spans, width: int) -> list[Span]:
    """Return a title or a note, cut to fit a border that is `width` wide."""
    size = min(width_of(spans), width - 2 * _TITLE_START)
    return [(" ", ""), *fit(spans, size), (" ", "")] if size > 0 else []


def _set_display(pane: Pane, shown: bool) -> None:
    for part in pane.parts:
        part.display = shown
