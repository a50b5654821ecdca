"""The rows of a log: bounded, and written by any thread."""

import threading
from collections.abc import Iterable

from inspector.history.wording import counted
from inspector.tui.typesetting import paragraph
from inspector.views.rows import Row

MOST_ROWS = 20_000
LONGEST_LINE = 4000
_LONGEST_PIECE = 250_000


class Transcript:
    """The lines of a log. Its writer wraps them, so a flood slows the run and not the screen."""

    def __init__(self) -> None:
        self.width = 80
        self._lock = threading.RLock()
        self._rows: list[Row] = []
        self._dropped = 0
        self._open: tuple[tuple[str, str], str, int] | None = None
        """The line still being written: its node and role, its text, and how many rows it has."""

    def rows(self) -> list[Row]:
        with self._lock:
            note = f"… {counted(self._dropped, 'earlier line')} dropped"
            return [*[Row([(note, "warn")])] * bool(self._dropped), *self._rows]

    def add(self, rows: Iterable[Row]) -> None:
        with self._lock:
            self._open = None
            self._rows += rows
            if len(self._rows) > MOST_ROWS:
                self._dropped += len(self._rows) - MOST_ROWS // 2
                del self._rows[: -MOST_ROWS // 2]

    def stream(self, node: str, text: str, role: str) -> None:
        """Add text that arrives in pieces, such as a model's tokens."""
        if (excess := len(text) - _LONGEST_PIECE) > 0:
            text = text[excess:]
            self.add([Row([(f"  … {counted(excess, 'character')} dropped", "warn")])])
        with self._lock:
            if self._open and self._open[0] == (node, role) and len(self._open[1]) < LONGEST_LINE:
                text = self._open[1] + text
                del self._rows[-self._open[2] :]
            elif not text.strip() and "\n" not in text:  # A reply that is only a tool call.
                return
            *whole, rest = text.split("\n")
            last = self._line(node, rest, role) if rest else []
            self.add([*(row for line in whole for row in self._line(node, line, role)), *last])
            self._open = ((node, role), rest, len(last)) if rest else None

    def _line(self, node: str, line: str, role: str) -> list[Row]:
        lead = [(f"  {node} ", "node"), ("│ ", "faint")]
        if len(node) + len(line) + 5 <= self.width and line.isascii() and line.isprintable():
            return [Row([*lead, (line, role)], value=line)]
        return paragraph([(line, role)], self.width, "    ", lead, value=line)
