"""The application: a session, and the round trip that redraws the panes when it changes."""

import asyncio
import traceback
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.timer import Timer

from inspector import pacing
from inspector.debug_log import note_exception
from inspector.debugger.jobs import Jobs
from inspector.debugger.session import Session
from inspector.debugger.source import SourceLine
from inspector.debugger.state import Changed, News, Reloaded, State, Trouble
from inspector.errors import Refusal
from inspector.tui.actions import ACTIONS
from inspector.tui.bars import Situation, StatusBar, TitleBar, footer_hints, mode_badge
from inspector.tui.canvas import Backdrop
from inspector.tui.dialogs import Dialog, TextDialog
from inspector.tui.dispatch import Dispatch
from inspector.tui.editor import edit_file
from inspector.tui.host import PaneRequest, Perform
from inspector.tui.lanes import SCANS, Lane
from inspector.tui.panes.pane import Pane, Snapshot
from inspector.tui.theme import DARK, LIGHT
from inspector.tui.typeahead import Typeahead
from inspector.tui.typesetting import paragraph
from inspector.tui.workbench import Workbench
from inspector.values import printable
from inspector.views.rows import Row

if TYPE_CHECKING:
    from inspector.replay import Event
    from inspector.tui.help import ListedAction

_LONGEST_HOLD = 0.05
_URGENT = ("escape", "ctrl+c")
_URGENT_IN_A_RUN = (*_URGENT, *ACTIONS["stop"].keys, *ACTIONS["pause"].keys)


class Inspector(App[None]):
    """The application. Controls know it as their `Surface`, and panes as their `Host`."""

    CSS_PATH = "screen.tcss"
    TITLE = "inspector"
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = "#timeline, Dialog Input, Dialog TextArea, Dialog OptionList, #reading, #accept"
    BINDINGS = [
        Binding(",".join(action.keys), f"perform('{name}')", show=False)
        for name, action in ACTIONS.items()
        if action.keys
    ]

    def __init__(
        self,
        session: Session,
        thread: str | None = None,
        at: str | None = None,
        theme: str = "dark",
    ) -> None:
        super().__init__()
        self.session, self._start_at = session, (thread, at)
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        self.theme = self._styled_as = theme
        self.stylesheet.set_variables(self.get_css_variables())

        self.faults: list[Exception] = []
        """Errors that are the inspector's own."""
        self._shown = session.state
        self._situation = Situation()
        self._slow_line: Timer | None = None
        self._held = ExitStack()
        self._patience: asyncio.TimerHandle | None = None

        self.jobs = Jobs(self.call_later, self.report, SCANS)
        self.typeahead = Typeahead(self, self.jobs, super().on_event, self._urgent_keys)
        self.panes = Workbench(self)
        self.controls = Dispatch(session, self)
        self._title_bar, self._status_bar = TitleBar(id="title"), StatusBar(self.perform)

    def get_default_screen(self) -> Backdrop:
        return Backdrop(id="_default")

    def refresh_css(self, animate: bool = True) -> None:
        """Restyle only for a new theme: the first would otherwise be applied a second time."""
        if self.theme != self._styled_as:
            self._styled_as = self.theme
            super().refresh_css(animate)

    def compose(self) -> ComposeResult:
        self.panes.fit(self.size)
        yield from (self._title_bar, self.panes.widget, self._status_bar)

    def on_mount(self) -> None:
        self.run_worker(self.typeahead.feed())
        self.session.subscribe(self._heard)
        self.controls.navigation.start(*self._start_at)
        self.update_bars()

    def on_unmount(self) -> None:
        self.jobs.close()
        if self._patience:
            self._patience.cancel()

    def on_resize(self, event: events.Resize) -> None:
        self.panes.fit(event.size)

    def _heard(self, news: News) -> None:
        """Take the session's news, on any thread."""
        if isinstance(news, Changed):
            if news.new.is_running and not news.old.is_running:
                self.jobs.call(Lane.NEWS, self._status_bar.say, ())
            self.jobs.call_once(Lane.NEWS, self._catch_up)
        elif isinstance(news, Reloaded):
            self.jobs.call(Lane.NEWS, self.controls.checking.reloaded)
        elif isinstance(news, Trouble):
            self.jobs.call(Lane.NEWS, self.controls.project.explain, news.error)
        else:
            self._log_event(news)

    def _log_event(self, event: "Event") -> None:
        from inspector.replay import Began, Output

        if isinstance(event, Output) and self.session.state.is_debugging:
            self.panes.output.add([(event.text.rstrip("\n"), "")])
            return
        self.panes.output.report(event)
        if isinstance(event, Began):
            self.jobs.call(Lane.NEWS, self.panes.show_run)

    def _catch_up(self) -> None:
        """Draw the session as it is now, however many changes led there."""
        was, state = self._shown, self.session.state
        if was is state:
            return
        self._shown = state
        if state.lost and not was.lost:
            self.say(state.lost.cause, "bad")
        elif was.lost and not state.lost:
            self.say("The database is back.", "good")
        for notice in state.notices:
            if notice not in was.notices:
                self.panes.output.warn(notice)
        if was.position and was.position is not state.position:
            self._hold_the_paint()
        self.panes.follow(state)
        if _drawn_from(was) != _drawn_from(state):
            self.rebuild()
        elif state.position is None and state.revision == 0 and not state.listing.threads:
            self.call_after_refresh(self._after_paint)
        if was.inside and state.inside and state.inside.moving:
            self._update_bars_if_slow()
        elif was.position is state.position:  # Otherwise the step's number comes with the panes.
            self.update_bars()

    def _hold_the_paint(self) -> None:
        """Paint a step once, when its panes are built. If that is slow, the timeline leads."""
        if self._patience is None:
            self._held.enter_context(self.batch_update())
            self._patience = asyncio.get_running_loop().call_later(_LONGEST_HOLD, self._paint)

    def _paint(self) -> None:
        if self._patience:
            self._patience.cancel()
            self._patience = None
            self._held.close()
            self.screen.check_idle()

    def _update_bars_if_slow(self) -> None:
        """Update the bars after a pause: most lines take no time, and the keys would flicker."""
        if self._slow_line:
            self._slow_line.stop()
        self._slow_line = self.set_timer(0.25, self.update_bars)

    def rebuild(self) -> None:
        """Build the visible panes for the cursor off the UI thread, and then draw them together."""
        if self._shown.position is None:
            return
        state, view = self._shown, Snapshot.of(self._shown)
        widths = {pane: pane.text_width for pane in self.panes.visible() if pane.follows_cursor}

        def work() -> tuple[Situation, Pane | None, dict[Pane, Any]]:
            tab = self.panes.opening_tab(view)
            panes = {tab if tab and tab.frame is p.frame else p: w for p, w in widths.items()}
            return Situation.of(state), tab, {p: _build(p, view, w) for p, w in panes.items()}

        def draw(result: tuple[Situation, Pane | None, dict[Pane, Any]]) -> None:
            self._situation, tab, built = result
            if tab:
                self.panes.open_on(tab, view.position.thread)
            for pane, content in built.items():
                pane.show(content)
            self.update_bars()
            self._paint()
            # Whole-thread scans wait for the paint, which they would otherwise slow down.
            self.call_after_refresh(self._after_paint)

        self.jobs.start(Lane.PANES, work, draw, overtake=False)

    def _after_paint(self) -> None:
        pacing.relax()
        self.session.keep_up()
        if self._shown.position:
            self.panes.prepare(Snapshot.of(self._shown))

    def on_descendant_focus(self) -> None:
        self.panes.focus_moved()
        self.update_bars()

    def update_bars(self) -> None:
        pane = self.panes.focused
        position = self._shown.position
        name = self.panes.threads.name_of(position.thread) if position else ""
        turn = self.panes.timeline.turn_of(position) if position else None
        self._title_bar.show(self._shown, self._situation, name, turn)
        topic = "locals" if self.panes.source.locals.has_focus else pane.topic if pane else None
        hints = footer_hints(self._shown, self._situation, topic, bool(turn))
        self._status_bar.offer(mode_badge(self._shown), hints)

    @property
    def selection(self) -> Row:
        pane = self.panes.focused
        return (pane and pane.selection) or Row(())

    def show(self, pane: Pane, *, focus: bool = False) -> None:
        self.panes.show(pane, focus=focus)

    def ask(self, dialog: Dialog) -> None:
        self.push_screen(dialog)

    def say(self, text: str, role: str = "") -> None:
        """Show a message in the status bar until the next key; a long one in a toast too."""
        if not self._status_bar.say([(text, role)]):
            severity: Any = "error" if role == "bad" else "information"
            self.notify(
                printable(text[:600], lines=True), severity=severity, markup=False, timeout=8
            )

    def report(self, error: Exception) -> None:
        if isinstance(error, Refusal):
            self.say(str(error), "bad")
            return
        note_exception(error)
        self.faults.append(error)
        if len(self.screen_stack) == 1:
            text = "".join(traceback.format_exception(error))
            self.ask(TextDialog("The inspector has a fault; nothing is lost", [(text, "")]))

    def open_editor(self, place: SourceLine) -> None:
        edit_file(self, *place)

    async def on_event(self, event: events.Event) -> None:
        if not isinstance(event, events.Key | events.Paste) or event.is_forwarded:
            await super().on_event(event)
            return
        if self._status_bar.has_message:
            self._status_bar.say(())
            self.clear_notifications()
        if len(self.screen_stack) == 1:
            pacing.hurry()
        self.typeahead.add(event)

    def _urgent_keys(self) -> tuple[str, ...]:
        in_a_run = self.session.state.is_running and len(self.screen_stack) == 1
        return _URGENT_IN_A_RUN if in_a_run else _URGENT

    def action_perform(self, name: str) -> None:
        self.perform(name)

    def perform(self, name: str) -> None:
        self.request(Perform(name))

    def request(self, request: PaneRequest) -> None:
        try:
            self.controls.handle(request)
            self._catch_up()
        except Exception as error:
            self.report(error)

    def listed_actions(self) -> list["ListedAction"]:
        from inspector.tui.help import ListedAction

        return [
            ListedAction(name, a.group, a.title, a.key_names, a.unavailable(self.controls))
            for name, a in ACTIONS.items()
        ]

    def toggle_theme(self) -> None:
        self.theme = LIGHT.name if self.current_theme.dark else DARK.name
        self.screen_stack[0].refresh()


def _drawn_from(state: State) -> object:
    return state.position and (Snapshot.of(state), state.revision)


def _build(pane: Pane, view: Snapshot, width: int) -> Any:
    try:
        return pane.build(view, width)
    except Refusal as refusal:
        return paragraph([(str(refusal), "bad")], width)
