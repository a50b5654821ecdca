"""Where the panes go, and which of them there is room for."""

from collections.abc import Iterator

from textual.geometry import Size
from textual.widget import Widget

from inspector.debugger.state import State
from inspector.tui.canvas import Group
from inspector.tui.frame import Frame
from inspector.tui.host import Host
from inspector.tui.panes.console import ConsolePane
from inspector.tui.panes.costs import CostsPane
from inspector.tui.panes.diff import DiffPane
from inspector.tui.panes.graph import GraphPane
from inspector.tui.panes.marks import BreakpointsPane, WatchPane
from inspector.tui.panes.memory import MemoryPane
from inspector.tui.panes.messages import MessagesPane
from inspector.tui.panes.model import ModelPane
from inspector.tui.panes.output import OutputPane
from inspector.tui.panes.pane import Pane, View
from inspector.tui.panes.problems import ProblemsPane
from inspector.tui.panes.results import ResultsPane
from inspector.tui.panes.source import SourcePane
from inspector.tui.panes.stack import StackPane
from inspector.tui.panes.state import MetadataPane, StatePane, WritesPane
from inspector.tui.panes.threads import ThreadsPane
from inspector.tui.panes.timeline import TimelinePane
from inspector.tui.panes.trials import TrialsPane

_WIDE = 120
_TALL = 32


class Workbench:
    def __init__(self, host: Host) -> None:
        self._host = host
        self.threads, self.timeline, self.graph = ThreadsPane(), TimelinePane(), GraphPane()
        self.stack, self.watch = StackPane("stack"), WatchPane()
        self.breakpoints = BreakpointsPane("breakpoints")
        self.diff, self.state, self.messages = DiffPane("diff"), StatePane("state"), MessagesPane()
        self.writes, self.metadata = WritesPane("writes"), MetadataPane("metadata")
        self.model, self.trials = ModelPane(), TrialsPane()
        self.source, self.costs = SourcePane(), CostsPane()
        self.problems = ProblemsPane(self.timeline.mark_problems, self.threads.looked_through)
        self.output = OutputPane()
        self.console, self.results, self.memory = ConsolePane(), ResultsPane(), MemoryPane("memory")

        self._small = [self.stack, self.watch, self.breakpoints]
        side = [Frame(pane, id=f"{pane.id}-frame") for pane in (self.threads, *self._small)]
        graph = Frame(self.graph, id="graph-frame")
        tabs = (self.diff, self.state, self.messages, self.model, self.writes, self.metadata)
        self._details = Frame(*tabs, self.source, self.costs, id="details")
        logs = (self.problems, self.output, self.console, self.results, self.trials, self.memory)
        lower = Frame(self.timeline, *logs, id="lower")
        self.frames = [*side, graph, self._details, lower]
        self.all = [pane for frame in self.frames for pane in frame.panes]
        for pane in self.all:
            pane.host = host
        self._side = Group(*side, id="side")
        self._main = Group(graph, self._details, id="main")
        self._upper = Group(self._side, self._main, id="upper")
        self.widget = Group(self._upper, lower, id="work")

        self._size = Size(80, 24)
        self._hidden: set[Frame] = set()
        self._made_room: set[Frame] | None = None
        """Inside a node, the frames that gave way to its lines."""
        self._maximised: Frame | None = None
        self._graph_replaces_details = False
        self._in_use: dict[Pane, int] = {}
        """How many rows the small panes have. On a low screen, one with none folds away."""

    def follow(self, state: State) -> None:
        for pane in self.all:
            pane.follow(state)
        depth = len(state.here.history.stack(state.here.checkpoint)) if state.position else 0
        marks = state.saved.breakpoints, state.saved.bookmarks
        if bool(state.inside) != (self._made_room is not None):
            self._make_room(wanted=bool(state.inside))
        rows: dict[Pane, int] = {
            # Inside a node it keeps one height, so that nothing jumps at a call.
            self.stack: depth + 4 if state.inside else depth if depth > 1 else 0,
            self.watch: 2 * len(state.saved.watches),
            self.breakpoints: sum(map(len, (*marks, state.line_breaks))),
        }
        if rows != self._in_use:
            self._in_use = rows
            self.arrange()

    def _make_room(self, *, wanted: bool) -> None:
        """Each comes back at its key, or when the node is left."""
        self._hidden -= self._made_room or set()
        self._made_room = None
        if wanted:
            spare: list[Pane] = [self.graph]
            spare += [self.threads, *self._small] * (self._size.width < _WIDE)
            spare += [self.timeline] * (self._size.height < _TALL)
            self._made_room = {pane.frame for pane in spare} - self._hidden
            self._hidden |= self._made_room
        self.arrange()

    def prepare(self, view: View) -> None:
        visible = set(self.visible())
        for pane in self.all:
            if pane in visible or pane.prepares_hidden:
                pane.prepare(view)

    def visible(self) -> Iterator[Pane]:
        return (frame.current for frame in self.frames if frame.display)

    @property
    def focused(self) -> Pane | None:
        widget = self.widget.screen.focused
        return next((f.current for f in self.frames if widget in f.current.parts), None)

    def show(self, pane: Pane, *, focus: bool = False) -> None:
        frame = pane.frame
        self._hidden.discard(frame)
        if self._maximised:
            self._maximised = frame
        if frame in (self.graph.frame, self._details):
            self._graph_replaces_details = frame is self.graph.frame
        pane.offered = True
        frame.switch(pane)
        self.arrange()
        if focus:
            pane.take_focus()
        self._host.rebuild()

    def show_run(self) -> None:
        """Its steps, unless the user is waiting for its output."""
        if not self.output.display:
            self.show(self.timeline)

    def toggle_graph(self) -> None:
        if self.graph.has_focus and self._size.width < _WIDE:
            self.show(self._details.current, focus=True)
        else:
            self.show(self.graph, focus=True)

    def toggle_maximised(self) -> None:
        self._maximised = None if self._maximised or not self.focused else self.focused.frame
        self.arrange()

    def hide_focused(self) -> None:
        if self.focused and len(list(self.visible())) > 1:
            self._hidden.add(self.focused.frame)
            self.arrange()

    def restore(self) -> bool:
        """Undo maximising. Says whether there was any to undo."""
        was, self._maximised = self._maximised, None
        self.arrange()
        return was is not None

    def show_all(self) -> None:
        self._hidden.clear()
        self.restore()

    def fit(self, size: Size) -> None:
        self._size = size
        self.arrange()

    def arrange(self) -> None:
        wide, tall = self._size.width >= _WIDE, self._size.height >= _TALL
        folded = {pane.frame for pane in self._small if not (tall or self._in_use.get(pane))}
        if not wide:
            folded.add(self._details if self._graph_replaces_details else self.graph.frame)
        shown = {frame for frame in self.frames if frame not in folded | self._hidden}
        if self._maximised or not shown:
            shown = {self._maximised or self.timeline.frame}
        for frame in self.frames:
            frame.display = frame in shown
        for group in (self._side, self._main, self._upper):
            group.display = _has_visible_child(group)
        self._side.styles.width = (40 if wide else 27) if self._main.display else "1fr"
        for pane in self._small:
            rows = min(max(self._in_use.get(pane, 0), 1), 8 if tall else 3)
            pane.frame.styles.height = "1fr" if self._maximised else rows + 2
        if self.widget.is_mounted and not (self.focused and self.focused.frame in shown):
            [*self.visible()][-1].take_focus()


def _has_visible_child(group: Widget) -> bool:
    return any(child.display for child in group.children)
