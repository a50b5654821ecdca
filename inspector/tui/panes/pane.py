"""What all panes have in common."""

from typing import TYPE_CHECKING, Any, NamedTuple

from textual.widget import Widget

from inspector.debugger.position import Position
from inspector.debugger.saved import Saved
from inspector.debugger.state import State, Visit
from inspector.tui.host import Go, Host
from inspector.tui.lines import Lines, Row
from inspector.tui.spans import Spans, wrap

if TYPE_CHECKING:
    from inspector.debugger.calls import RebuiltCalls
    from inspector.protocol.tracing import LineBreak
    from inspector.replay import GraphInfo
    from inspector.tui.frame import Frame


class View(NamedTuple):
    """All that a pane may read while it builds its rows on another thread."""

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
    def of(cls, state: State) -> "View":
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


class Pane(Lines):
    label = ""
    note = ""
    """Shown in the lower border."""
    badge = ""
    offered = True
    """Whether its tab is shown."""
    follows_cursor = True
    """Whether `build` is called whenever the debugger moves."""
    prepares_hidden = False
    """Whether `prepare` is called also while another tab is shown."""
    frame: "Frame"
    host: Host

    @property
    def parts(self) -> list[Widget]:
        """What its frame shows and hides with it."""
        return [self]

    @property
    def selection(self) -> Row | None:
        """The row that an action is about."""
        return self.selected

    @property
    def title(self) -> str:
        return f"{self.label} {self.badge}".rstrip()

    @property
    def text_width(self) -> int:
        """Known also while the pane is hidden. One column is left for the scroll bar."""
        return max(self.frame.outer_size.width - 3, 20)

    def follow(self, state: State) -> None:
        """Runs on the UI thread whenever the session has changed, also while the pane is hidden."""

    def prepare(self, view: View) -> None:
        """Runs on the UI thread after a paint, to start slow work that `build` does not await."""

    def build(self, view: View, width: int) -> Any:
        """Runs off the UI thread. Its result goes to `show`."""
        return []

    def show(self, built: Any) -> None:
        self.set_rows(built)

    def take_focus(self) -> None:
        self.screen.set_focus(self, scroll_visible=False)

    def set_note(self, note: str) -> None:
        self.note = note
        self.frame.retitle()

    def chosen(self, row: Row) -> None:
        if row.position:
            self.host.request(Go(*row.position.place))


def paragraph(
    spans: Spans, width: int, indent: str = "", first: Spans | None = None, **meaning: Any
) -> list[Row]:
    """Wrapped rows that all stand for one thing."""
    return [Row(line, **meaning) for line in wrap(spans, width, [(indent, "")], first)]


def hint(text: str, width: int) -> list[Row]:
    return paragraph([(text, "dim")], width)
