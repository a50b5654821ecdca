"""The Output tab: what a run prints, streams and raises, by node."""

import os
import re
import time
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from inspector.debugger.source import Place
from inspector.debugger.state import State
from inspector.history.wording import names
from inspector.tui.host import Perform
from inspector.tui.lanes import Lane
from inspector.tui.lines import LazyRows, Row
from inspector.tui.panes.pane import Pane, hint, paragraph
from inspector.tui.spans import Spans
from inspector.tui.transcript import LONGEST_LINE, Transcript
from inspector.values import printable

if TYPE_CHECKING:
    from inspector.replay import Event, Failure

_TOAST_SECONDS = 8
_ROLES = {"token": "good", "stderr": "warn", "log": "dim"}


class LogPane(Pane):
    """Rows that any thread may add to. It follows the newest, unless the user has moved up."""

    follows_cursor = False
    empty = ""

    def __init__(self, id: str) -> None:
        super().__init__(id)
        self.transcript = Transcript()

    def follow(self, state: State) -> None:
        self.transcript.width = self.text_width

    def on_show(self) -> None:
        self.draw()

    def add(self, spans: Spans, indent: str = "") -> None:
        text = "".join(text for text, _ in spans)
        self.append(paragraph(spans, self.transcript.width, indent, [("", "")], value=text))

    def append(self, rows: Iterable[Row]) -> None:
        self.transcript.add(rows)
        self.host.jobs.call_once(Lane.OUTPUT, self.draw)

    def draw(self, *, to_the_end: bool = False) -> None:
        following = to_the_end or self.cursor >= self.rows.size - 1
        shown = self.transcript.rows() or hint(self.empty, self.text_width)
        self.set_rows(LazyRows(len(shown), shown.__getitem__), len(shown) if following else None)


class OutputPane(LogPane):
    label = "Output"
    chooses_on_click = False
    empty = "What a run prints, streams or raises appears here. r runs from the cursor."

    def __init__(self) -> None:
        super().__init__("output")
        self._toasted = "", 0.0
        """The last toast without its numbers, and when: a flood repeats its warning."""

    def on_show(self) -> None:
        self.badge = ""
        self.frame.retitle()

    def report(self, event: "Event") -> None:
        """Callable from any thread."""
        from inspector import replay

        jobs = self.host.jobs
        match event:
            case replay.Output(stream=stream, text=text, node=node):
                text = text if stream == "token" else text.removesuffix("\n") + "\n"
                self.transcript.stream(node or "", text, _ROLES.get(stream, ""))
                jobs.call_once(Lane.OUTPUT, self._printed)
            case replay.Began(thread=thread, address=address):
                self.add([(f"▶ {thread}", "bold"), (f"  in {address.label}", "dim")])
                jobs.call(Lane.OUTPUT, lambda: self.draw(to_the_end=True))
            case replay.Stored(ran=ran, path=path, step=step) if ran:
                self.add([(f"✓ step {step}  ", "dim"), (" › ".join([*path, names(ran)]), "node")])
            case replay.Reused(node=node, step=step):
                self.add(
                    [(f"↺ {node} was not run: it took its writes from step {step}", "keyword")]
                )
            case replay.Notice(text=text):
                self.warn(text)
            case replay.Failure():
                rows = list(failure_rows(event, self.transcript.width))
                self.transcript.add(rows)
                jobs.call(Lane.OUTPUT, self._show_from, rows[0])

    def _printed(self) -> None:
        if self.display:
            self.draw()
        elif not self.badge:
            self.badge = "●"
            self.frame.retitle()

    def warn(self, text: str) -> None:
        """Here, and in a toast. Callable from any thread."""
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
        if isinstance(row.item, Place):
            self.host.request(Perform("editor"))


def failure_rows(failure: "Failure", width: int) -> Iterator[Row]:
    """The user's own lines first, innermost first; then the traceback. y copies all of it."""
    whole = failure.traceback or failure.summary
    node = f"{failure.node}: " if failure.node else ""
    yield from paragraph(
        [(f"✗ {node}{failure.summary[:LONGEST_LINE]}", "bold bad")], width, value=whole
    )
    for frame in reversed([frame for frame in failure.frames if frame.users][-20:]):
        place = Place(frame.file, frame.line)
        where = [
            (f"  {os.path.basename(frame.file)}:{frame.line}", "accent"),
            (f" in {frame.function}", "dim"),
        ]
        yield Row(where, [("E edits", "dim")], value=whole, item=place)
        yield Row([(f"    {frame.code.strip()}", "")], value=whole, item=place)
    for line in "\n".join(failure.lines()).splitlines():
        yield from paragraph([(line[:LONGEST_LINE], "dim")], width, "  ", value=whole)
