"""The Output tab: what a run prints, streams and raises, and the console under it."""

import re
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from textual.binding import Binding
from textual.widget import Widget
from textual.widgets import Input

from inspector.debugger.source import SourceLine
from inspector.debugger.state import State
from inspector.history.wording import names, short_id
from inspector.tui.host import ConsoleLine, Perform
from inspector.tui.lanes import Lane
from inspector.tui.lines import LazyRows
from inspector.tui.panes.pane import Pane
from inspector.tui.transcript import LONGEST_LINE, Transcript
from inspector.tui.typesetting import hint, paragraph
from inspector.values import Value, preview, printable
from inspector.views.outcome import failure_rows, reused_line
from inspector.views.rows import Row, Spans, plain

if TYPE_CHECKING:
    from inspector.replay import Event

_EMPTY = "What a run prints or raises appears here. Press r to run, or > to type an expression."
_TOAST_SECONDS = 8
_ROLES = {"token": "good", "stderr": "warn", "log": "dim"}


class OutputPane(Pane):
    """A log that any thread may add to. It follows its end, unless the user has moved up."""

    label = "Output"
    follows_cursor = False
    chooses_on_click = False

    def __init__(self) -> None:
        super().__init__("output")
        self.transcript = Transcript()
        self.console = _Console(lambda text: self.host.request(ConsoleLine(text)))
        self._toasted = "", 0.0
        """The last toast without its numbers, and when: a flood repeats its warning."""

    @property
    def parts(self) -> list[Widget]:
        return [self, self.console]

    @property
    def topic(self) -> str:
        return "console" if self.console.has_focus else "output"

    def follow(self, state: State) -> None:
        self.transcript.width = self.text_width
        if state.inside:
            self.console.placeholder = "Python, to run at this line of the node. Esc leaves."
        elif state.is_debugging:
            self.console.placeholder = "A pdb command: n, s, c, l, p NAME or q"
        else:
            self.console.placeholder = (
                "An expression over the state, such as len(messages). Esc leaves."
            )

    def open_console(self) -> None:
        self.console.can_focus = True
        self.console.add_class("open")
        self.host.show(self)
        self.screen.set_focus(self.console, scroll_visible=False)

    def add(self, spans: Spans, indent: str = "") -> None:
        self.transcript.add(paragraph(spans, self.transcript.width, indent, [], value=plain(spans)))
        self.host.jobs.call_once(Lane.OUTPUT, self.draw)

    def add_value(self, value: Value) -> None:
        shown = [(preview(value, LONGEST_LINE), "")]
        self.transcript.add(paragraph(shown, self.transcript.width, "  ", value=value))
        self.draw()

    def draw(self, *, to_the_end: bool = False) -> None:
        following = to_the_end or self.console.has_focus or self.cursor >= self.rows.size - 1
        shown = self.transcript.rows() or hint(_EMPTY, self.text_width)
        self.set_rows(LazyRows(len(shown), shown.__getitem__), len(shown) if following else None)

    def on_show(self) -> None:
        self.badge = ""
        self.frame.retitle()
        self.draw()

    def report(self, event: "Event") -> None:
        """Add what a run tells. Any thread may call it."""
        from inspector import replay

        jobs = self.host.jobs
        match event:
            case replay.Output(stream=stream, text=text, node=node):
                text = text if stream == "token" else text.removesuffix("\n") + "\n"
                self.transcript.stream(node or "", text, _ROLES.get(stream, ""))
                jobs.call_once(Lane.OUTPUT, self._printed)
            case replay.Began(thread=thread, address=address):
                self.add([(f"▶ {short_id(thread)}", "bold"), (f"  in {address.label}", "dim")])
                jobs.call(Lane.OUTPUT, lambda: self.draw(to_the_end=True))
            case replay.StepStored(ran=ran, path=path, step=step) if ran:
                self.add([(f"✓ step {step}  ", "dim"), (" › ".join([*path, names(ran)]), "node")])
            case replay.Reused():
                self.add([(f"↺ {reused_line(event)}", "keyword")])
            case replay.Notice(text=text):
                self.warn(text)
            case replay.Failure():
                rows = list(self.typesetter.lines(failure_rows(event), self.transcript.width))
                self.transcript.add(rows)
                jobs.call(Lane.OUTPUT, self._show_from, rows[0])

    def _printed(self) -> None:
        if self.display:
            self.draw()
        elif not self.badge:
            self.badge = "●"
            self.frame.retitle()

    def warn(self, text: str) -> None:
        """Add a warning, and show it in a toast too. Any thread may call it."""
        self.add([(f"! {text}", "warn")], "  ")
        gist, now = re.sub(r"[\d,]+", "", text), time.monotonic()
        if gist != self._toasted[0] or now > self._toasted[1] + _TOAST_SECONDS:
            self._toasted = gist, now
            self.host.jobs.call(Lane.OUTPUT, self._toast, text)

    def _toast(self, text: str) -> None:
        self.app.notify(printable(text), severity="warning", timeout=_TOAST_SECONDS, markup=False)

    def _show_from(self, first: Row) -> None:
        self.host.show(self)
        self.draw()
        places = (at for at in reversed(range(self.rows.size)) if self.rows.row(at) is first)
        self.place_cursor(start := next(places, self.cursor), reveal=False)
        self.call_after_refresh(self.scroll_to, y=start, animate=False)

    def chosen(self, row: Row) -> None:
        if isinstance(row.item, SourceLine):
            self.host.request(Perform("editor"))


class _Console(Input, can_focus=False):
    """The line in which to type. It takes room only while it has focus."""

    BINDINGS = [Binding("up", "recall(-1)", show=False), Binding("down", "recall(1)", show=False)]

    def __init__(self, submitted: Callable[[str], None]) -> None:
        super().__init__(id="console-line", compact=True)
        self._submitted = submitted
        self._typed: list[str] = []
        self._at = 0

    def on_input_submitted(self) -> None:
        text, self.value = self.value, ""
        self._typed += [text] if text.strip() else []
        self._at = len(self._typed)
        self._submitted(text)

    def on_blur(self) -> None:
        if self.screen.focused is not self and self.app.app_focus:
            self.can_focus = False
            self.remove_class("open")

    def action_recall(self, step: int) -> None:
        self._at = max(0, min(self._at + step, len(self._typed)))
        self.value = (*self._typed, "")[self._at]
        self.cursor_position = len(self.value)
