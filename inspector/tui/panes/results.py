"""The Results tab: the latest blame, search, comparison or re-run, filled in as it is found."""

from collections.abc import Callable, Iterable
from threading import Event

from inspector.tui.host import Go
from inspector.tui.lanes import Lane
from inspector.tui.lines import LazyRows, Row
from inspector.tui.panes.pane import Pane, hint
from inspector.tui.spans import Spans

_MOST_ROWS = 200_000

Finder = Callable[[Event, int], Iterable[Row | list[Row] | str]]
"""Given a cancel flag and a width, gives rows. A list replaces them; a text notes progress."""


class ResultsPane(Pane):
    label = "Results"
    follows_cursor = False

    def __init__(self) -> None:
        super().__init__("results")
        self._found: list[Row] = []

    def on_show(self) -> None:
        if not self._found:
            self.set_rows(hint("B blames a value, / searches, = compares.", self.text_width))

    def fill(self, heading: Spans, find: Finder, nothing: str, *, focus: bool = True) -> None:
        host, width = self.host, self.text_width
        rows = self._found = [Row(heading)]
        self.set_rows(rows[:], 0)
        self.note = "looking…  Esc stops"
        host.show(self, focus=focus)

        def some(found: list[Row | list[Row] | str]) -> None:
            was_empty = len(rows) == 1
            for item in found:
                if isinstance(item, Row):
                    rows.append(item)
                elif isinstance(item, list):
                    rows[1:] = item
            if progress := [note for note in found if isinstance(note, str)]:
                self.set_note(f"{progress[-1]}  Esc stops")
            first = 1 if was_empty and len(rows) > 1 else None
            self.set_rows(LazyRows(len(rows), rows[:].__getitem__), first)
            if len(rows) > _MOST_ROWS:
                self.stop()

        def done() -> None:
            some([] if len(rows) > 1 else [*hint(nothing, width)])
            self.set_note("")

        def failed(error: Exception) -> None:
            self.set_note("")
            host.report(error)

        host.jobs.stream(Lane.RESULTS, lambda stop: find(stop, width), some, done, failed)

    def stop(self) -> bool:
        """Says whether anything was under way."""
        if not self.host.jobs.is_running(Lane.RESULTS):
            return False
        self.host.jobs.cancel(Lane.RESULTS)
        self.set_note("stopped before the end")
        return True

    def chosen(self, row: Row) -> None:
        if row.position:
            self.host.request(Go(*row.position.place))
        elif type(row.item) is tuple:
            self.host.request(Go(*row.item))
