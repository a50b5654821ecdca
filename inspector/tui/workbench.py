"""Where the panes go, and which of them there is room for."""

from collections.abc import Iterator

from textual.geometry import Size

from inspector.debugger.state import State
from inspector.tui.canvas import Holder
from inspector.tui.panes.graph import GraphPane
from inspector.tui.panes.model import ModelPane
from inspector.tui.panes.output import OutputPane
from inspector.tui.panes.pane import Pane, PaneHost, Panel, Snapshot
from inspector.tui.panes.problems import ProblemsPane
from inspector.tui.panes.reading import ChangesPane, MessagesPane, StatePane
from inspector.tui.panes.results import ResultsPane
from inspector.tui.panes.side import BreakpointsPane, StackPane, WatchPane
from inspector.tui.panes.source import SourcePane
from inspector.tui.panes.threads import ThreadsPane
from inspector.tui.panes.timeline import TimelinePane
from inspector.views.conversation import is_chat

_WIDE = 120
_TALL = 32
_TABS_WIDTH = 55
"""What the five tabs need."""
_NARROWEST_SIDE = 20
_WIDEST_SIDE = 56
_NARROWEST_GRAPH = 34
_LOWEST_GRAPH = 7
_LOWEST_TIMELINE = 9
_BORDER = 2


class Workbench:
    def __init__(self, host: PaneHost) -> None:
        self._host = host
        self.threads, self.timeline, self.graph = ThreadsPane(), TimelinePane(), GraphPane()
        self.stack, self.watch = StackPane("stack"), WatchPane()
        self.breakpoints = BreakpointsPane("breakpoints")
        self.changes, self.state = ChangesPane("changes"), StatePane("state")
        self.messages, self.model = MessagesPane("messages"), ModelPane("model")
        self.source, self.output = SourcePane(), OutputPane()
        self.results = ResultsPane(self.arrange)
        self.problems = ProblemsPane(self.timeline.mark_problems, self.threads.looked_through)

        self._small = [self.stack, self.watch, self.breakpoints]
        side = [Panel(p, id=f"{p.id}-panel") for p in (self.threads, self.graph, *self._small)]
        tabs = self.changes, self.state, self.messages, self.model, self.source
        self._reading = Panel(*tabs, id="tabs", numbered=True)
        self._lower = Panel(self.timeline, self.problems, self.results, self.output, id="lower")
        self.frames = [*side, self._reading, self._lower]
        self.all = [pane for frame in self.frames for pane in frame.panes]
        for pane in self.all:
            pane.host = host
        self._side = Holder(*side, id="side")
        self._upper = Holder(self._side, self._reading, id="upper")
        self.widget = Holder(self._upper, self._lower, id="work")

        self._size = Size(80, 24)
        self._hidden: set[Panel] = set()
        self._made_room: set[Panel] | None = None
        """Inside a node, the panels that gave way to its lines."""
        self._maximised: Panel | None = None
        self._wanted: Pane | None = None
        """The threads or the graph, while the user has asked for them: they then get more room."""
        self._needs: dict[Pane, int] = {}
        """How many rows each pane at the side could fill."""
        self._opened: str | None = None
        """The thread for which a tab was last chosen."""
        self._user_chose_tab = False

    def follow(self, state: State) -> None:
        for pane in self.all:
            pane.follow(state)
        depth = len(state.here.history.stack(state.here.checkpoint)) if state.position else 0
        marks = state.saved.breakpoints, state.saved.bookmarks, state.line_breaks
        if bool(state.inside) != (self._made_room is not None):
            self._make_room(wanted=bool(state.inside))
        needs: dict[Pane, int] = {
            self.threads: min(len(state.listing.threads), self._size.height),
            self.graph: bool(state.position),
            # Inside a node it keeps one height, so that nothing jumps at a call.
            self.stack: depth + 4 if state.inside else depth if depth > 1 else 0,
            self.watch: 2 * len(state.saved.watches) * bool(state.position),
            self.breakpoints: sum(map(len, marks)) * bool(state.position),
        }
        if needs != self._needs:
            self._needs = needs
            self.arrange()

    def _make_room(self, *, wanted: bool) -> None:
        """Hide what a node's lines need the room of. Each comes back at its key, or on leaving."""
        self._hidden -= self._made_room or set()
        self._made_room = None
        if wanted:
            spare: list[Pane] = [self.graph]
            spare += [self.threads, *self._small] * (self._size.width < _WIDE)
            spare += [self.timeline] * (self._size.height < _TALL)
            self._made_room = {pane.frame for pane in spare} - self._hidden
            self._hidden |= self._made_room
        self.arrange()

    def prepare(self, view: Snapshot) -> None:
        visible = set(self.visible())
        for pane in self.all:
            if pane in visible or pane.prepares_hidden:
                pane.prepare(view)

    def visible(self) -> Iterator[Pane]:
        return (frame.current for frame in self.frames if frame.display)

    @property
    def focused(self) -> Pane | None:
        if not self.widget.is_mounted:
            return None
        widget = self.widget.screen.focused
        return next((f.current for f in self.frames if widget in f.current.parts), None)

    def opening_tab(self, view: Snapshot) -> Pane | None:
        """Return the tab for a thread that was just opened. It runs off the UI thread.

        A chat opens on its conversation. A fork keeps the tab, and so does a user who chose one.
        """
        history = view.position.history
        if self._user_chose_tab or history.thread == self._opened:
            return None
        if history.origin and self._opened is not None:
            return self._reading.current
        return self.messages if is_chat(history.values(history.head)) else self.changes

    def open_on(self, tab: Pane, thread: str) -> None:
        self._opened = thread
        if not self._user_chose_tab and tab is not self._reading.current:
            self._reading.switch(tab)

    def show(self, pane: Pane, *, focus: bool = False) -> None:
        frame = pane.frame
        self._hidden.discard(frame)
        self._user_chose_tab |= frame is self._reading
        if self._maximised:
            self._maximised = frame
        if focus or frame is self._reading:
            self._wanted = pane if pane in (self.threads, self.graph) else None
        frame.switch(pane)
        self.arrange()
        if focus and frame.display:
            pane.take_focus()
        self._host.rebuild()

    def focus_moved(self) -> None:
        """Take back the room that a side pane was given. A click gives none: rows would move."""
        pane = self.focused
        if pane and self._wanted and pane.frame in (self._reading, self._lower):
            self._wanted = None
            self.arrange()

    def show_run(self) -> None:
        """Show a run's steps, unless the user is waiting for its output or its turns."""
        if not (self.output.display or (self.results.display and self.results.topic == "turns")):
            self.show(self.timeline)

    def toggle_graph(self) -> None:
        self.show(self._reading.current if self.graph.has_focus else self.graph, focus=True)

    def toggle_maximised(self) -> None:
        self._maximised = None if self._maximised or not self.focused else self.focused.frame
        self.arrange()

    def hide_focused(self) -> None:
        if self.focused and len(list(self.visible())) > 1:
            self._hidden.add(self.focused.frame)
            self.arrange()

    def restore(self) -> bool:
        """Undo maximising, and return whether there was any to undo."""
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
        width, height = self._size.width, self._size.height - 2
        lower = max(height * 3 // 8, _LOWEST_TIMELINE)
        if self._lower.current is self.results and self.results.wanted_lines + _BORDER > lower:
            lower = height
        lower = min(lower, height // 2)
        side = min(max(width // 3, _NARROWEST_GRAPH), width - _TABS_WIDTH, _WIDEST_SIDE)
        heights = self._side_heights(side, height - lower * (self._lower not in self._hidden))
        shown = {*(pane.frame for pane in heights), self._reading, self._lower} - self._hidden
        if self._wanted and (self._wanted not in heights or side < _NARROWEST_GRAPH):
            shown = {self._wanted.frame, self._lower} - self._hidden
            heights = {}
        if self._maximised or not shown:
            shown, heights = {self._maximised or self._lower}, {}
        for frame in self.frames:
            frame.display = frame in shown
        for holder in (self._side, self._upper):
            holder.display = any(child.display for child in holder.children)
        self._side.styles.width = side if self._reading.display else "1fr"
        self._lower.styles.height = lower if self._upper.display else "1fr"
        for pane in (self.threads, self.graph, *self._small):
            pane.frame.styles.height = heights.get(pane) or "1fr"
        if self.widget.is_mounted and not (self.focused and self.focused.frame in shown):
            wanted = self._wanted if self._wanted and self._wanted.frame in shown else None
            (wanted or [*self.visible()][-1]).take_focus()

    def _side_heights(self, width: int, room: int) -> dict[Pane, int | None]:
        """Share out the side among the panes with something to say. None stands for the rest."""
        if width < _NARROWEST_SIDE:
            return {}
        needs = {p: n for p, n in self._needs.items() if p.frame not in self._hidden}
        most = 8 if self._size.height >= _TALL else 3
        small = {pane: min(n, most) + _BORDER for pane in self._small if (n := needs.get(pane))}
        room -= sum(small.values())
        threads = min(needs.get(self.threads, 0), max(room // 4, 3)) + _BORDER
        if self._wanted is self.threads:
            threads = max(min(needs.get(self.threads, 0) + _BORDER, room - _LOWEST_GRAPH), threads)
        if needs.get(self.graph) and width >= _NARROWEST_GRAPH and room - threads >= _LOWEST_GRAPH:
            return {self.threads: threads, self.graph: None, **small}
        return {self.threads: None, **small}
