"""The Output tab: what a run prints, streams and raises, by node."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from inspector.history.wording import names
from inspector.tui.lines import LazyRows, Row
from inspector.tui.panes.pane import Pane, hint, paragraph
from inspector.tui.panes.source import Place
from inspector.tui.spans import Spans
from inspector.values import printable

if TYPE_CHECKING:
    from inspector.replay import Event, Failure

_MOST_ROWS = 50_000
_LONGEST_LINE = 4000
_TOKEN_ROLE = "good"


class LogPane(Pane):
    """Rows that are only added to. It follows the newest, unless the user has moved up."""

    follows_cursor = False
    empty = ""

    def __init__(self, id: str) -> None:
        super().__init__(id)
        self.log_rows: list[Row] = []

    def on_show(self) -> None:
        self.append([])

    def add(self, spans: Spans, indent: str = "", item: object = None) -> None:
        text = "".join(text for text, _ in spans)
        first = [("", "")]
        self.append(paragraph(spans, self.text_width, indent, first, value=text, item=item))

    def append(self, rows: list[Row]) -> None:
        following = self.cursor >= self.rows.size - 1
        self.log_rows += rows
        if len(self.log_rows) > _MOST_ROWS:
            self.log_rows[: -_MOST_ROWS // 2] = hint("Earlier output was dropped.", self.text_width)
        shown = self.log_rows[:] or hint(self.empty, self.text_width)
        self.set_rows(LazyRows(len(shown), shown.__getitem__), len(shown) if following else None)


class OutputPane(LogPane):
    label = "Output"
    chooses_on_click = False
    empty = "What a run prints, streams or raises appears here. r runs from the cursor."

    def __init__(self) -> None:
        super().__init__("output")
        self._open: tuple[tuple[str, str], str, int] | None = None
        """The line still being written: its node and role, its text, and how many rows it has."""

    def add(self, spans: Spans, indent: str = "", item: object = None) -> None:
        self._open = None
        super().add(spans, indent, item)

    def on_show(self) -> None:
        self.badge = ""
        self.frame.retitle()

    def report(self, event: "Event") -> None:
        from inspector import replay

        match event:
            case replay.Output(stream, text, node):
                role = {"token": _TOKEN_ROLE, "stderr": "warn", "log": "dim"}.get(stream, "")
                self._stream(
                    node or "", text if stream == "token" else text.removesuffix("\n") + "\n", role
                )
                if not self.display and not self.badge:
                    self.badge = "●"
                    self.frame.retitle()
            case replay.Began(thread, _, label):
                self.cursor = self.rows.size
                self.add([(f"▶ {thread}", "bold"), (f"  in {label}", "dim")])
            case replay.Stored(ran=ran, path=path, step=step) if ran:
                self.add([(f"✓ step {step}  ", "dim"), (" › ".join([*path, names(ran)]), "node")])
            case replay.Reused(node, step):
                self.add(
                    [(f"↺ {node} was not run: it took its writes from step {step}", "keyword")]
                )
            case replay.Notice(text):
                self.add([(f"! {text}", "warn")], "  ")
                self.inspector.notify(printable(text), severity="warning", markup=False, timeout=8)
            case replay.Failure():
                self._open, start = None, len(self.log_rows)
                self.inspector.panes.show(self)
                self.append(list(failure_rows(event, self.text_width)))
                self.place_cursor(start, reveal=False)
                self.call_after_refresh(self.scroll_to, y=start, animate=False)

    def _stream(self, node: str, text: str, role: str) -> None:
        """Text that arrives in pieces, such as a model's tokens."""
        if self._open and self._open[0] == (node, role) and len(self._open[1]) < _LONGEST_LINE:
            text = self._open[1] + text
            del self.log_rows[-self._open[2] :]
        elif role == _TOKEN_ROLE and not text.strip():  # A reply that is only a tool call.
            return
        rows: list[Row] = []
        *whole, rest = text.split("\n")
        for line in (*whole, rest) if rest else whole:
            lead = [(f"  {node} ", "node"), ("│ ", "faint")]
            last = paragraph([(line, role)], self.text_width, "    ", lead, value=line)
            rows += last
        self._open = ((node, role), rest, len(last)) if rest else None
        self.append(rows)

    def chosen(self, row: Row) -> None:
        if isinstance(row.item, Place):
            self.inspector.perform("editor")


def failure_rows(failure: "Failure", width: int) -> Iterator[Row]:
    """The user's own lines first, innermost first; then the traceback. y copies all of it."""
    whole = failure.traceback or failure.summary
    node = f"{failure.node}: " if failure.node else ""
    yield from paragraph(
        [(f"✗ {node}{failure.summary[:_LONGEST_LINE]}", "bold bad")], width, value=whole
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
        yield from paragraph([(line[:_LONGEST_LINE], "dim")], width, "  ", value=whole)
