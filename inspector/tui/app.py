"""The application: what is being looked at, and the round trip that redraws the panes for it."""

import traceback
from functools import cached_property
from typing import TYPE_CHECKING, Any

from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding

from inspector.debugger.position import Position
from inspector.errors import Refusal
from inspector.history.wording import step_number
from inspector.storage import Database, open_database
from inspector.tui.actions import ACTIONS, footer_hints
from inspector.tui.bars import StatusBar, TitleBar
from inspector.tui.controls.catalogue import Catalogue
from inspector.tui.controls.marks import Marks
from inspector.tui.controls.navigation import Navigation
from inspector.tui.controls.project import Project
from inspector.tui.jobs import Jobs
from inspector.tui.launch import Options
from inspector.tui.lines import Row
from inspector.tui.panes.pane import Pane, View, paragraph
from inspector.tui.spans import Span
from inspector.tui.theme import DARK, LIGHT
from inspector.tui.typeahead import Typeahead
from inspector.tui.workbench import Workbench
from inspector.values import printable

if TYPE_CHECKING:
    from inspector.tui.controls.checking import Checking
    from inspector.tui.controls.editing import Editing
    from inspector.tui.controls.investigation import Investigation
    from inspector.tui.controls.running import Running
    from inspector.tui.controls.saving import Saving


class Inspector(App[None]):
    CSS_PATH = "screen.tcss"
    TITLE = "inspector"
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = "#timeline, Dialog Input, Dialog TextArea, Dialog OptionList, #reading, #accept"
    BINDINGS = [
        Binding(",".join(action.keys), f"perform('{name}')", show=False)
        for name, action in ACTIONS.items()
        if action.keys
    ]

    def __init__(self, db: Database, options: Options | None = None) -> None:
        super().__init__()
        self.db = db
        self.options = options or Options()
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        self.theme = self.options.theme

        self.position: Position | None = None
        self.base: Position | None = None
        self.node: str | None = None
        self.internal = False
        self.live = False
        """Whether the step keys execute the graph."""
        self.is_running_graph = False
        self.activity = ""
        """The latest word from the running graph."""
        self.faults: list[Exception] = []
        """Errors that are the inspector's own."""
        self._lost: Refusal | None = None
        self._step_number: int | None = None

        self.jobs = Jobs(self.call_later, self.report)
        self.typeahead = Typeahead(self, self.jobs, super().on_event)
        self.panes = Workbench()
        self._title_bar, self._status_bar = TitleBar(id="title"), StatusBar(self.perform)
        self.navigation, self.marks, self.project = Navigation(self), Marks(self), Project(self)
        self.catalogue = Catalogue(self)
        self.other_database: Database | None = None

    # The controls below are imported on first use, to keep them out of start-up.

    @cached_property
    def investigation(self) -> "Investigation":
        from inspector.tui.controls.investigation import Investigation

        return Investigation(self)

    @cached_property
    def editing(self) -> "Editing":
        from inspector.tui.controls.editing import Editing

        return Editing(self)

    @cached_property
    def running(self) -> "Running":
        from inspector.tui.controls.running import Running

        return Running(self)

    @cached_property
    def checking(self) -> "Checking":
        from inspector.tui.controls.checking import Checking

        return Checking(self)

    @cached_property
    def saving(self) -> "Saving":
        from inspector.tui.controls.saving import Saving

        return Saving(self)

    def compose(self) -> ComposeResult:
        self.panes.fit(self.size)
        yield from (self._title_bar, self.panes.widget, self._status_bar)

    def on_mount(self) -> None:
        self.run_worker(self.typeahead.feed())
        self.marks.load()
        self.catalogue.start(self.options.thread, self.options.at)
        self.update_bars()

    def on_unmount(self) -> None:
        if "running" in vars(self):
            self.running.close()
        self.project.close()
        self.jobs.close()

    def use_database(self, target: str, thread: str | None = None) -> None:
        """Follow a fork to the database that it was stored in."""
        if target == self.db.target:
            return
        other = self.other_database
        self.db, self.other_database = (
            other if other and other.target == target else open_database(target),
            self.db,
        )
        self.base = None
        self.catalogue.close()
        self.navigation, self.catalogue = Navigation(self), Catalogue(self)
        self.catalogue.start(thread, None)

    def switch_database(self) -> None:
        if self.other_database:
            self.use_database(self.other_database.target)

    def set_running(self, running: bool) -> None:
        self.is_running_graph, self.activity = running, ""
        self._status_bar.say(())
        self.update_bars()

    def on_resize(self, event: events.Resize) -> None:
        self.panes.fit(event.size)

    @property
    def here(self) -> Position:
        if self.position is None:
            raise Refusal("No thread is open yet.")
        return self.position

    @property
    def view(self) -> View:
        graph = self.project.graph
        return View(self.here, self.marks.saved, self.base, self.internal, graph, self.node)

    @property
    def selection(self) -> Row:
        pane = self.panes.focused
        return (pane and pane.selected) or Row(())

    def moved(self, position: Position) -> None:
        was, self.position = self.position, position
        if not was or (was.thread, was.checkpoint) != (position.thread, position.checkpoint):
            self.node = None
        if not was or was.thread != position.thread:
            self.project.thread_opened()
            if self.live and not self.navigation.is_tracking and not self.is_running_graph:
                self.running.stop()
        self.rebuild()

    def select_node(self, node: str) -> None:
        self.node = node
        self.rebuild()

    def rebuild(self) -> None:
        """Build the visible panes for the cursor off the UI thread, and then draw them together."""
        if self.position is None:
            return
        view, panes = self.view, self.panes
        depth = len(view.position.history.stack(view.position.checkpoint))
        panes.set_use(
            {
                panes.stack: depth if depth > 1 else 0,
                panes.watch: 2 * len(view.saved.watches),
                panes.breakpoints: len(view.saved.breakpoints) + len(view.saved.bookmarks),
            }
        )
        widths = {pane: pane.text_width for pane in panes.visible() if pane.follows_cursor}

        def work() -> tuple[int | None, dict[Pane, Any]]:
            step = view.position.history.record(view.position.checkpoint).step
            return step, {pane: self._build(pane, view, width) for pane, width in widths.items()}

        def draw(result: tuple[int | None, dict[Pane, Any]]) -> None:
            self._step_number, built = result
            for pane, content in built.items():
                pane.show(content)
            self.update_bars()
            # Whole-thread scans wait for the paint, which they would otherwise slow down.
            self.call_after_refresh(self._after_paint)

        self.jobs.start("panes", work, draw, overtake=False)

    def _after_paint(self) -> None:
        view = self.view
        self.catalogue.fill_in()
        self.project.settle(view.position)
        self.panes.problems.scan(view.position.history)
        for pane in self.panes.visible():
            pane.prepare(view)

    def _build(self, pane: Pane, view: View, width: int) -> Any:
        try:
            return pane.build(view, width)
        except Refusal as refusal:
            return paragraph([(str(refusal), "bad")], width)

    def update_bars(self) -> None:
        left: list[Span] = [(f" {self.db.name}", "dim")]
        if position := self.position:
            step = step_number(self._step_number)
            left += [(" › ", "dim"), (position.thread, "bold")]
            left += [(f" › {node}", "node") for node in position.path]
            left += [(" › ", "dim"), (f"step {step}", "bold")]
            left += [(f"  {position.checkpoint.short}{'  head' * position.at_head}", "dim")]
        right = self.project.caption()
        if self._lost or self.activity:
            right = [
                ("connection lost, retrying ", "bad")
                if self._lost
                else (f"{self.activity} ", "warn")
            ]
        self._title_bar.update(left, right)
        self._status_bar.offer(self._mode(), footer_hints(self))

    def _mode(self) -> Span:
        if self.is_running_graph:
            return " RUNNING ", "live"
        return (" LIVE ", "live") if self.live else (" RECORDED ", "recorded")

    def set_lost(self, refusal: Refusal | None) -> None:
        if refusal:
            self.say(refusal.cause, "bad")
        elif self._lost:
            self.say("The database is back.", "good")
        self._lost = refusal
        self.update_bars()

    def say(self, text: str, role: str = "") -> None:
        """In the status bar until the next action; in a toast too, if it is too long for that."""
        if not self._status_bar.say([(text, role)]):
            severity: Any = "error" if role == "bad" else "information"
            self.notify(
                printable(text[:600], lines=True), severity=severity, markup=False, timeout=8
            )

    def report(self, error: Exception) -> None:
        from inspector.tui.dialogs import Reading

        if isinstance(error, Refusal):
            self.say(str(error), "bad")
            return
        self.faults.append(error)
        if len(self.screen_stack) == 1:
            text = "".join(traceback.format_exception(error))
            self.push_screen(Reading("The inspector has a fault; nothing is lost", [(text, "")]))

    async def on_event(self, event: events.Event) -> None:
        if not isinstance(event, events.Key | events.Paste) or event.is_forwarded:
            await super().on_event(event)
            return
        if self._status_bar.has_message:
            self._status_bar.say(())
            self.clear_notifications()
        self.typeahead.add(event)

    def action_perform(self, name: str) -> None:
        self.perform(name)

    def perform(self, name: str) -> None:
        action = ACTIONS[name]
        try:
            if reason := action.unavailable(self):
                self.say(reason, "warn")
            else:
                action.run(self)
        except Exception as error:
            self.report(error)
        self.update_bars()

    def toggle_theme(self) -> None:
        self.theme = LIGHT.name if self.current_theme.dark else DARK.name
        for frame in self.panes.frames:
            frame.retitle()

    def toggle_internal(self) -> None:
        self.internal = not self.internal
        self.say(f"LangGraph's own channels are {'shown' if self.internal else 'hidden'}.")
        self.rebuild()
